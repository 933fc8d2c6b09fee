package hushcount;

import static hushcount.Refusal.Kind.UNKNOWN_METRIC;

import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.Map;

/** A compiled plan (section 2). Immutable. */
public final class Plan {
  private final Map<String, Metric> metrics = new LinkedHashMap<>();

  private Plan() {}

  /** Reads and checks what {@code hushcount plan PLAN --out plan.json} wrote. */
  public static Plan parse(String text) throws Refusal {
    Json json = Json.parse(text);
    json.allow("format", "metrics");
    int format = json.get("format").integer(1, 3);
    Map<String, Json> members = json.get("metrics").members();
    json.require(1 <= members.size() && members.size() <= 1024, "must have 1 to 1,024 metrics");
    Plan plan = new Plan();
    for (Map.Entry<String, Json> member : members.entrySet()) {
      plan.metrics.put(member.getKey(), new Metric(format, member.getKey(), member.getValue()));
    }
    for (Metric metric : plan.metrics()) {
      if (metric.group != null) {
        for (String name : metric.group.metrics) {
          Metric other = plan.metrics.get(name);
          json.require(other == null || metric.group.sameAs(other.group), "has a split group");
        }
      }
    }
    return plan;
  }

  Metric metric(String name) throws Refusal {
    // The name stays out of the message: a caller who swaps two arguments passes a value here.
    UNKNOWN_METRIC.unless(metrics.containsKey(name), "the plan has no such metric");
    return metrics.get(name);
  }

  Collection<Metric> metrics() {
    return metrics.values();
  }
}

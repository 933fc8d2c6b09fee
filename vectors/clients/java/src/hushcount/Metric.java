package hushcount;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;

/** One metric of a plan (section 2, and parts A and K). */
final class Metric {
  static final Pattern NAME = Pattern.compile("[A-Za-z][A-Za-z0-9_.-]{0,63}");
  static final int MAX_VALUES = 4096;

  private static final List<String> KEYS =
      Arrays.asList(
          "version", "mechanism", "parameters", "domain", "epsilon_report", "epsilon_value",
          "epsilon_moment", "max_values", "period", "renew", "fingerprint",
          "staggered", "take", "unit", "group", "labels", "send");
  private static final int[] KEYS_BY_FORMAT = {11, 16, 17};

  final int format;
  final String name;
  final int version;
  final Domain domain;
  final Mechanism mechanism;
  final boolean capped;
  final int maxValues;
  final int period;
  final boolean staggered;
  final Labels labels;
  final byte[] fingerprint;
  private final boolean event;

  /** Seconds, or 0 for never. */
  final int renew;

  /** Null if every device is asked. */
  final Group group;

  Metric(int format, String name, Json json) throws Refusal {
    json.require(NAME.matcher(name).matches(), "is not a name");
    boolean base = format == 1;
    json.allow(KEYS.subList(0, KEYS_BY_FORMAT[format - 1]).toArray(new String[0]));
    this.format = Math.min(format, 2); // That of its reports.
    this.name = name;
    version = json.get("version").integer(1, Integer.MAX_VALUE);
    domain = Domain.parse(json.get("domain"), format);
    String take = base ? "state" : json.get("take").oneOf("state", "total", "event");
    json.require(!take.equals("total") || domain.takesTotals(), "cannot take a total");
    event = take.equals("event");
    if (!base) {
      json.get("unit").oneOf("seconds", "minutes", "hours");
    }
    if (format > 2) {
      json.get("send").oneOf("on_pause", "after_period");
    }
    staggered = !base && json.get("staggered").bool();
    group = base || json.get("group").isNull() ? null : new Group(name, json.get("group"));
    labels = base ? new Labels() : new Labels(json.get("labels"));

    capped = base || !json.get("max_values").isNull();
    View view = view(0); // Where views differ in size, only the seed depends on it.
    json.require(capped || view.size <= 32 && json.get("renew").isNull(), "needs max_values");
    json.require(view.symbols >= 2, "has only one symbol");
    maxValues = capped ? json.get("max_values").integer(1, MAX_VALUES) : view.symbols;
    String kind = json.get("mechanism").string();
    json.require(!base || !kind.equals("olh-pooled"), "needs format 2");
    json.require(domain.suits(kind, capped), "has a mechanism or cap that its domain forbids");
    mechanism = Mechanism.parse(kind, json.get("parameters"), view);
    period = seconds(json.get("period"));
    renew = json.get("renew").isNull() ? 0 : seconds(json.get("renew"));
    checkEpsilon(json.get("epsilon_report"), mechanism.epsilonReport());
    checkEpsilon(json.get("epsilon_value"), mechanism.epsilonValue());
    if (!json.get("epsilon_moment").isNull()) {
      checkEpsilon(json.get("epsilon_moment"), mechanism.epsilonMoment());
    }
    fingerprint = Crypto.first16(Crypto.sha256(fingerprintInput()));
    json.require(
        Bytes.hex(fingerprint).equals(json.get("fingerprint").string()), "has a wrong fingerprint");
  }

  private static int seconds(Json json) throws Refusal {
    int seconds = json.integer(60, 316_224_000);
    json.require(seconds % 60 == 0, "must be whole minutes");
    return seconds;
  }

  private static void checkEpsilon(Json json, double epsilon) throws Refusal {
    double stated = json.number();
    json.require(0 <= stated && stated <= 1e9, "is out of range");
    json.require(stated >= millionths(epsilon) / 1e6, "is less than the realised epsilon");
  }

  /** A formula's epsilon as realised, in millionths: at least 1. Infinity stays infinite. */
  static double millionths(double epsilon) {
    return Math.max(1, Math.ceil(epsilon * 1e6 - 0.001));
  }

  byte[] fingerprintInput() {
    List<byte[]> parts = new ArrayList<>();
    parts.add(Bytes.utf8(name));
    parts.add(Bytes.of(8, version));
    parts.addAll(mechanism.parts);
    String outside = event && !domain.hasOutside() ? " outside" : "";
    parts.add(Bytes.utf8(domain.kind + (capped ? "" : " uncapped") + outside));
    parts.addAll(domain.parts);
    return Bytes.frame("fingerprint", parts.toArray(new byte[0][]));
  }

  View view(int number) {
    return new View(domain, number, capped, event);
  }
}

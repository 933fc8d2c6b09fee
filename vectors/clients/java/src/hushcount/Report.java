package hushcount;

import java.text.SimpleDateFormat;
import java.util.Date;
import java.util.Locale;
import java.util.TimeZone;

/** A randomised report: the only thing that may leave the device (section 7). Immutable. */
public final class Report {
  private final Metric metric;
  private final long start;
  private final byte[] id;
  final byte[] seed;
  final byte[] response;

  Report(Metric metric, long now, byte[] seed, byte[] response, byte[] id) {
    this.metric = metric;
    this.start = now - now % metric.period;
    this.seed = seed;
    this.response = response;
    this.id = id;
  }

  /** This report with a new random id, as a server needs. Call it once, and retry those bytes. */
  public Report withId() {
    return new Report(metric, start, seed, response, Coins.SYSTEM.next(16));
  }

  public String toJson() {
    SimpleDateFormat utc = new SimpleDateFormat("yyyy-MM-dd'T'HH:mm:ss'Z'", Locale.US);
    utc.setTimeZone(TimeZone.getTimeZone("UTC"));
    return "{\"format\":1"
        + member("metric", metric.name)
        + member("fingerprint", Bytes.hex(metric.fingerprint))
        + member("period", utc.format(new Date(start * 1000)))
        + member("seed", Bytes.hex(seed))
        + member("response", Bytes.hex(response))
        + (id.length == 0 ? "" : member("id", Bytes.hex(id)))
        + "}";
  }

  public byte[] toBinary() {
    return new Bytes()
        .put(1, 1)
        .put(1, metric.name.length())
        .put(1, seed.length)
        .put(2, response.length)
        .put(1, id.length)
        .put(Bytes.utf8(metric.name))
        .put(metric.fingerprint)
        .put(4, start / 60)
        .put(seed)
        .put(response)
        .put(id)
        .toArray();
  }

  /** No name, date or hex needs escaping. */
  private static String member(String key, String text) {
    return ",\"" + key + "\":\"" + text + "\"";
  }
}

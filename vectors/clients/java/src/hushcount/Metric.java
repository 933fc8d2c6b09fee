package hushcount;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/** One metric of a plan (section 2), and what a device's secret gives for it (section 4). */
final class Metric {
  static final Pattern NAME = Pattern.compile("[A-Za-z][A-Za-z0-9_.-]{0,63}");
  static final int MAX_VALUES = 4096;

  final String name;
  final int version;
  final Domain domain;
  final Mechanism mechanism;
  final int maxValues;
  final int period;
  final byte[] fingerprint;

  /** Seconds, or 0 for never. */
  final int renew;

  Metric(String name, Json json) throws Refusal {
    json.require(NAME.matcher(name).matches(), "is not a name");
    json.allow(
        "version", "mechanism", "parameters", "domain", "epsilon_report", "epsilon_value",
        "epsilon_moment", "max_values", "period", "renew", "fingerprint");
    this.name = name;
    version = json.get("version").integer(1, Integer.MAX_VALUE);
    domain = Domain.parse(json.get("domain"));
    mechanism = Mechanism.parse(json.get("mechanism").string(), json.get("parameters"), domain);
    maxValues = json.get("max_values").integer(1, MAX_VALUES);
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
    parts.addAll(domain.parts);
    return Bytes.frame("fingerprint", parts.toArray(new byte[0][]));
  }

  byte[] seed(byte[] secret) {
    return mechanism.seed(Coins.stream(Crypto.derive(secret, "seed", fingerprint)));
  }

  byte[] tag(byte[] secret, Key key) {
    return Crypto.first16(Crypto.derive(secret, "tag", fingerprint, key.canonical));
  }

  byte[] permanentKey(byte[] secret, Key key) {
    return Crypto.derive(secret, "permanent", fingerprint, key.canonical);
  }

  byte[] permanentResponse(byte[] secret, Key key) {
    byte[] encoding = mechanism.encode(seed(secret), key);
    return mechanism.permanent(encoding, Coins.stream(permanentKey(secret, key)));
  }
}

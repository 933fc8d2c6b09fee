package hushcount;

import static hushcount.Refusal.Kind.BAD_PLAN;
import static java.math.BigInteger.ONE;

import java.math.BigInteger;
import java.util.Arrays;

/** grr and olh, whose response is one of k symbols. */
abstract class SymbolMechanism extends Mechanism {
  private static final BigInteger COINS = ONE.shiftLeft(64);

  private final int k;
  private final Stage first;
  private final Stage second;

  private SymbolMechanism(String name, int k, Json json, long... leading) throws Refusal {
    super(name, leading);
    this.k = k;
    BigInteger max = COINS.subtract(ONE).divide(BigInteger.valueOf(k));
    first = new Stage(json.get("permanent").threshold(16, 1, max));
    second = new Stage(json.get("instantaneous").threshold(16, 0, max));
    parts.add(Bytes.of(8, first.threshold.longValue()));
    parts.add(Bytes.of(8, second.threshold.longValue()));
  }

  static Mechanism grr(Json json, Domain domain) throws Refusal {
    json.allow("permanent", "instantaneous");
    BAD_PLAN.unless(!(domain instanceof Domain.Strings), "grr cannot take strings");
    return new SymbolMechanism("grr", domain.symbols(), json) {
      @Override
      byte[] encode(byte[] seed, Key key) {
        return Bytes.of(length(), key.index);
      }
    };
  }

  static Mechanism olh(Json json, Domain domain) throws Refusal {
    json.allow("bucket_bits", "permanent", "instantaneous");
    int rows = json.get("bucket_bits").integer(1, 8);
    int b = Bytes.bitLength(domain.symbols() - 1);
    int rowLength = b / 8 + 1;
    return new SymbolMechanism("olh", 1 << rows, json, rows) {
      @Override
      byte[] seed(Coins coins) {
        Bytes seed = new Bytes();
        for (int i = 0; i < rows; i++) {
          seed.put(rowLength, Bytes.number(coins.next(rowLength)) & ((2L << b) - 1));
        }
        return seed.toArray();
      }

      @Override
      byte[] encode(byte[] seed, Key key) {
        int bucket = 0;
        for (int i = 0; i < rows; i++) {
          long row = Bytes.number(Arrays.copyOfRange(seed, i * rowLength, (i + 1) * rowLength));
          bucket |= (Long.bitCount(row & (key.index | 1L << b)) & 1) << i;
        }
        return Bytes.of(length(), bucket);
      }
    };
  }

  @Override
  final byte[] permanent(byte[] encoding, Coins coins) {
    return first.apply(encoding, coins);
  }

  @Override
  final byte[] instantaneous(byte[] permanent, Coins coins) {
    return second.apply(permanent, coins);
  }

  @Override
  final int length() {
    return (Bytes.bitLength(k - 1) + 7) / 8;
  }

  @Override
  final boolean fits(byte[] response) {
    return Bytes.number(response) < k;
  }

  @Override
  final double epsilonValue() {
    return Math.log1p(first.d / first.m);
  }

  @Override
  final double epsilonReport() {
    return Math.log1p(first.d * second.d / (second.m + first.m * second.d));
  }

  @Override
  final double epsilonMoment() {
    return Math.log1p(second.d / second.m); // Infinite if m is 0.
  }

  private final class Stage {
    final BigInteger threshold;
    final double m;
    final double d;

    Stage(BigInteger threshold) {
      this.threshold = threshold;
      m = threshold.doubleValue() / 0x1p64;
      d = COINS.subtract(threshold.multiply(BigInteger.valueOf(k))).doubleValue() / 0x1p64;
    }

    byte[] apply(byte[] input, Coins coins) {
      if (threshold.signum() == 0) {
        return input;
      }
      BigInteger quotient = new BigInteger(1, coins.next(8)).divide(threshold);
      if (quotient.compareTo(BigInteger.valueOf(k - 1)) >= 0) {
        return input;
      }
      int j = quotient.intValue();
      return Bytes.of(length(), j < Bytes.number(input) ? j : j + 1);
    }
  }
}

package hushcount;

import static hushcount.Metric.MAX_VALUES;
import static hushcount.Refusal.Kind.DAMAGED_STORE;

import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** The ledger's memos and slots for one metric name and version (section 6). */
final class Entry {
  static final int MAX_WINDOWS = 64;

  static final class Memo {
    final byte[] tag;
    final byte[] response;

    Memo(byte[] tag, byte[] response) {
      this.tag = tag;
      this.response = response;
    }
  }

  static final class Window {
    /** Unsigned, since a file may hold any u64. */
    final long time;

    final int used;

    Window(long time, int used) {
      this.time = time;
      this.used = used;
    }
  }

  final String name;
  final long version;
  final byte[] fingerprint;
  final long epsilonMillionths;
  final int responseLength;
  final List<Memo> memos = new ArrayList<>();
  final List<Window> windows = new ArrayList<>();

  /** Unsigned, like a window's time. */
  long since;

  int room;
  int values;

  /** Whether the entry differs from the stored one. */
  boolean changed;

  Entry(String name, long version, byte[] fingerprint, long epsilonMillionths, int responseLength) {
    this.name = name;
    this.version = version;
    this.fingerprint = fingerprint;
    this.epsilonMillionths = epsilonMillionths;
    this.responseLength = responseLength;
  }

  Entry(Metric metric, long now) {
    this(
        metric.name,
        metric.version,
        metric.fingerprint,
        (long) Metric.millionths(metric.mechanism.epsilonValue()),
        metric.mechanism.length());
    since = now;
  }

  /** The key's permanent response, drawn if need be, or overflow's if no slot is free. */
  byte[] permanentResponse(Metric metric, byte[] secret, Key key, long now) throws Refusal {
    DAMAGED_STORE.unless(
        responseLength == metric.mechanism.length(), "an entry does not fit its metric");
    Memo memo = find(metric.tag(secret, key));
    if (memo == null && !takeSlot(metric, now)) {
      key = metric.domain.overflow();
      memo = find(metric.tag(secret, key));
    }
    if (memo == null) {
      // A second spare memo would make a file that no reader opens.
      DAMAGED_STORE.unless(memos.size() <= values, "an entry has a stray memo");
      memo = new Memo(metric.tag(secret, key), metric.permanentResponse(secret, key));
      memos.add(memo);
      changed = true;
    }
    DAMAGED_STORE.unless(metric.mechanism.fits(memo.response), "a memo does not fit its metric");
    return memo.response;
  }

  int slotsLeft(Metric metric, long now) {
    return (int) Math.max(0, Math.min(metric.maxValues - used(metric, now), MAX_VALUES - values));
  }

  /** Sets aside room for memos, so that the file's size does not count values (section 8). */
  void reserve(Metric metric, long now) {
    if (since < 0 || since > now) {
      since = now;
    }
    long spanned = metric.renew == 0 ? 1 : now / metric.renew - since / metric.renew + 1;
    long wanted = Math.max(room, metric.maxValues * spanned);
    room = (int) Math.min(wanted < values ? values + metric.maxValues : wanted, MAX_VALUES);
  }

  private Memo find(byte[] tag) {
    for (Memo memo : memos) {
      if (Arrays.equals(memo.tag, tag)) {
        return memo;
      }
    }
    return null;
  }

  private long used(Metric metric, long now) {
    if (metric.renew == 0) {
      return values;
    }
    long n = 0;
    for (Window window : windows) {
      if (compare(metric, window, now) == 0) {
        n += window.used;
      }
    }
    return compareLast(metric, now) > 0 ? Math.max(n, windows.get(windows.size() - 1).used) : n;
  }

  private boolean takeSlot(Metric metric, long now) {
    long n = used(metric, now);
    boolean free = n < metric.maxValues && values < MAX_VALUES;
    if (free) {
      values++;
      n++;
      for (int i = 0; i < windows.size(); i++) {
        Window window = windows.get(i);
        if (metric.renew != 0 && compare(metric, window, now) > 0) {
          // A stored count may be the largest int, so lower it before adding.
          windows.set(i, new Window(window.time, Math.min(window.used, MAX_VALUES) + 1));
        }
      }
    }
    if (free || metric.renew != 0 && compareLast(metric, now) != 0) {
      for (int i = windows.size() - 1; i >= 0; i--) {
        if (metric.renew == 0 || compare(metric, windows.get(i), now) == 0) {
          windows.remove(i);
        }
      }
      windows.add(new Window(now, (int) Math.min(n, MAX_VALUES)));
      if (windows.size() > MAX_WINDOWS) {
        windows.remove(0);
      }
      for (int i = 0; i < windows.size(); i++) {
        Window window = windows.get(i);
        windows.set(i, new Window(window.time, Math.min(window.used, MAX_VALUES)));
      }
      changed = true;
    }
    return free;
  }

  /** Compares w(the last window's time) with w(now), or gives 0 if there is no window. */
  private int compareLast(Metric metric, long now) {
    return windows.isEmpty() ? 0 : compare(metric, windows.get(windows.size() - 1), now);
  }

  private static int compare(Metric metric, Window window, long now) {
    BigInteger w = Bytes.unsigned(window.time).divide(BigInteger.valueOf(metric.renew));
    return w.compareTo(BigInteger.valueOf(now / metric.renew));
  }
}

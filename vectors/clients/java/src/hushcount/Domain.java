package hushcount;

import static hushcount.Refusal.Kind.BAD_PLAN;
import static hushcount.Refusal.Kind.BAD_VALUE;

import java.nio.charset.StandardCharsets;
import java.text.Normalizer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Turns a value into a key (section 3). */
abstract class Domain {
  /** The domain's parts of the fingerprint. */
  final List<byte[]> parts = new ArrayList<>();

  private final boolean hasOutside;

  private Domain(String kind, boolean hasOutside) {
    parts.add(Bytes.utf8(kind));
    this.hasOutside = hasOutside;
  }

  static Domain parse(Json json) throws Refusal {
    return switch (json.get("kind").string()) {
      case "integers" -> new Integers(json);
      case "categories" -> new Categories(json);
      case "ranges" -> new Ranges(json);
      case "strings" -> new Strings(json);
      case "grid" -> new Grid(json);
      default -> throw new Refusal(BAD_PLAN, "unknown kind of domain");
    };
  }

  abstract int size();

  abstract Key keyOf(Object content) throws Refusal;

  final int symbols() {
    return size() + (hasOutside ? 2 : 1);
  }

  final Key key(Value value) throws Refusal {
    BAD_VALUE.unless(value != null, "there is no value");
    return hasOutside && value == Value.OUTSIDE ? outside() : keyOf(value.content);
  }

  final Key overflow() {
    return new Key(size());
  }

  final Key outside() {
    return new Key(size() + 1);
  }

  /** Reads an integer that is part of the fingerprint, so the order of calls matters. */
  final int part(Json json, int min, int max) throws Refusal {
    int integer = json.integer(min, max);
    parts.add(Bytes.of(8, integer));
    return integer;
  }

  private static String normalise(Object content, Refusal.Kind refusal) throws Refusal {
    refusal.unless(content instanceof String, "expected a string");
    String text = (String) content;
    refusal.unless(text.codePointCount(0, text.length()) <= 4096, "a string is too long");
    refusal.unless(
        StandardCharsets.UTF_8.newEncoder().canEncode(text), "a string has a lone surrogate");
    return Normalizer.normalize(text, Normalizer.Form.NFC);
  }

  private static final class Integers extends Domain {
    private final int size;

    Integers(Json json) throws Refusal {
      super("integers", false);
      json.allow("kind", "size");
      size = part(json.get("size"), 1, 1 << 24);
    }

    @Override
    int size() {
      return size;
    }

    @Override
    Key keyOf(Object content) throws Refusal {
      if (content instanceof Long integer && 0 <= integer && integer < size) {
        return new Key(integer.intValue());
      }
      throw new Refusal(BAD_VALUE, "expected an integer from 0 to " + (size - 1));
    }
  }

  private static final class Categories extends Domain {
    private final Map<String, Integer> indices = new HashMap<>();

    Categories(Json json) throws Refusal {
      super("categories", false);
      json.allow("kind", "values");
      for (Json item : json.get("values").list(1, 1 << 20)) {
        // NFC can lengthen a string, and a category must be within the limit afterwards too.
        String text = normalise(normalise(item.string(), BAD_PLAN), BAD_PLAN);
        item.require(indices.put(text, indices.size()) == null, "has a category twice");
        parts.add(Bytes.utf8(text));
      }
    }

    @Override
    int size() {
      return indices.size();
    }

    @Override
    Key keyOf(Object content) throws Refusal {
      Integer index = indices.get(normalise(content, BAD_VALUE));
      BAD_VALUE.unless(index != null, "expected a listed category");
      return new Key(index);
    }
  }

  private static final class Ranges extends Domain {
    private final double[] edges;

    Ranges(Json json) throws Refusal {
      super("ranges", true);
      json.allow("kind", "edges");
      List<Json> items = json.get("edges").list(2, 1 << 20);
      edges = new double[items.size()];
      for (int i = 0; i < edges.length; i++) {
        edges[i] = items.get(i).number() + 0.0; // Adding 0 turns -0 into 0.
        json.require(i == 0 || edges[i - 1] < edges[i], "needs rising edges");
        parts.add(Bytes.of(8, Double.doubleToLongBits(edges[i])));
      }
    }

    @Override
    int size() {
      return edges.length - 1;
    }

    @Override
    Key keyOf(Object content) throws Refusal {
      BAD_VALUE.unless(content instanceof Number, "expected a number");
      double number = ((Number) content).doubleValue() + 0.0; // binarySearch puts -0 below 0.
      BAD_VALUE.unless(Math.abs(number) <= Double.MAX_VALUE, "expected a finite number");
      int found = Arrays.binarySearch(edges, number);
      int index = found >= 0 ? found : -found - 2;
      return 0 <= index && index < size() ? new Key(index) : outside();
    }
  }

  static final class Strings extends Domain {
    private Strings(Json json) throws Refusal {
      super("strings", false);
      json.allow("kind");
    }

    @Override
    int size() {
      return 1 << 22;
    }

    @Override
    Key keyOf(Object content) throws Refusal {
      return new Key(normalise(content, BAD_VALUE));
    }
  }

  private static final class Grid extends Domain {
    private static final int QUARTER_TURN = 900_000_000;
    private static final int HALF_TURN = 2 * QUARTER_TURN;
    private static final long TURN = 2L * HALF_TURN;

    private final long south;
    private final long west;
    private final long north;
    private final long latitudeStep;
    private final long longitudeStep;
    private final long width;
    private final long rows;
    private final long columns;

    Grid(Json json) throws Refusal {
      super("grid", true);
      json.allow("kind", "south", "west", "north", "east", "latitude_step", "longitude_step");
      south = part(json.get("south"), -QUARTER_TURN, QUARTER_TURN);
      west = part(json.get("west"), -HALF_TURN, HALF_TURN);
      north = part(json.get("north"), -QUARTER_TURN, QUARTER_TURN);
      long east = part(json.get("east"), -HALF_TURN, HALF_TURN);
      latitudeStep = part(json.get("latitude_step"), 1, HALF_TURN);
      longitudeStep = part(json.get("longitude_step"), 1, HALF_TURN);
      width = east - west + (east < west ? TURN : 0);
      json.require(south < north && width > 0, "has no area");
      rows = (north - south + latitudeStep - 1) / latitudeStep;
      columns = (width + longitudeStep - 1) / longitudeStep;
      json.require(rows * columns <= 1 << 24, "has too many cells");
    }

    @Override
    int size() {
      return (int) (rows * columns);
    }

    @Override
    Key keyOf(Object content) throws Refusal {
      BAD_VALUE.unless(content instanceof double[], "expected a position");
      double[] position = (double[]) content;
      BAD_VALUE.unless(
          Math.abs(position[0]) <= 90 && Math.abs(position[1]) <= 180,
          "expected a position on the globe");
      long y = units(position[0]);
      long x = (units(position[1]) - west + TURN) % TURN;
      if (y < south || y >= north || x >= width) {
        return outside();
      }
      return new Key((int) ((y - south) / latitudeStep * columns + x / longitudeStep));
    }

    /** Not Math.round, which does not round the sum to a double first. */
    private static long units(double degrees) {
      return (long) Math.floor(degrees * 1e7 + 0.5);
    }
  }
}

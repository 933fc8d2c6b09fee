import java.io.DataInputStream;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import javax.xml.parsers.DocumentBuilderFactory;
import org.w3c.dom.Element;
import org.w3c.dom.NodeList;

/** Fails if class files refer to a class, method or field that an Android API level lacks. */
final class AndroidApi {
  /** Gson ships with the app, and Android's compiler rewrites lambdas and string joins. */
  private static final String EXEMPT =
      "(com/google/gson/|java/lang/invoke/(LambdaMetafactory|StringConcatFactory|MethodHandles)).*";

  private final Map<String, Set<String>> members = new HashMap<>();
  private final Map<String, List<String>> parents = new HashMap<>();
  private final Set<String> references = new TreeSet<>();

  private AndroidApi() {}

  /** Takes the Android SDK's api-versions.xml, an API level, and class files. */
  public static void main(String[] arguments) throws Exception {
    AndroidApi api = new AndroidApi();
    int level = Integer.parseInt(arguments[1]);
    api.readPlatform(new File(arguments[0]), level);
    for (int i = 2; i < arguments.length; i++) {
      api.readClass(Path.of(arguments[i]));
    }
    List<String> missing = api.references.stream().filter(r -> !api.resolves(r)).toList();
    missing.forEach(reference -> System.out.println("missing: " + reference));
    System.out.printf(
        "Android API level %d: %d references, %d missing%n",
        level, api.references.size(), missing.size());
    System.exit(missing.isEmpty() ? 0 : 1);
  }

  private void readPlatform(File xml, int level) throws Exception {
    NodeList all =
        DocumentBuilderFactory.newInstance()
            .newDocumentBuilder()
            .parse(xml)
            .getElementsByTagName("*");
    String owner = null;
    for (int i = 0, count = all.getLength(); i < count; i++) {
      Element element = (Element) all.item(i);
      String name = element.getAttribute("name");
      String since = element.getAttribute("since");
      boolean present = !since.matches("[0-9.]+") || Double.parseDouble(since) <= level;
      if (element.getTagName().equals("class")) {
        owner = present ? declare(name) : null;
      } else if (owner != null && present) {
        boolean parent = element.getTagName().matches("extends|implements");
        (parent ? parents.get(owner) : members.get(owner)).add(name);
      }
    }
  }

  private String declare(String name) {
    members.put(name, new HashSet<>());
    parents.put(name, new ArrayList<>());
    return name;
  }

  /** Reads the parts of a class file that name things (JVM specification, chapter 4). */
  private void readClass(Path path) throws IOException {
    try (DataInputStream in = new DataInputStream(Files.newInputStream(path))) {
      in.skipNBytes(8);
      int count = in.readUnsignedShort();
      int[] tag = new int[count];
      int[] first = new int[count];
      int[] second = new int[count];
      String[] text = new String[count];
      for (int i = 1; i < count; i++) {
        tag[i] = in.readUnsignedByte();
        switch (tag[i]) {
          case 1 -> text[i] = in.readUTF();
          case 7, 8, 16 -> first[i] = in.readUnsignedShort();
          case 15 -> in.skipNBytes(3);
          case 5, 6 -> {
            in.skipNBytes(8);
            i++;
          }
          default -> {
            first[i] = in.readUnsignedShort();
            second[i] = in.readUnsignedShort();
          }
        }
      }
      for (int i = 1; i < count; i++) {
        if (tag[i] == 7) {
          references.add(text[first[i]]);
        } else if (9 <= tag[i] && tag[i] <= 11) {
          String member = member(text[first[second[i]]], text[second[second[i]]]);
          references.add(text[first[first[i]]] + " " + member);
        }
      }
      in.skipNBytes(2);
      String self = declare(text[first[in.readUnsignedShort()]]);
      parents.get(self).add(text[first[in.readUnsignedShort()]]);
      for (int n = in.readUnsignedShort(); n > 0; n--) {
        parents.get(self).add(text[first[in.readUnsignedShort()]]);
      }
      for (int table = 0; table < 2; table++) { // Fields, then methods.
        for (int n = in.readUnsignedShort(); n > 0; n--) {
          in.skipNBytes(2);
          members.get(self).add(member(text[in.readUnsignedShort()], text[in.readUnsignedShort()]));
          for (int attributes = in.readUnsignedShort(); attributes > 0; attributes--) {
            in.skipNBytes(2);
            in.skipNBytes(in.readInt());
          }
        }
      }
    }
  }

  private static String member(String name, String descriptor) {
    return descriptor.startsWith("(") ? name + descriptor : name;
  }

  private boolean resolves(String reference) {
    String[] parts = reference.split(" ");
    if (parts[0].startsWith("[") || parts[0].matches(EXEMPT)) {
      return true;
    }
    return parts.length == 1 ? members.containsKey(parts[0]) : has(parts[0], parts[1]);
  }

  private boolean has(String owner, String member) {
    return members.containsKey(owner)
        && (members.get(owner).contains(member)
            || !member.startsWith("<init>")
                && parents.get(owner).stream().anyMatch(parent -> has(parent, member)));
  }
}

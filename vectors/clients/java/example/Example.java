import hushcount.Client;
import hushcount.FileStorage;
import hushcount.Plan;
import hushcount.Refusal;
import hushcount.Value;
import java.io.File;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;

/** Reports one integer from a desktop JVM. Takes a plan, a key file, a store and the integer. */
final class Example {
  private Example() {}

  public static void main(String[] arguments) throws IOException, Refusal {
    Plan plan = Plan.parse(Files.readString(Path.of(arguments[0])));
    byte[] key = Files.readAllBytes(Path.of(arguments[1]));
    Client client = Client.open(plan, new FileStorage(new File(arguments[2]), Example::sync), key);
    System.out.println(client.encode("m", Value.of(Long.parseLong(arguments[3]))).toJson());
    System.out.println("slots left: " + client.budget("m").slotsLeft);
  }

  private static void sync(File directory) throws IOException {
    try (FileChannel channel = FileChannel.open(directory.toPath())) {
      channel.force(true);
    }
  }
}

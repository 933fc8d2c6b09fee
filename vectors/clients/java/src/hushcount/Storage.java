package hushcount;

import java.io.Closeable;
import java.io.IOException;

/** Keeps a store's encrypted bytes. A client reads and writes only while it holds the lock. */
public interface Storage {
  /** Waits until no one else has the store, and holds it until the result is closed. */
  Closeable lock() throws IOException;

  /** The bytes last written, or null if there are none. A failure must throw, not give null. */
  byte[] read() throws IOException;

  /** Replaces the bytes atomically and durably. */
  void write(byte[] bytes) throws IOException;
}

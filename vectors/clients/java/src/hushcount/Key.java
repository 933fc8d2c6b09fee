package hushcount;

import java.nio.ByteBuffer;

/** What a domain makes of a value (section 3). As secret as the value. */
final class Key {
  final int index;
  final byte[] canonical;

  Key(int index) {
    this.index = index;
    canonical = new Bytes().put(1, 0).put(4, index).toArray();
  }

  Key(String normalised) {
    byte[] text = Bytes.utf8(normalised);
    index = ByteBuffer.wrap(Crypto.sha256(text)).getInt() >>> 10;
    canonical = new Bytes().put(1, 1).put(text).toArray();
  }
}

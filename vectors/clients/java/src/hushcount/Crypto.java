package hushcount;

import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.Arrays;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** The hashes of section 1. */
final class Crypto {
  private Crypto() {}

  static byte[] sha256(byte[] bytes) {
    try {
      return MessageDigest.getInstance("SHA-256").digest(bytes);
    } catch (GeneralSecurityException e) {
      throw unavailable(e);
    }
  }

  static byte[] derive(byte[] secret, String purpose, byte[]... parts) {
    try {
      Mac mac = Mac.getInstance("HmacSHA256");
      mac.init(new SecretKeySpec(secret, "HmacSHA256"));
      return mac.doFinal(Bytes.frame(purpose, parts));
    } catch (GeneralSecurityException e) {
      throw unavailable(e);
    }
  }

  static byte[] first16(byte[] digest) {
    return Arrays.copyOf(digest, 16);
  }

  static IllegalStateException unavailable(GeneralSecurityException cause) {
    return new IllegalStateException("the platform lacks a standard algorithm", cause);
  }
}

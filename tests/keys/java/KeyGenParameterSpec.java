package android.security.keystore;

import java.security.spec.AlgorithmParameterSpec;
import java.util.List;

public record KeyGenParameterSpec(Builder builder) implements AlgorithmParameterSpec {
    public static final class Builder {
        public String alias;
        public int purposes, bits = 128;
        public List<String> modes = List.of(), paddings = List.of();

        public Builder(String alias, int purposes) { this.alias = alias; this.purposes = purposes; }
        public Builder setBlockModes(String... given) { modes = List.of(given); return this; }
        public Builder setEncryptionPaddings(String... given) { paddings = List.of(given); return this; }
        public Builder setKeySize(int given) { bits = given; return this; }
        public KeyGenParameterSpec build() { return new KeyGenParameterSpec(this); }
    }
}

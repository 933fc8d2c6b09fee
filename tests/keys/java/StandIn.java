package standin;

import android.security.keystore.KeyGenParameterSpec;
import android.security.keystore.KeyPermanentlyInvalidatedException;
import java.io.*;
import java.nio.file.*;
import java.security.*;
import java.security.cert.Certificate;
import java.security.spec.AlgorithmParameterSpec;
import java.util.*;
import javax.crypto.*;
import javax.crypto.spec.*;

/**
 * A provider with Android Keystore's rules: keys cannot be exported and do only what their spec
 * allows, the caller may not choose an IV, and generating under an alias overwrites it. Keys are
 * files in a folder, so that processes share them.
 */
public class StandIn extends Provider {
    static Path folder;
    static String fault = "";

    StandIn() {
        super("AndroidKeyStore", "1", "stand-in");
        put("KeyStore.AndroidKeyStore", Store.class.getName());
        put("KeyGenerator.AES", Generator.class.getName());
        put("Cipher.AES/GCM/NoPadding", Gcm.class.getName());
    }

    public static void install(String keys) {
        folder = Path.of(keys);
        fault = "";
        Security.insertProviderAt(new StandIn(), 1);
    }

    /** Makes the named step fail until another, or "", is named. */
    public static void fail(String step) { fault = step; }

    static void step(String name) {
        if (fault.equals(name)) throw new ProviderException("Keystore operation failed");
    }

    static Path file(String alias) { return folder.resolve(alias.replace('/', '!')); }

    record Opaque(String alias) implements SecretKey {
        public String getAlgorithm() { return "AES"; }
        public String getFormat() { return null; }
        public byte[] getEncoded() { return null; }
    }

    public static class Generator extends KeyGeneratorSpi {
        KeyGenParameterSpec.Builder spec;

        protected void engineInit(SecureRandom random) { throw new UnsupportedOperationException(); }
        protected void engineInit(int bits, SecureRandom random) { engineInit(random); }
        protected void engineInit(AlgorithmParameterSpec given, SecureRandom random) {
            spec = ((KeyGenParameterSpec) given).builder();
        }

        protected SecretKey engineGenerateKey() {
            step("generate");
            if (spec.bits != 256 || spec.purposes != 3 || !spec.modes.equals(List.of("GCM"))
                    || !spec.paddings.equals(List.of("NoPadding")))
                throw new ProviderException("not a key for AES-256-GCM in both directions");
            byte[] material = new byte[32];
            new SecureRandom().nextBytes(material);
            try {
                Path draft = Files.write(Files.createTempFile(folder.getParent(), "", ""), material);
                Files.move(draft, file(spec.alias), StandardCopyOption.ATOMIC_MOVE);
                if (fault.equals("forget")) Files.delete(file(spec.alias));
            } catch (IOException error) {
                throw new ProviderException(error);
            }
            return new Opaque(spec.alias);
        }
    }

    public static class Gcm extends CipherSpi {
        Cipher inner;

        protected void engineInit(int mode, Key key, SecureRandom random) throws InvalidKeyException {
            if (mode != Cipher.ENCRYPT_MODE) throw new InvalidKeyException("IV required");
            start(mode, key, null);
        }

        protected void engineInit(int mode, Key key, AlgorithmParameterSpec spec, SecureRandom random)
                throws InvalidKeyException, InvalidAlgorithmParameterException {
            if (mode != Cipher.DECRYPT_MODE)
                throw new InvalidAlgorithmParameterException("Caller-provided IV not permitted");
            start(mode, key, spec);
        }

        void start(int mode, Key key, AlgorithmParameterSpec spec) throws InvalidKeyException {
            if (!(key instanceof Opaque opaque)) throw new InvalidKeyException("not a Keystore key");
            if (fault.equals("init")) throw new InvalidKeyException("Keystore operation failed");
            if (mode == Cipher.DECRYPT_MODE) step("decrypt");
            byte[] material;
            try {
                material = Files.readAllBytes(file(opaque.alias));
                if (material.length > 0) {
                    inner = Cipher.getInstance("AES/GCM/NoPadding", "SunJCE");
                    inner.init(mode, new SecretKeySpec(material, "AES"), spec);
                }
            } catch (IOException | GeneralSecurityException error) {
                throw new InvalidKeyException(error);
            }
            if (material.length == 0) throw new KeyPermanentlyInvalidatedException();
        }

        protected byte[] engineDoFinal(byte[] input, int at, int length)
                throws IllegalBlockSizeException, BadPaddingException {
            if (fault.equals("doFinal")) throw new IllegalBlockSizeException();
            return inner.doFinal(input, at, length);
        }

        protected byte[] engineGetIV() { return inner.getIV(); }
        protected int engineGetBlockSize() { return 16; }
        protected int engineGetKeySize(Key key) { return 256; }
        protected void engineSetMode(String mode) {}
        protected void engineSetPadding(String padding) {}
        protected int engineGetOutputSize(int length) { throw unused(); }
        protected AlgorithmParameters engineGetParameters() { throw unused(); }
        protected void engineInit(int m, Key k, AlgorithmParameters p, SecureRandom r) { throw unused(); }
        protected byte[] engineUpdate(byte[] b, int i, int n) { throw unused(); }
        protected int engineUpdate(byte[] b, int i, int n, byte[] o, int j) { throw unused(); }
        protected int engineDoFinal(byte[] b, int i, int n, byte[] o, int j) { throw unused(); }
    }

    public static class Store extends KeyStoreSpi {
        boolean disconnected;

        public void engineLoad(InputStream stream, char[] password) {
            step("load");
            disconnected = fault.equals("disconnect once");
            if (disconnected) fault = "";
        }

        public Key engineGetKey(String alias, char[] password) throws UnrecoverableKeyException {
            if (fault.equals("getKey")) throw new UnrecoverableKeyException("System error");
            return !disconnected && Files.exists(file(alias)) ? new Opaque(alias) : null;
        }

        public Enumeration<String> engineAliases() {
            var names = Arrays.stream(folder.toFile().list()).map(name -> name.replace('!', '/'));
            return Collections.enumeration(fault.equals("hide") ? List.of() : names.toList());
        }

        public boolean engineContainsAlias(String a) { throw unused(); }
        public void engineDeleteEntry(String a) { throw unused(); }
        public Certificate[] engineGetCertificateChain(String a) { throw unused(); }
        public Certificate engineGetCertificate(String a) { throw unused(); }
        public Date engineGetCreationDate(String a) { throw unused(); }
        public void engineSetKeyEntry(String a, Key k, char[] p, Certificate[] c) { throw unused(); }
        public void engineSetKeyEntry(String a, byte[] k, Certificate[] c) { throw unused(); }
        public void engineSetCertificateEntry(String a, Certificate c) { throw unused(); }
        public int engineSize() { throw unused(); }
        public boolean engineIsKeyEntry(String a) { throw unused(); }
        public boolean engineIsCertificateEntry(String a) { throw unused(); }
        public String engineGetCertificateAlias(Certificate c) { throw unused(); }
        public void engineStore(OutputStream s, char[] p) { throw unused(); }
    }

    static RuntimeException unused() { return new UnsupportedOperationException(); }
}

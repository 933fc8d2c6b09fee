package android.os;

public class Build {
    public static final String MANUFACTURER = "Stand-in", MODEL = "JVM";

    public static class VERSION {
        public static final String RELEASE = "14";
        public static final int SDK_INT = 34;
    }
}

package android.content;

public class Context {
    public static final String LOCATION_SERVICE = "location";
}

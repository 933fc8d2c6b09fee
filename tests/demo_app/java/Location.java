package android.location;

public class Location {
    private final double latitude, longitude;
    private final float accuracy;

    public Location(double latitude, double longitude, float accuracy) {
        this.latitude = latitude;
        this.longitude = longitude;
        this.accuracy = accuracy;
    }

    public double getLatitude() { return latitude; }
    public double getLongitude() { return longitude; }
    public boolean hasAccuracy() { return accuracy > 0; }
    public float getAccuracy() { return accuracy; }
}

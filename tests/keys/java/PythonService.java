package org.kivy.android;

import java.io.File;

public class PythonService {
    public static PythonService mService;
    static File folder;

    public static void start(String path) { mService = new PythonService(); folder = new File(path); }
    public static void stop() { mService = null; }
    public File getNoBackupFilesDir() { return folder; }
}

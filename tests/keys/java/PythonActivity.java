package org.kivy.android;

import java.io.File;

public class PythonActivity {
    public static PythonActivity mActivity;
    static File folder;

    public static void start(String path) { mActivity = new PythonActivity(); folder = new File(path); }
    public static void stop() { mActivity = null; }
    public File getNoBackupFilesDir() { return folder; }
}

"""The checker of Android names must catch each kind of slip."""

import pytest

from tests import android_stubs

GOOD = """
from jnius import PythonJavaClass, autoclass, cast, java_method

class Listener(PythonJavaClass):
    __javainterfaces__ = ["android/location/LocationListener"]

    @java_method("(Landroid/location/Location;)V")
    def onLocationChanged(self, location):
        print(location.getLatitude())

    @java_method("(Ljava/util/List;)V", name="onLocationChanged")
    def several(self, locations): ...

    @java_method("(I)V")
    def onFlushComplete(self, code): ...

    @java_method("(Ljava/lang/String;)V")
    def onProviderEnabled(self, provider): ...

    @java_method("(Ljava/lang/String;)V")
    def onProviderDisabled(self, provider): ...

    @java_method("(Ljava/lang/String;ILandroid/os/Bundle;)V")
    def onStatusChanged(self, provider, status, extras): ...

class Gps:
    def stop(self):
        self.manager.removeUpdates(self.listener)

    def __init__(self):
        name = autoclass("android.content.Context").LOCATION_SERVICE
        self.manager = cast("android.location.LocationManager", activity().getSystemService(name))
        self.level = autoclass("android.os.Build$VERSION").SDK_INT
        self.intent = autoclass("android.content.Intent")("action")

def activity():
    return autoclass("org.kivy.android.PythonActivity").mActivity
"""


def check(tmp_path, source):
    (tmp_path / "gps.py").write_text(source)
    return android_stubs.check(tmp_path / "gps.py", location="android.location.Location")


def test_sound_code_passes_and_is_followed(tmp_path):
    found = check(tmp_path, GOOD)
    assert found.problems == []
    assert found.names >= {
        "android.location.Location.getLatitude",
        "android.location.LocationListener.onFlushComplete",
        "android.location.LocationManager.removeUpdates",
        "android.app.Activity.getSystemService",
        "android.os.Build.VERSION.SDK_INT",
    }


@pytest.mark.parametrize(
    ("right", "wrong", "problem"),
    [
        ("content.Context", "app.Context", "no class android.app.Context"),
        ("Build$VERSION", "Build.VERSION", "written with $"),
        ('Build$VERSION")', 'Build").VERSION', "needs autoclass"),
        ("LOCATION_SERVICE", "GPS_SERVICE", "has no GPS_SERVICE"),
        ("removeUpdates", "remove", "has no remove"),
        ("getSystemService", "getService", "has no getService"),
        ("getLatitude()", "getLatitude(1)", "takes 1 arguments"),
        ('("action")', "(1, 2, 3)", "takes 3 arguments"),
        ("location.getLatitude", "fix.getLatitude", "cannot tell the class of fix"),
        ("(I)V", "(J)V", "no interface has onFlushComplete(J)V"),
        ("(I)V", "(I)Z", "no interface has onFlushComplete(I)Z"),
        ("util/List", "util/Set", "no interface has onLocationChanged"),
        ('@java_method("(I)V")', "", "lacks android.location.LocationListener.onFlushComplete"),
    ],
)
def test_a_slip_is_caught(tmp_path, right, wrong, problem):
    assert problem in "\n".join(check(tmp_path, GOOD.replace(right, wrong)).problems)

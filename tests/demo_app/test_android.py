"""What can be checked of the Android code without a handset."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

from tests import android_stubs
from tests.demo_app import toolchain
from tests.support import ROOT, need

HERE = Path(__file__).parent


def test_gps_the_service_and_sharing_through_pyjnius(tmp_path):
    javac = shutil.which("javac")
    need(javac and find_spec("jnius"), "needs JDK 17 or later, and pyjnius")
    (tmp_path / "ServiceField.java").write_text(toolchain.generated()[0])
    sources = [*HERE.glob("java/*.java"), tmp_path / "ServiceField.java"]
    subprocess.run(
        [javac, "-J-XX:TieredStopAtLevel=1", "-d", tmp_path / "classes", *sources], check=True
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    env |= {"CLASSPATH": str(tmp_path / "classes"), "ANDROID_ARGUMENT": str(tmp_path)}
    env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    command += [f"--basetemp={tmp_path}/tests", HERE / "on_jvm.py"]
    assert subprocess.run(command, cwd=ROOT, env=env, timeout=300).returncode == 0


def test_every_java_name_is_in_the_published_api():
    logic = ROOT / "demo_app/logic"
    users = [path for path in logic.glob("*.py") if "from jnius" in path.read_text("utf-8")]
    given = {"context": "android.content.Context", "service": "android.app.Service"}
    found = [android_stubs.check(path, **given) for path in users]
    assert [problem for each in found for problem in each.problems] == []
    assert {name for each in found for name in each.names} >= {
        "android.app.ActivityManager.RunningServiceInfo.process",
        "android.app.Notification.Builder.setForegroundServiceBehavior",
        "android.app.NotificationManager.notify",
        "android.os.PowerManager.WakeLock.acquire",
        "android.content.Intent.createChooser",
        "android.location.Location.getLatitude",
        "android.location.LocationListener.onFlushComplete",
        "android.location.LocationManager.requestLocationUpdates",
        "android.os.Build.VERSION.SDK_INT",
    }


def test_the_permissions_are_in_the_published_api(tmp_path):
    spec = (ROOT / "demo_app/buildozer.spec").read_text()
    names = [part.split()[0].rstrip(",") for part in spec.split("android.permission.")[1:]]
    lines = [f'autoclass("android.Manifest$permission").{name}' for name in names]
    (tmp_path / "names.py").write_text("\n".join(lines))
    found = android_stubs.check(tmp_path / "names.py")
    assert (found.problems, len(found.names)) == ([], 8)


def test_the_manifest_has_one_private_location_service_in_the_process_that_is_looked_for():
    java, manifest = toolchain.generated()
    (service,) = ElementTree.fromstring(manifest).iter("service")
    assert {name.partition("}")[2]: value for name, value in service.items()} == {
        "name": "org.hushcount.demo.ServiceField",
        "foregroundServiceType": "location",
        "process": ":service_field",
    }
    assert len(service) == 0  # With no intent filter, no other app can start it.
    assert "START_STICKY" not in java
    assert re.search(r"getServiceId\(\) {\s+return 1;", java)


def test_what_the_service_assumes_of_python_for_android():
    base = toolchain.source("common/build/src/main/java/org/kivy/android/PythonService.java")
    for fact in (
        r"int startType\(\) {\s+return START_NOT_STICKY;",
        r"startForeground\(getServiceId\(\), notification\)",  # with the manifest's type
        r"NotificationManager.IMPORTANCE_NONE",  # so the service posts its own
        r"void onDestroy\(\)[^*]+Process.killProcess",  # Stop is a kill.
        r"!= START_STICKY\) {\s+stopSelf",  # So is swiping the app away.
        r"this.mService = this;\s+nativeStart",
    ):
        assert re.search(fact, base), fact
    start = toolchain.source("common/build/jni/application/src/start.c")
    assert re.findall(r".*\b(?:SERVICE_ARGUMENT|arg\b[,)]).*", start) == [
        '  setenv("PYTHON_SERVICE_ARGUMENT", arg, 1);'  # and it is never logged
    ]

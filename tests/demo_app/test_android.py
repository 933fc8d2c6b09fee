"""What can be checked of the Android code without a handset."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from tests import android_stubs
from tests.support import ROOT, need

HERE = Path(__file__).parent


def test_gps_and_sharing_through_pyjnius(tmp_path):
    javac = shutil.which("javac")
    need(javac and find_spec("jnius"), "needs JDK 17 or later, and pyjnius")
    subprocess.run([javac, "-d", tmp_path / "classes", *HERE.glob("java/*.java")], check=True)
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    env |= {"CLASSPATH": str(tmp_path / "classes"), "ANDROID_ARGUMENT": str(tmp_path)}
    env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    command += [f"--basetemp={tmp_path}/tests", HERE / "on_jvm.py"]
    assert subprocess.run(command, cwd=ROOT, env=env, timeout=300).returncode == 0


def test_every_java_name_is_in_the_published_api():
    logic = ROOT / "demo_app/logic"
    users = [path for path in logic.glob("*.py") if "from jnius" in path.read_text("utf-8")]
    found = [android_stubs.check(path) for path in users]
    assert [problem for each in found for problem in each.problems] == []
    assert {name for each in found for name in each.names} >= {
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
    assert (found.problems, len(found.names)) == ([], 4)

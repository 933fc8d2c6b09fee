"""The built-in uploader on green threads."""

import subprocess
import sys

import pytest

from tests.client.servers import certificate, scripted
from tests.support import plan_of

PLAN = plan_of()
GREEN = """
import eventlet
eventlet.monkey_patch()
import socket, sys, hushcount
client = hushcount.testing.memory_client(hushcount.Plan.from_json(sys.argv[1]))
client.set_consent(True)
client.record("m", 1)
with socket.create_server(("127.0.0.1", 0)) as mute:
    for scheme in "http", "https":
        url = f"{scheme}://127.0.0.1:{mute.getsockname()[1]}/"
        print(client.flush(url, at_once=True, force=True, timeout=0.3).status)
print(client.flush(sys.argv[2], at_once=True, force=True, ca_bundle=sys.argv[3]).status)
"""


@pytest.mark.heavy
def test_under_eventlet_a_timeout_is_a_result(tmp_path):
    with scripted(pem=(pem := certificate(tmp_path / "a.pem"))) as server:
        command = [sys.executable, "-W", "ignore", "-c", GREEN, PLAN.to_json(), server.url, pem]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.split() == ["timeout", "timeout", "sent"], done.stderr

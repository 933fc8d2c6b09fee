"""Runs an adapter as a child process, and exchanges lines of JSON with it."""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Self, cast

from hushcount.conformance.compare import excerpt
from hushcount.conformance.protocol import AdapterError, Json
from hushcount.core.strict_json import parse_json
from hushcount.errors import InputError

MAX_LINE = 128 << 20
_LOG_TAIL_BYTES = 2000
_EXIT_TIMEOUT_SECONDS = 2.0


class AdapterProcess:
    """`ask` raises AdapterError if the process hangs, ends, or writes anything but an answer."""

    def __init__(
        self, command: Sequence[str], timeout: float = 120, env: dict[str, str] | None = None
    ) -> None:
        pipe = subprocess.PIPE
        try:
            # In a session of its own, so that a wrapper script's children can be ended with it.
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
            )
        except OSError as cause:
            raise InputError(f"cannot start the adapter {command[0]}: {cause.strerror}") from None
        self._timeout = timeout
        self._log = b""
        self._requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        # A pipe can block for ever, so only threads use them, and `ask` waits with a timeout.
        threading.Thread(target=self._exchange, daemon=True).start()
        self._log_reader = threading.Thread(target=self._read_log, daemon=True)
        self._log_reader.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._requests.put(b"")
        self._stop(_EXIT_TIMEOUT_SECONDS)

    def ask(self, request: Json) -> Json:
        self._requests.put(json.dumps(request).encode() + b"\n")
        waits = request.get("steps", []).count({"do": "wait"})
        try:
            line = self._lines.get(timeout=self._timeout + 60 * waits)
        except queue.Empty:
            raise self._fail(
                f"gave no answer in {self._timeout:g} s; does it end each answer with a newline, "
                "and flush? If it is only slow, raise --timeout"
            ) from None
        if len(line) > MAX_LINE:
            raise self._fail(f"wrote more than {MAX_LINE >> 20} MiB without a newline")
        if not line:
            code = self._stop(_EXIT_TIMEOUT_SECONDS)
            how = "closed its output" if code is None else f"exited with status {code}"
            how = f"died of signal {-code}" if code and code < 0 else how
            raise self._fail(f"{how} without answering")
        with suppress(AdapterError):
            if isinstance(answer := parse_json(line, AdapterError), dict):
                return answer
        text = excerpt(line[:999].decode(errors="replace").strip())
        raise self._fail(f"wrote {text}, which is no JSON object; logs belong on standard error")

    def _exchange(self) -> None:
        stdin, stdout = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        with stdout, suppress(OSError), stdin:
            while request := self._requests.get():
                with suppress(OSError):  # If it has exited, its output is still to be read.
                    stdin.write(request)
                    stdin.flush()
                self._lines.put(stdout.readline(MAX_LINE + 1))

    def _read_log(self) -> None:
        with cast(IO[bytes], self._process.stderr) as stderr:
            while chunk := os.read(stderr.fileno(), 1 << 16):
                self._log = (self._log + chunk)[-_LOG_TAIL_BYTES:]

    def _stop(self, timeout: float) -> int | None:
        """End the process and its children. Returns its status if it ended by itself."""
        if self._process.returncode is not None:
            return self._process.returncode
        code = None
        with suppress(subprocess.TimeoutExpired):
            code = self._process.wait(timeout)
        if sys.platform == "win32":
            self._process.kill()
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._log_reader.join(_EXIT_TIMEOUT_SECONDS)
        return code

    def _fail(self, what: str) -> AdapterError:
        self._stop(0)
        lines = self._log.decode(errors="replace").splitlines()
        log = "".join("\n    | " + "".join(c if c.isprintable() else " " for c in x) for x in lines)
        return AdapterError(
            f"the adapter {what}" + (log and f"\n    Its standard error ends:{log}")
        )

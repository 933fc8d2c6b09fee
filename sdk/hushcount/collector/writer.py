"""The one thread that checks uploads and commits them."""

import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from hushcount import backend
from hushcount.backend import Batch
from hushcount.collector import limits
from hushcount.collector.activity import Activity
from hushcount.core.report import Report
from hushcount.database import Database
from hushcount.delivery.outbox import MAX_AGE

_DAY = 86400
_UNEXPECTED = "too many periods that fit neither today's date nor a plan came from one address"
_REPLACED = "another collector on this database has replaced this draft of it"


class _Upload(NamedTuple):
    body: bytes
    content_type: str | None
    sender: bytes
    done: Future[Batch]


class Writer:
    """Uploads that wait for the disk together share one commit."""

    def __init__(self, database: Database, activity: Activity, rate: float) -> None:
        self._database, self._activity = database, activity
        self._unexpected_periods = limits.Limiter(max(rate, limits.RATE) / _DAY, burst=_DAY)
        self._waiting: deque[_Upload] = deque()
        self._thread = ThreadPoolExecutor(1, "hushcount writer")

    def submit(self, body: bytes, content_type: str | None, sender: bytes) -> Future[Batch]:
        """The batch, once its reports are durable."""
        upload = _Upload(body, content_type, sender, Future())
        self._waiting.append(upload)
        self._thread.submit(self._work)
        return upload.done

    def _work(self) -> None:
        uploads, size = [], 0
        while self._waiting and size < backend.MAX_BODY_BYTES // 4:  # It bounds what is parsed.
            upload = self._waiting.popleft()
            if upload.done.set_running_or_notify_cancel():
                uploads.append(upload)
                size += len(upload.body)
        try:
            batches = self._commit(uploads) if uploads else []
        except Exception as error:
            for upload in uploads:
                upload.done.set_exception(error)
        else:
            for upload, batch in zip(uploads, batches, strict=True):
                upload.done.set_result(batch)

    def _commit(self, uploads: list[_Upload]) -> list[Batch]:
        plans, batches = self._database.plans, []
        for upload in uploads:
            batch = backend.receive(plans, upload.body, upload.content_type)
            batch.defer(self._past_allowance(batch.reports, upload.sender), _UNEXPECTED)
            batches.append(batch)
        added = self._database.add([report for batch in batches for report in batch.reports])
        for batch in batches:
            batch.reject_conflicts(added.conflicts)
            batch.defer(added.unknown, _REPLACED)
        self._activity.note_commit(batches, len(added.new))
        return batches

    def _past_allowance(self, reports: list[Report], sender: bytes) -> list[Report]:
        """The reports that would open more unexpected periods than their sender may.

        Right clocks and known plans give only a few new periods each day. Wrong clocks and newer
        plans give others, but an attacker could invent those without limit.
        """
        samples = {(r.fingerprint, r.period, r.duration): r for r in reports}
        new = [key for key, report in samples.items() if not self._database.has_period(report)]
        if not new:
            return []
        metrics = [metric for plan in self._database.plans for metric in plan.metrics.values()]
        durations = {(metric.fingerprint, metric.period) for metric in metrics}
        longest, now, refused = dict(sorted(durations)), time.time(), set()
        for fingerprint, start, duration in new:
            planned = duration is None or (fingerprint, duration) in durations
            if planned and -_DAY <= now - start <= MAX_AGE + _DAY + longest[fingerprint]:
                continue
            if self._unexpected_periods.wait(sender):
                refused.add((fingerprint, start, duration))
            else:
                self._unexpected_periods.charge(sender, 1)
        return [r for r in reports if (r.fingerprint, r.period, r.duration) in refused]

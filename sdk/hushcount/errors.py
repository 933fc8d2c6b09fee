"""Every error that hushcount raises.

No message holds a true value or a secret, because crash reporters upload messages.
"""

__all__ = [
    "BadValueError",
    "ClockError",
    "Error",
    "InputError",
    "KeyLostError",
    "KeyUnavailableError",
    "KeyUnsupportedError",
    "NotAskedError",
    "PlanConflictError",
    "PlanError",
    "ReportError",
    "StoreBusyError",
    "StoreClosedError",
    "StoreDamagedError",
    "StoreError",
    "StoreIOError",
    "StoreTooNewError",
    "UnknownMetricError",
    "UnsupportedError",
    "WrongKeyError",
]


class Error(Exception):
    """The base of all errors. `code` is the refusal's name in vectors/SPEC.md."""

    code = "error"


class PlanError(Error):
    """A plan is malformed, or its thresholds do not meet its stated epsilons."""

    code = "bad_plan"


class PlanConflictError(PlanError):
    """A metric's meaning changed while its name and version stayed the same."""

    code = "plan_conflict"


class UnknownMetricError(Error):
    """The plan has no metric of that name, or none with a report's fingerprint."""

    code = "unknown_metric"


class BadValueError(Error):
    """A value has the wrong type or is not in the metric's domain. Nothing was spent."""

    code = "bad_value"


class NotAskedError(Error):
    """This device answers another metric of the group. Ask `Client.asked` first."""

    code = "not_asked"


class ReportError(Error):
    """A report is malformed, or does not fit its metric."""

    code = "bad_report"


class InputError(Error):
    """A file, address or argument cannot be used."""

    code = "bad_input"


class ClockError(InputError):
    """The clock gives no time from 1970 to 9999. Nothing was spent."""

    code = "bad_clock"


class StoreError(Error):
    """The store cannot be used. Nothing in it was lost."""

    code = "store"


class StoreDamagedError(StoreError):
    """The file is empty, cut short, altered, or no store at all."""

    code = "damaged_store"


class StoreTooNewError(StoreError):
    """A later release wrote the file."""

    code = "newer_store"


class StoreIOError(StoreError):
    """The disk is full or the folder cannot be used. Try again later."""

    code = "store_io"


class StoreBusyError(StoreError):
    """Another process has long held the store's lock, or this thread holds it. Try again later."""

    code = "store_busy"


class StoreClosedError(StoreError):
    """The client was closed, or its store was erased. Open a new client."""

    code = "store_closed"


class WrongKeyError(StoreError):
    """The store was sealed with another key."""

    code = "wrong_key"


class KeyLostError(StoreError):
    """The provider no longer has the store's key. Only `Client.erase` can start afresh."""

    code = "key_lost"


class KeyUnavailableError(StoreError):
    """The provider cannot give a key just now. Try again later, and erase nothing."""

    code = "key_unavailable"


class UnsupportedError(Error):
    """This system, or this build of the app, lacks something. Trying again will not help."""

    code = "unsupported"


class KeyUnsupportedError(UnsupportedError, KeyUnavailableError):
    """This build of the app can never reach a key. Erase nothing: a fixed build will."""

    code = "key_unsupported"

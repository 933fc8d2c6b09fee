"""The reporter: from an app's calls to one value a period, and from there to a server.

    api -> accumulator -> machine -> client -> sender

`machine` holds every rule, with its parts `open_periods`, `trusted_time` and `visits`. None of them
does I/O. `driver` feeds it `events`, and keeps its state on disk through `persistence`.
"""

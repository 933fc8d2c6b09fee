"""The store: `state` is what it holds, `contents` its bytes, `seal` the encryption around them,
and `file` and `disk` how they last."""

"""The store: `state` is what it holds, `contents` and `padding` its bytes, `seal` the encryption
around them, `file` how they last, and `session` how they change. `consent` is the user's choice."""

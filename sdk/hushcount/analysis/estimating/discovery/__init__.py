"""Finding and counting strings that nobody listed.

`signal` turns each view's cells into evidence, `search` follows it with the help of `spelling`,
`finder` judges what the search brings, `counting` and `luck` count it, and `decoder` joins them.
"""

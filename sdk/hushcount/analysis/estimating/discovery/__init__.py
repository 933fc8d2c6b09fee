"""Finding and counting common strings without a list of candidates.

`signal` scores each view's cells, and `search` builds strings from the scores and a `text_model`.
`finder` tests those strings, `counting` counts the ones that pass, and `decoder` runs the steps.
"""

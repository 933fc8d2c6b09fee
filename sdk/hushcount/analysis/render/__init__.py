"""Shows estimates to people and to other programs.

`answers` turns each kind of estimate into the plain data of `parts`. `text`, `html`, `picture` and
`records` then write any answer, whatever its kind.
"""

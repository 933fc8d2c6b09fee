"""A small server for field tests.

upload -> `intake` (parse, check, receipt) -> `database` -> `live` (the page) and the export

`app` holds the routes and `server` the process. Only those two need a web framework.
"""

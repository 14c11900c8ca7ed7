"""The speed benchmark. Each row is a module with a function `measure(bench)`, and is listed in `__main__.py`."""

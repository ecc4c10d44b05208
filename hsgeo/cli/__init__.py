"""The ``hsgeo`` command: parse the arguments, call the Python function, print its result."""

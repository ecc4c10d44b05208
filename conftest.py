"""The environment of all tests, doctests and subprocesses."""

import os

os.environ["HSGEO_LANGUAGE"] = "en"  # whatever the machine's locale
# Idle BLAS and OpenMP threads busy-wait, which takes the CPU from other pytest workers.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

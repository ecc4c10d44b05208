"""Shared benchmark helpers: simulated inputs, and the time and memory of a process."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

BENCHMARK_DIRECTORY = Path(__file__).parent
DATA_DIRECTORY = Path(os.environ.get("HSGEO_BENCHMARK_DATA", BENCHMARK_DIRECTORY / "data"))
REAL_DATA = Path(os.environ.get("HSGEO_TEST_DATA", DATA_DIRECTORY))
HSGEO_COMMAND = [sys.executable, "-m", "hsgeo"]
LIBRARY_BASELINE_COMMAND = [sys.executable, BENCHMARK_DIRECTORY / "library_baseline.py"]
LAYOUTS = {
    "pixel-interleaved GeoTIFF": "pixel.tif",
    "band-interleaved GeoTIFF": "band.tif",
    "ENVI BIL": "bil.dat",
}


@dataclass
class Measurement:
    seconds: float
    peak_memory_mb: float


def create_parser(description, repeats=3):
    """Return an argument parser with `--size` and `--repeats`, whose default is `repeats`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--size", type=int, default=2000, help="pixels along a side")
    parser.add_argument("--repeats", type=int, default=repeats)
    return parser


def measure_command(*command):
    """Run `command`, and return its wall time and peak memory. Linux only."""
    excluded_prefixes = "OPENBLAS_", "PYTHONDONTWRITEBYTECODE"
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(excluded_prefixes)
    }
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    stderr = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed:\n{stderr.decode()}")
    return Measurement(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)


def measure_interleaved(commands, repeats):
    """Return each command's median time and peak memory, alternating them to cancel drift."""
    rounds = [[measure_command(*command) for command in commands] for _ in range(repeats)]
    return [
        Measurement(
            statistics.median(measurement.seconds for measurement in measurements),
            max(measurement.peak_memory_mb for measurement in measurements),
        )
        for measurements in zip(*rounds, strict=True)
    ]


def prepare_inputs(size, *extra_names):
    """Return the directory of scenes, samples and `extra_names`, generating missing files."""
    directory = DATA_DIRECTORY / str(size)
    for name in ("samples.gpkg", *extra_names):
        if not (directory / name).exists():
            # In a separate process, or its memory would count towards every child's peak.
            subprocess.run(
                [sys.executable, BENCHMARK_DIRECTORY / "generate_inputs.py", directory, name],
                check=True,
            )
    return directory

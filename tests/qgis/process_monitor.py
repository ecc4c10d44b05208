"""Inspect a running hsgeo command. Used by the tests and by the script inside QGIS."""

import subprocess
from pathlib import Path


def find_writer_pids(directory):
    """Return the process ids of the hsgeo commands whose output is in `directory`."""
    listing = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,args="])
    output_argument = f"--output={directory}".encode()
    return [int(line.split()[0]) for line in listing.splitlines() if output_argument in line]


def list_open_files(directory):
    """Return the names of the files in `directory` that this process has open."""
    paths = (link.resolve() for link in Path("/proc/self/fd").iterdir())
    return sorted({path.name for path in paths if path.parent == directory})


def has_staged_raster(directory):
    return any(directory.glob(".hsgeo-*/*/*.tif"))

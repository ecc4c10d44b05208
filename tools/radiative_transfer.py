"""Run 6S and libRadtran, for the other scripts in this directory.

Both are on conda-forge: ``micromamba create -n rt -c conda-forge sixs rubin-libradtran``.
"""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

import numpy as np

# Completed runs are cached, so that an interrupted script can resume.
CACHE_DIRECTORY = Path(__file__).parent / ".runs"


def run_sixs(*lines: object) -> str:
    """Run 6S with these input `lines`, and return its output."""
    return _run_cached("sixs", lines)


def run_uvspec(*lines: str) -> np.ndarray:
    """Run libRadtran with these option `lines` over AHSI's range, and return its output columns."""
    common_options = [
        f"data_files_path {get_libradtran_data_directory()}",
        "wavelength 360 2560",
        "mol_abs_param reptran coarse",
        "quiet",
    ]
    return np.loadtxt(_run_cached("uvspec", [*common_options, *lines]).splitlines(), unpack=True)


def get_libradtran_data_directory() -> Path:
    return _find_executable("uvspec").parents[1] / "share" / "libRadtran" / "data"


def _find_executable(name: str) -> Path:
    if not (executable := shutil.which(name)):
        raise SystemExit(f"{name} is not on the PATH. {__file__} explains how to install it.")
    return Path(executable)


def _run_cached(name: str, lines: Iterable[object]) -> str:
    text = "".join(f"{line}\n" for line in lines)
    cache_path = CACHE_DIRECTORY / hashlib.sha256(text.encode()).hexdigest()
    if not cache_path.exists():
        CACHE_DIRECTORY.mkdir(exist_ok=True)
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        output = subprocess.check_output(
            _find_executable(name), input=text, text=True, env=environment, cwd=CACHE_DIRECTORY
        )
        cache_path.with_suffix(".part").write_text(output)
        cache_path.with_suffix(".part").replace(cache_path)
    return cache_path.read_text()

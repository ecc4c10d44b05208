"""Collect the plugin, Python, uv and every wheel for one platform, for set-up without a network."""

import argparse
import hashlib
import os
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path

import build_plugin
import uv

sys.path.append(str(build_plugin.ROOT))
from qgis_plugin import mirrors, resolution
from qgis_plugin.platforms import PLATFORMS, Platform

_MAX_CONNECTIONS = 4


def build_bundle(
    directory: Path, platform: Platform, mirror: mirrors.Mirror, with_torch: bool
) -> None:
    """Write the bundle to `directory`. Files from an interrupted run are reused."""
    project = build_plugin.read_project_requirements()
    requirements = [
        *project["requirements"],
        *(project["torch_requirements"] if with_torch else []),
        f"uv=={version('uv')}",  # each version of uv requests a specific Python build
    ]
    resolver = resolution.Resolver(_run_uv, platform, project["python_version"], mirror)
    wheels = resolver.resolve_wheels(requirements, Path(sys.executable))
    with ThreadPoolExecutor(_MAX_CONNECTIONS) as executor:
        files = [resolver.find_python_archive(), *wheels]
        list(executor.map(partial(_download_file, directory=directory), files))
    build_plugin.build_plugin(directory, repository="", email="")


def _run_uv(*arguments: str) -> str:
    variables = os.environ | resolution.UV_VARIABLES
    return subprocess.check_output([uv.find_uv_bin(), *arguments], env=variables, encoding="utf-8")


def _download_file(file: resolution.RemoteFile, directory: Path) -> None:
    path = directory / file.path
    if path.exists():
        return
    print(f"Downloading {path.name}\n", end="", flush=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_name(f"{path.name}.part")
    try:
        urllib.request.urlretrieve(file.url, partial_path)
    except OSError as error:
        raise OSError(f"{file.url} cannot be downloaded: {error}") from error
    with partial_path.open("rb") as stream:
        if file.sha256 and hashlib.file_digest(stream, "sha256").hexdigest() != file.sha256:
            raise OSError(f"The checksum of {file.url} differs from the one in the index")
    partial_path.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform", choices=PLATFORMS)
    parser.add_argument("-o", "--output", type=Path, help="default: dist/hsgeo-bundle-PLATFORM")
    parser.add_argument("--deep", action="store_true", help="include PyTorch")
    parser.add_argument("--mirror", choices=mirrors.MIRRORS, default=mirrors.DEFAULT_MIRROR)
    parser.add_argument("--index", default="", help="the URL of another PyPI mirror")
    parser.add_argument("--python-mirror", default="", help="the URL of another Python mirror")
    arguments = parser.parse_args()
    directory = arguments.output or Path("dist", f"hsgeo-bundle-{arguments.platform}")
    mirror = mirrors.select_mirror(arguments.mirror, arguments.index, arguments.python_mirror)
    try:
        build_bundle(directory, PLATFORMS[arguments.platform], mirror, arguments.deep)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{error}. Run this again to continue, or choose another --mirror.")
    print(directory)


if __name__ == "__main__":
    main()

"""List the files that an installation requires. Independent of QGIS.

"Set up hsgeo" and the bundle tool download these files into the same layout, so an installation
always runs offline, from a directory::

    wheels/<wheel>
    python/<release>/<archive>
"""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from html import unescape
from pathlib import Path
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from .mirrors import Mirror
from .platforms import MIN_MACOS_VERSION, Platform

WHEEL_DIRECTORY = "wheels"
PYTHON_DIRECTORY = "python"
# uv changes its interface only between minor versions.
UV_MINOR_VERSION = "0.14"
UV_VARIABLES = {
    "UV_NO_CONFIG": "1",
    "MACOSX_DEPLOYMENT_TARGET": f"{MIN_MACOS_VERSION}.0",
    "NO_COLOR": "1",
}


@dataclass(frozen=True)
class RemoteFile:
    """A file to download to the relative `path`. An index may omit `sha256` and `size`."""

    url: str
    path: str
    sha256: str = ""
    size: int = 0


@dataclass(frozen=True)
class Resolver:
    """Queries uv for the files of one platform. `run_uv` returns the output of a uv command."""

    run_uv: Callable[..., str]
    platform: Platform
    python_version: str
    mirror: Mirror

    def find_python_archive(self) -> RemoteFile:
        """Return the newest Python build that uv supports. uv verifies its checksum later."""
        request = get_python_request(self.platform, self.python_version)
        output = self.run_uv("python", "list", request, "--only-downloads", "--output-format=json")
        url = json.loads(output.splitlines()[-1])[0]["url"]
        suffix = "/".join(url.split("/")[-2:])
        if self.mirror.python_url:
            url = f"{self.mirror.python_url}/{suffix}"
        return RemoteFile(url, f"{PYTHON_DIRECTORY}/{unquote(suffix)}")

    def resolve_wheels(self, requirements: Sequence[str], python: Path) -> list[RemoteFile]:
        """Return a wheel for each of `requirements` and their dependencies.

        `python` is any interpreter, without which uv would download one.
        """
        with tempfile.TemporaryDirectory() as directory:
            input_path, lock_path = Path(directory, "hsgeo.in"), Path(directory, "pylock.toml")
            input_path.write_text("\n".join(requirements), encoding="utf-8")
            self.run_uv(
                *("pip", "compile", "--quiet", str(input_path), f"--output-file={lock_path}"),
                f"--python={python}",
                f"--python-version={self.python_version}",
                f"--python-platform={self.platform.target_triple}",
                f"--default-index={self.mirror.index_url}",
                "--only-binary=:all:",  # a user's computer has no compiler, nor GDAL's headers
            )
            packages = lock_path.read_text(encoding="utf-8").split("[[packages]]")[1:]
        return [_parse_first_wheel(package) for package in packages]


def get_python_request(platform: Platform, python_version: str) -> str:
    """Return uv's name for the interpreter. It excludes 32-bit and emulated ones."""
    return f"cpython-{python_version}-{platform.python_suffix}"


def select_uv_wheel(names: Sequence[str], platform: Platform) -> str | None:
    """Return the newest supported uv wheel for `platform` among the file `names`."""
    pattern = f"uv-{UV_MINOR_VERSION}.*-py3-none-{platform.uv_wheel_pattern}.whl"
    matches = [name for name in names if fnmatch(name, pattern)]
    return max(matches, key=lambda name: int(re.findall(r"\d+", name)[2]), default=None)


def find_uv_wheel(page: str, page_url: str, platform: Platform) -> RemoteFile | None:
    """Return the wheel to install from uv's HTML `page` in a simple index (PEP 503)."""
    wheels = {}
    for link, attributes in re.findall(r"""<a\b[^>]*?href=["']([^"']+)([^<]*)""", page):
        if "data-yanked" not in attributes:
            url, fragment = urldefrag(urljoin(page_url, unescape(link)))
            wheels[_get_file_name(url)] = _create_wheel(url, fragment.partition("sha256=")[2])
    return wheels.get(select_uv_wheel(list(wheels), platform))


def _parse_first_wheel(package: str) -> RemoteFile:
    """Parse a package of uv's pylock.toml, which lists each compatible wheel on one line."""
    # Python 3.8 has no TOML parser.
    line = re.search(r"wheels = \[\s*(.*)", package)[1]
    fields = dict(re.findall(r'(\w+) = "?([^",\s{]+)', line))
    return _create_wheel(fields["url"], fields.get("sha256", ""), int(fields.get("size", 0)))


def _create_wheel(url: str, sha256: str, size: int = 0) -> RemoteFile:
    return RemoteFile(url, f"{WHEEL_DIRECTORY}/{_get_file_name(url)}", sha256, size)


def _get_file_name(url: str) -> str:
    return Path(unquote(urlsplit(url).path)).name

"""A PyPI and Python mirror on loopback, and a stand-in for a Python build."""

import hashlib
import io
import json
import re
import sys
import tarfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote

_RELEASES_URL = "https://github.com/astral-sh/python-build-standalone/releases/download"


def write_python_mirror(directory):
    """Write a Python build that forwards to this interpreter. Return uv's variables for it."""
    major, minor, patch = sys.version_info[:3]
    launcher = f'#!/bin/sh\nexec "{Path(sys.executable).resolve()}" "$@"\n'
    sysconfig_data = "# system configuration generated and used by the sysconfig module\n"
    members = {
        f"bin/python{major}.{minor}": launcher,
        f"lib/python{major}.{minor}/_sysconfigdata__linux_x86_64-linux-gnu.py": (
            f"{sysconfig_data}build_time_vars = {{}}\n"
        ),
    }
    archive_path = directory / "20000101" / f"cpython-{major}.{minor}.{patch}+20000101.tar.gz"
    archive_path.parent.mkdir()
    with tarfile.open(archive_path, "w:gz") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(f"python/{name}")
            member.size, member.mode = len(text.encode()), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    build = {
        **{"name": "cpython", "major": major, "minor": minor, "patch": patch},
        **{"arch": {"family": "x86_64"}, "os": "linux", "libc": "gnu"},
        "url": f"{_RELEASES_URL}/20000101/{quote(archive_path.name)}",
        "sha256": hashlib.sha256(archive_path.read_bytes()).hexdigest(),
    }
    (directory / "builds.json").write_text(json.dumps({"stand-in": build}))
    return {
        "UV_PYTHON_DOWNLOADS_JSON_URL": (directory / "builds.json").as_uri(),
        "UV_PYTHON_PREFERENCE": "only-managed",  # hides the installed interpreters
    }


class MirrorServer(ThreadingHTTPServer):
    """Serves a bundle's wheels as a simple index, and its Python builds.

    `faults` maps a file name prefix to "stall", "disconnect" or "corrupt". It applies to requests
    for a whole file. `requests` records each file name and offset.
    """

    def __init__(self, bundle_directory):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.directory = bundle_directory
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.faults = {}
        self.requests = []


class _RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.server.directory / unquote(self.path).lstrip("/")
        if self.path.startswith("/simple/"):
            self._send_index_page(path.name.replace("-", "_"))
        elif path.is_file():
            self._send_file(path)
        else:
            self.send_error(404)

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass

    def _send_index_page(self, project):
        links = [
            f'<a href="../../wheels/{wheel.name}#sha256='
            f'{hashlib.sha256(wheel.read_bytes()).hexdigest()}">{wheel.name}</a>'
            for wheel in self.server.directory.glob(f"wheels/{project}-*", case_sensitive=False)
        ]
        self._send_response(200, "\n".join(links).encode(), {"Content-Type": "text/html"})

    def _send_file(self, path):
        content, headers = path.read_bytes(), {"Accept-Ranges": "bytes"}
        if match := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            first, last = int(match[1]), int(match[2] or len(content) - 1)
            self.server.requests.append((path.name, first))
            headers["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
            self._send_response(206, content[first : last + 1], headers)
            return
        fault = None
        if self.command == "GET":
            self.server.requests.append((path.name, 0))
            fault = self.server.faults.get(path.name.partition("-")[0])
        if fault == "corrupt":
            content = content[::-1]
        is_truncated = fault in ("stall", "disconnect")
        self._send_response(200, content, headers, len(content) // 2 if is_truncated else None)
        if fault == "stall":
            self.rfile.read()  # until the client disconnects

    def _send_response(self, status, content, headers, sent_size=None):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content[:sent_size])

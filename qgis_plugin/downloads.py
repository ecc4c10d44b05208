"""Resumable downloads through QGIS's network stack, with its proxy and certificate settings."""

from __future__ import annotations

import hashlib
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from qgis.core import QgsNetworkAccessManager, QgsProcessingException, QgsProcessingFeedback
from qgis.PyQt.QtCore import QEventLoop, QTimer, QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy, QNetworkReply, QNetworkRequest

from .resolution import RemoteFile
from .subprocess_runner import raise_if_cancelled
from .translation import translate_text

_MAX_CONNECTIONS = 4
_MAX_ATTEMPTS_WITHOUT_PROGRESS = 3
_POLL_INTERVAL_MS = 50
_HASH_BLOCK_SIZE = 2**20
_PARTIAL_CONTENT, _RANGE_NOT_SATISFIABLE = 206, 416
_PROXY_SCHEMES = {
    QNetworkProxy.ProxyType.HttpProxy: "http",
    QNetworkProxy.ProxyType.HttpCachingProxy: "http",
    QNetworkProxy.ProxyType.Socks5Proxy: "socks5h",
}
_Attribute = QNetworkRequest.Attribute


def download_files(
    files: Sequence[RemoteFile],
    directory: Path,
    feedback: QgsProcessingFeedback,
    progress_range: tuple[float, float],
) -> None:
    """Download those `files` that are not in `directory`, continuing any partial ones."""
    transfers = [_Transfer(file, directory / file.path) for file in files]
    pending = deque(transfer for transfer in transfers if not transfer.path.exists())
    active: list[_Transfer] = []
    start_percent, end_percent = progress_range
    try:
        while pending or active:
            while pending and len(active) < _MAX_CONNECTIONS:
                active.append(pending.popleft())
                feedback.pushConsoleInfo(
                    translate_text("Downloading {name}", name=active[-1].path.name)
                )
                active[-1].start()
            _process_network_events()
            raise_if_cancelled(feedback)
            for transfer in active:
                transfer.poll()
            active = [transfer for transfer in active if transfer.fraction < 1]
            fraction = _compute_fraction(transfers)
            feedback.setProgress(start_percent + (end_percent - start_percent) * fraction)
    finally:
        for transfer in active:
            transfer.abort()


def get_proxy_variables() -> dict[str, str]:
    """Return the proxy in QGIS's options, if any, as environment variables for a subprocess."""
    manager = QgsNetworkAccessManager.instance()
    proxy = manager.fallbackProxy()
    if proxy.type() not in _PROXY_SCHEMES or not proxy.hostName():
        return {}
    credentials = ":".join(quote(text, safe="") for text in (proxy.user(), proxy.password()))
    authority = f"{credentials}@{proxy.hostName()}" if proxy.user() else proxy.hostName()
    url = f"{_PROXY_SCHEMES[proxy.type()]}://{authority}:{proxy.port()}"
    excluded_hosts = ",".join(QUrl.fromUserInput(text).host() for text in manager.noProxyList())
    return {"HTTP_PROXY": url, "HTTPS_PROXY": url, "NO_PROXY": excluded_hosts}


class _Transfer:
    """One download. It appends to a ``.part`` file, which is renamed once it is verified."""

    def __init__(self, file: RemoteFile, path: Path) -> None:
        self.file = file
        self.path = path
        self.fraction = float(path.exists())
        self._partial_path = path.with_name(f"{path.name}.part")
        self._reply: QNetworkReply | None = None
        self._is_body_started = False
        self._initial_size = 0
        self._failure_count = 0

    def start(self) -> None:
        """Request the bytes that the partial file lacks."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._partial_path.touch()
        self._initial_size = self._partial_path.stat().st_size
        self._is_body_started = False
        self._reply = QgsNetworkAccessManager.instance().get(
            _create_request(self.file.url, self._initial_size)
        )

    def poll(self) -> None:
        """Write the received bytes. At the end of the reply, commit the file or retry."""
        status = self._reply.attribute(_Attribute.HttpStatusCodeAttribute)
        # A file: URL has no status. The body of an error or a redirect is not the file's.
        if self._reply.bytesAvailable() and status in (None, 200, _PARTIAL_CONTENT):
            self._write_body(is_continuation=status == _PARTIAL_CONTENT)
        if not self._reply.isFinished():
            return
        reply, self._reply = self._reply, None
        reply.deleteLater()
        if status == _RANGE_NOT_SATISFIABLE:
            self._partial_path.write_bytes(b"")
        if reply.error() != QNetworkReply.NetworkError.NoError:
            has_progressed = self._partial_path.stat().st_size > self._initial_size
            self._retry(reply.errorString(), has_progressed and status == _PARTIAL_CONTENT)
        elif self.file.sha256 and _compute_sha256(self._partial_path) != self.file.sha256:
            self._partial_path.unlink()
            self._retry(
                translate_text("its checksum differs from the one in the index"),
                has_progressed=False,
            )
        else:
            self._partial_path.replace(self.path)
            self.fraction = 1.0

    def abort(self) -> None:
        """Close the connection. The partial file remains for the next run."""
        if self._reply is not None:
            self._reply.abort()

    def _write_body(self, is_continuation: bool) -> None:
        # A server that ignores the range sends the whole file again.
        mode = "ab" if is_continuation or self._is_body_started else "wb"
        self._is_body_started = True
        with self._partial_path.open(mode) as stream:
            stream.write(self._reply.readAll().data())
            received_size = stream.tell()
        if length := self._reply.header(QNetworkRequest.KnownHeaders.ContentLengthHeader):
            total_size = length + (self._initial_size if is_continuation else 0)
            self.fraction = min(received_size / total_size, 0.999)

    def _retry(self, reason: str, has_progressed: bool) -> None:
        self._failure_count = 0 if has_progressed else self._failure_count + 1
        if self._failure_count == _MAX_ATTEMPTS_WITHOUT_PROGRESS:
            raise QgsProcessingException(
                translate_text(
                    "{url} cannot be downloaded: {reason}", url=self.file.url, reason=reason
                )
            )
        self.start()


def _create_request(url: str, offset: int) -> QNetworkRequest:
    request = QNetworkRequest(QUrl(url))
    redirect_policy = QNetworkRequest.RedirectPolicy.NoLessSafeRedirectPolicy
    request.setAttribute(_Attribute.RedirectPolicyAttribute, redirect_policy)
    request.setAttribute(_Attribute.CacheSaveControlAttribute, False)
    request.setRawHeader(b"Accept-Encoding", b"identity")  # so that offsets are the file's
    if offset:
        request.setRawHeader(b"Range", f"bytes={offset}-".encode())
    return request


def _process_network_events() -> None:
    loop = QEventLoop()
    QTimer.singleShot(_POLL_INTERVAL_MS, loop.quit)
    loop.exec()


def _compute_fraction(transfers: Sequence[_Transfer]) -> float:
    """Return the downloaded fraction: of the bytes if sizes are known, or else of the files."""
    weights = [transfer.file.size or 1 for transfer in transfers]
    return sum(weight * item.fraction for weight, item in zip(weights, transfers)) / sum(weights)


def _compute_sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while block := stream.read(_HASH_BLOCK_SIZE):
            digest.update(block)
    return digest.hexdigest()

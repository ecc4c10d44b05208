"""Build hsgeo's environment with uv, from a mirror or from an offline bundle."""

from __future__ import annotations

import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from . import build_info, downloads, environment, resolution, subprocess_runner
from .mirrors import Mirror
from .platforms import WINDOWS, Platform
from .resolution import PYTHON_DIRECTORY, WHEEL_DIRECTORY, RemoteFile
from .translation import translate_text

_IMPORT_CHECK = "import numba, pyogrio, rasterio; from hsgeo import classify, train"
# numba requires Microsoft's C++ runtime, which only an administrator can install and which uv's
# Python lacks. scikit-learn's wheel has a copy.
_MSVC_RUNTIME_PTH = (
    "import os, sys; "
    r"os.path.exists(os.path.expandvars(r'%SYSTEMROOT%\System32\msvcp140.dll')) or "
    r"os.add_dll_directory(sys.prefix + r'\Lib\site-packages\sklearn\.libs')"
)


@dataclass(frozen=True)
class Installation:
    """One installation, from `bundle_directory` if that is set, or else from `mirror`.

    `tools_directory` persists between installations. It holds uv, the downloads, and Python if
    the computer has no suitable one. `base_python` overrides uv's search for an interpreter.
    """

    platform: Platform
    tools_directory: Path
    mirror: Mirror
    bundle_directory: Path | None
    base_python: Path | None
    with_torch: bool
    feedback: QgsProcessingFeedback

    def create_environment(self, directory: Path) -> Path:
        """Create the environment in `directory`, and return its interpreter."""
        if self.bundle_directory:
            self._check_bundle()
        else:
            self._download_uv()
        self._extract_uv()
        try:
            python = self._create_virtual_environment(directory)
            if not self.bundle_directory:
                self._download_wheels(python)
            self._install_wheels(python)
        finally:
            shutil.rmtree(self.tools_directory / "cache", ignore_errors=True)
        if self.platform == WINDOWS:
            (directory / "Lib/site-packages/msvc-runtime.pth").write_text(_MSVC_RUNTIME_PTH)
        self._start_stage(95, translate_text("Checking the installation"))
        subprocess_runner.run_python(
            python, ["-c", _IMPORT_CHECK], self.feedback, self.feedback.pushConsoleInfo
        )
        return python

    @property
    def _source_directory(self) -> Path:
        return self.bundle_directory or self.tools_directory / "downloads"

    @property
    def _uv_path(self) -> Path:
        return self.tools_directory / ("uv.exe" if self.platform == WINDOWS else "uv")

    @property
    def _resolver(self) -> resolution.Resolver:
        return resolution.Resolver(
            self._run_uv, self.platform, build_info.PYTHON_VERSION, self.mirror
        )

    def _check_bundle(self) -> None:
        if not self._find_uv_wheel():
            raise QgsProcessingException(
                translate_text(
                    "{bundle_directory} is not an offline bundle of this plugin for {name}. A "
                    'bundle contains the directories "{wheel_directory}" and "{python_directory}".',
                    bundle_directory=self.bundle_directory,
                    name=self.platform.name,
                    wheel_directory=WHEEL_DIRECTORY,
                    python_directory=PYTHON_DIRECTORY,
                )
            )
        if self.with_torch and not any(self.bundle_directory.glob(f"{WHEEL_DIRECTORY}/torch-*")):
            raise QgsProcessingException(
                translate_text(
                    "{bundle_directory} was built without PyTorch.",
                    bundle_directory=self.bundle_directory,
                )
            )

    def _find_uv_wheel(self) -> Path | None:
        directory = self._source_directory / WHEEL_DIRECTORY
        names = [path.name for path in directory.glob("uv-*.whl")]
        name = resolution.select_uv_wheel(names, self.platform)
        return directory / name if name else None

    def _download_uv(self) -> None:
        self._start_stage(
            0, translate_text("Downloading uv from {index_url}", index_url=self.mirror.index_url)
        )
        page_url = f"{self.mirror.index_url}/uv/"
        page_path = self._source_directory / "uv.html"
        for stale_page in self._source_directory.glob("uv.html*"):
            stale_page.unlink()
        file_url = f"{page_url}index.html" if page_url.startswith("file:") else page_url
        self._download([RemoteFile(file_url, page_path.name)], (0, 1))
        page = page_path.read_text(encoding="utf-8", errors="replace")
        wheel = resolution.find_uv_wheel(page, page_url, self.platform)
        if wheel is None:
            raise QgsProcessingException(
                translate_text(
                    "{page_url} lists no wheel of uv {uv_minor_version} for {name}.",
                    page_url=page_url,
                    uv_minor_version=resolution.UV_MINOR_VERSION,
                    name=self.platform.name,
                )
            )
        self._download([wheel], (1, 6))

    def _extract_uv(self) -> None:
        self.tools_directory.mkdir(parents=True, exist_ok=True)
        self._uv_path.unlink(missing_ok=True)  # macOS caches the signature of an existing file
        with zipfile.ZipFile(self._find_uv_wheel()) as wheel:
            suffix = f"/scripts/{self._uv_path.name}"
            name = next(name for name in wheel.namelist() if name.endswith(suffix))
            self._uv_path.write_bytes(wheel.read(name))
        self._uv_path.chmod(0o700)

    def _create_virtual_environment(self, directory: Path) -> Path:
        request = resolution.get_python_request(self.platform, build_info.PYTHON_VERSION)
        if not (self.base_python or self.bundle_directory or self._has_python(request)):
            self._start_stage(
                6,
                translate_text(
                    "Downloading Python {python_version}", python_version=build_info.PYTHON_VERSION
                ),
            )
            self._download([self._resolver.find_python_archive()], (6, 16))
        self._start_stage(16, translate_text("Creating the environment"))
        try:
            python_option = f"--python={self.base_python or request}"
            self._run_uv("venv", "--no-project", "--allow-existing", python_option, str(directory))
        finally:  # the archive has been extracted, or is corrupt and must be downloaded again
            if not self.feedback.isCanceled():
                archives = self.tools_directory / "downloads" / PYTHON_DIRECTORY
                shutil.rmtree(archives, ignore_errors=True)
        return environment.get_interpreter_path(directory)

    def _has_python(self, request: str) -> bool:
        output = self._run_uv("python", "list", request, "--only-installed", "--output-format=json")
        return not output.endswith("[]")

    def _download_wheels(self, python: Path) -> None:
        self._start_stage(18, translate_text("Selecting the libraries"))
        extra_requirements = build_info.TORCH_REQUIREMENTS if self.with_torch else []
        wheels = self._resolver.resolve_wheels(
            [*build_info.REQUIREMENTS, *extra_requirements], python
        )
        size_mb = sum(wheel.size for wheel in wheels) / 1e6
        size_text = f" ({size_mb:.0f} MB)" if size_mb else ""
        self._start_stage(
            20,
            translate_text(
                "Downloading {count} libraries{size_text}", count=len(wheels), size_text=size_text
            ),
        )
        self._download(wheels, (20, 90))
        # The others would accumulate, and a yanked version could be installed.
        current_paths = {self._source_directory / wheel.path for wheel in wheels}
        for path in list((self._source_directory / WHEEL_DIRECTORY).iterdir()):
            if path not in current_paths and path != self._find_uv_wheel():
                path.unlink()

    def _install_wheels(self, python: Path) -> None:
        self._start_stage(90, translate_text("Installing"))
        extras = "[deep]" if self.with_torch else ""
        self._run_uv(
            *("pip", "install", "--quiet", "--offline", "--no-index", f"--python={python}"),
            f"--find-links={(self._source_directory / WHEEL_DIRECTORY).as_uri()}",
            f"hsgeo{extras} @ {build_info.SOURCE_DIRECTORY.as_uri()}",
        )

    def _start_stage(self, percent: int, text: str) -> None:
        self.feedback.setProgress(percent)
        self.feedback.setProgressText(text)

    def _download(self, files: list[RemoteFile], progress_range: tuple[float, float]) -> None:
        downloads.download_files(files, self._source_directory, self.feedback, progress_range)

    def _run_uv(self, *arguments: str) -> str:
        variables = {
            **resolution.UV_VARIABLES,
            **downloads.get_proxy_variables(),
            "UV_CACHE_DIR": str(self.tools_directory / "cache"),
            "UV_PYTHON_INSTALL_DIR": str(self.tools_directory / "python"),
            "UV_SYSTEM_CERTS": "1",  # an institution's proxy has its own certificate
        }
        if arguments[0] == "venv":  # the only command that installs Python
            archives = self._source_directory / PYTHON_DIRECTORY
            variables["UV_PYTHON_INSTALL_MIRROR"] = archives.as_uri()
        lines: list[str] = []
        command = [str(self._uv_path), *arguments]
        subprocess_runner.run_program(command, self.feedback, lines.append, variables=variables)
        return "\n".join(lines)

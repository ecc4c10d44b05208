"""Write outputs atomically: either all files appear, or none."""

import codecs
import itertools
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rasterio.errors import RasterioError

from hsgeo.errors import OptionError, OutputError
from hsgeo.io.paths import extend_long_path, get_file_signature, split_layer
from hsgeo.messages import Message
from hsgeo.options.types import PathLike

# Sidecars that GDAL and QGIS create for a raster, and would apply to its replacement.
RASTER_SIDECARS = ("{name}.aux.xml", "{name}.ovr", "{name}.msk")
REPORT_SIDECAR = "{stem}.report.html"
# Named by stem, since outputs that differ only in suffix have the same sidecars.
STAGING_PATTERN = ".hsgeo-{stem}.partial"
JOURNAL_NAME = "journal.json"

_GEOTIFF_SUFFIXES = (".tif", ".tiff")
# A rename onto an existing file makes ext4 and Btrfs write the new file to the disk first, which
# takes a second or two for each GB. A larger file is therefore renamed onto a vacated name.
_MAX_DIRECT_REPLACEMENT_BYTES = 2**27


class SharedSidecar(str):
    """A sidecar pattern that several commands use. This command's file starts with `header`."""

    header: str

    def __new__(cls, pattern: str, header: str) -> Self:
        sidecar = super().__new__(cls, pattern)
        sidecar.header = header
        return sidecar

    def is_foreign_file(self, path: Path) -> bool:
        """Return whether `path` is a file that does not start with `header`."""
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(256).removeprefix(codecs.BOM_UTF8)
        return not start.startswith(self.header.encode())


def is_directory_path(path: PathLike) -> bool:
    """Return whether `path` is a directory or ends with a path separator."""
    return Path(path).is_dir() or str(path).endswith(("/", "\\"))


def require_geotiff_suffix(output: PathLike) -> PathLike:
    """Return `output`, or raise `OptionError` if it lacks a GeoTIFF suffix."""
    if Path(output).suffix.lower() not in _GEOTIFF_SUFFIXES:
        raise OptionError(t"{output} will be a GeoTIFF. Set `output` to a name that ends in .tif.")
    return output


class Output:
    """An output file and its sidecars.

    Sidecars are patterns such as ``"{stem}.qml"``. Those that a run does not write are removed,
    so that none remains from the previous file. A file of the same name that belongs to another
    output is neither removed nor replaced.
    """

    def __init__(
        self, path: PathLike, sidecars: tuple[str, ...] = (), overwrite: bool = False
    ) -> None:
        self.path = Path(path)
        self.sidecars = sidecars
        self._overwrite = overwrite

    @classmethod
    def create_validated(
        cls,
        path: PathLike,
        sidecars: tuple[str, ...],
        inputs: Iterable[object],
        overwrite: bool,
    ) -> Output:
        """Create an output, checking early that it is writable and replaces none of `inputs`."""
        output = cls(extend_long_path(path), sidecars, overwrite)
        if is_directory_path(path):
            raise OutputError(t"{path} is a directory. Set `output` to a file name.")
        with output._lock_staging_directory():
            output.check_not_input(inputs)
            output._check_no_shared_stem()
            output._check_overwrite()
            output._check_not_locked()
            return output

    def check_not_input(self, inputs: Iterable[object]) -> None:
        """Raise `OutputError` if this output would replace any of `inputs`."""
        paths = (split_layer(source)[0] for source in inputs if isinstance(source, str | Path))
        sources = [path for path in paths if get_file_signature(path)]
        for file in self.list_existing_files():
            if any(map(file.samefile, sources)):
                raise OutputError(
                    t"{file} is an input and would be replaced. Choose another `output`."
                )

    def get_sidecar_path(self, pattern: str) -> Path:
        """Return the path of the sidecar with this `pattern`."""
        return self.path.with_name(pattern.format(name=self.path.name, stem=self.path.stem))

    def list_existing_files(self) -> tuple[Path, ...]:
        """Return the existing files among the main file and its sidecars."""
        return tuple(filter(Path.exists, self._list_own_paths()))

    def recover_files(self) -> None:
        """Make the files consistent, if a run was killed while it committed them."""
        if self._staging_directory.exists():
            with self._lock_staging_directory():
                pass

    @contextmanager
    def stage_files(self) -> Iterator[Output]:
        """Yield this output in a hidden staging directory, and commit its files on success."""
        with self._lock_staging_directory() as directory:
            self._check_overwrite()  # again, since another run may have finished meanwhile
            stage = Output(directory / "new" / self.path.name, self.sidecars)
            stage.path.parent.mkdir()
            yield stage
            try:
                self._commit_files(stage, directory)
            except (OSError, OutputError) as error:
                if (directory / JOURNAL_NAME).exists():  # the next run resolves the commit
                    raise
                rescue_directory = self._rescue_files(stage)
                cause = self._describe_error(error)
                raise OutputError(
                    t"{cause} The finished result has been saved in {rescue_directory}."
                ) from error

    def _check_overwrite(self) -> None:
        if not self._overwrite and (existing_files := self.list_existing_files()):
            file = existing_files[0]
            raise OutputError(
                t"{file} exists. Set `overwrite` to replace it, or choose another `output`."
            )

    def _check_not_locked(self) -> None:
        """Refuse files that another program has open, which Windows could not replace."""
        for file in self.list_existing_files() if os.name == "nt" else ():
            try:
                file.replace(file)
            except PermissionError as error:
                raise OutputError(
                    t"{file} is open in another program, or is read-only. Close it there (in "
                    t"QGIS, remove its layer), or choose another `output`."
                ) from error

    def _check_no_shared_stem(self) -> None:
        """Refuse a new map.tif next to a map.tiff, whose sidecars it would replace."""
        files = self.list_existing_files()
        if self.path.suffix.lower() in _GEOTIFF_SUFFIXES and files and not self.path.exists():
            for other in filter(Path.exists, map(self.path.with_suffix, _GEOTIFF_SUFFIXES)):
                file = files[0]
                raise OutputError(t"{file} belongs to {other}. Choose another `output`.")

    def _list_own_paths(self) -> list[Path]:
        """Return the paths of the main file and its sidecars, except another command's files."""
        paths = [self.path]
        for pattern in self.sidecars:
            path = self.get_sidecar_path(pattern)
            if not isinstance(pattern, SharedSidecar) or not pattern.is_foreign_file(path):
                paths.append(path)
        return paths

    def _commit_files(self, stage: Output, directory: Path) -> None:
        """Replace the main file last. Roll back if a file is locked, for example by Excel."""
        own_paths = self._list_own_paths()
        new_names = [file.name for file in reversed(stage.list_existing_files())]
        for file in map(self.path.with_name, new_names):
            if file not in own_paths:
                raise OutputError(
                    t"{file} belongs to another output and would be replaced. Choose another "
                    t"`output`."
                )
        old_names = [path.name for path in own_paths[1:] if path.is_file()]
        if self.path.is_file() and stage.path.stat().st_size > _MAX_DIRECT_REPLACEMENT_BYTES:
            old_names.append(self.path.name)
        commit = _Commit(directory, old_names, new_names)
        commit.write_journal()
        try:
            commit.roll_forward()
        except BaseException:
            commit.roll_back()
            raise

    def _rescue_files(self, stage: Output) -> Path:
        """Move the files of a failed commit into a new visible directory, and return it."""
        names = (f"{self.path.stem}.result-{number}" for number in itertools.count(1))
        directory = next(path for path in map(self.path.with_name, names) if not path.exists())
        try:
            stage.path.parent.rename(directory)
        except PermissionError:  # a virus scanner has one of the new files open
            shutil.copytree(stage.path.parent, directory)
        return directory

    @property
    def _staging_directory(self) -> Path:
        return self.get_sidecar_path(STAGING_PATTERN)

    @contextmanager
    def _lock_staging_directory(self) -> Iterator[Path]:
        """Yield a locked staging directory. The system releases the lock if the run is killed."""
        from filelock import FileLock, Timeout

        directory = self._staging_directory
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            lock_path = directory.with_suffix(".lock")
            with FileLock(lock_path, blocking=False):
                try:
                    _recover_staging_directory(directory)
                    directory.mkdir()
                    yield directory
                finally:
                    # An unfinished commit may contain the only copies of files.
                    if not (directory / JOURNAL_NAME).exists():
                        shutil.rmtree(directory, ignore_errors=True)
                    with suppress(OSError):  # on Windows, releasing the lock removes it
                        lock_path.unlink()
        except Timeout:
            raise OutputError(
                t"Another run of hsgeo is writing {self.path}. Wait for it, or choose another "
                t"`output`."
            ) from None
        except (OSError, RasterioError) as error:
            raise OutputError(self._describe_error(error)) from error

    def _describe_error(self, error: Exception) -> Message:
        if isinstance(error, OutputError):
            return error.message
        cause = str(error.__cause__ or error)
        return Message.from_text(
            t"{self.path} cannot be written ({cause}). Check that the directory is writable, "
            t"that the disk has free space, and that no other program has the files open."
        )


@dataclass(frozen=True)
class _Commit:
    """The renames that replace an output. Either direction can resume after an interruption.

    `old_names` move into the staging `directory`. Then `new_names`, which end with the main file,
    move out of it.
    """

    directory: Path
    old_names: list[str]
    new_names: list[str]

    def write_journal(self) -> None:
        (self.directory / JOURNAL_NAME).write_text(json.dumps([self.old_names, self.new_names]))

    def roll_forward(self) -> None:
        for name in self.old_names:
            file, backup = self.directory.with_name(name), self.directory / f"old-{name}"
            if file.exists() and not backup.exists():
                file.replace(backup)
        for name in self.new_names:
            if (staged := self.directory / "new" / name).exists():
                staged.replace(self.directory.with_name(name))
        (self.directory / JOURNAL_NAME).unlink()

    def roll_back(self) -> None:
        """Restore the previous files, unless the main file has already been replaced."""
        if (self.directory / "new" / self.new_names[-1]).exists():
            for name in reversed(self.new_names):
                file, staged = self.directory.with_name(name), self.directory / "new" / name
                if file.exists() and not staged.exists():
                    file.replace(staged)
            for name in reversed(self.old_names):
                if (backup := self.directory / f"old-{name}").exists():
                    backup.replace(self.directory.with_name(name))
        (self.directory / JOURNAL_NAME).unlink(missing_ok=True)


def _recover_staging_directory(directory: Path) -> None:
    """Remove the staging `directory` of a killed run, first resolving any interrupted commit.

    A replacement is completed. If the main file is absent, the commit is undone instead, so that
    the same command can run again.
    """
    # Without a complete journal, no file has been renamed.
    with suppress(FileNotFoundError, json.JSONDecodeError):
        commit = _Commit(directory, *json.loads((directory / JOURNAL_NAME).read_text()))
        if directory.with_name(commit.new_names[-1]).exists():
            commit.roll_forward()
        else:
            commit.roll_back()
    shutil.rmtree(directory, ignore_errors=True)

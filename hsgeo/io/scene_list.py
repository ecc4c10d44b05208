"""The scenes of one run, and the names of their outputs."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeGuard

from hsgeo.errors import HsgeoError, OptionError
from hsgeo.io.paths import is_url, redact_url, require_path
from hsgeo.io.raster.cube import Cube
from hsgeo.options.types import PathLike, SceneSource

ARCHIVE_SUFFIX = re.compile(r"\.(tar|tar\.gz|tgz)$", re.I)


class SceneList:
    """Distinct scenes, opened on access so that only one is in memory at a time."""

    def __init__(
        self,
        sources: SceneSource | Sequence[SceneSource],
        open_scene: Callable[[SceneSource], Cube],
    ) -> None:
        source_list = sources if isinstance(sources, list | tuple) else [sources]
        by_identity = {
            Path(source).resolve() if _is_path(source) else id(source): source
            for source in source_list
        }
        self.sources: list[Any] = list(by_identity.values())
        self._open_scene = open_scene
        self._cache: dict[int, Cube] = {}
        if not self.sources:
            raise OptionError(t"The list of scenes is empty. Check the file name pattern.")

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: int) -> Cube:
        if index not in self._cache:
            self._cache.clear()
            self._cache[index] = self._open_scene(self.sources[index])
        return self._cache[index]

    def __iter__(self) -> Iterator[Cube]:
        return (self[index] for index in range(len(self)))

    def open_reference(self, source: SceneSource | None) -> Cube | None:
        """Open a scene that is not in the list, with the same options as those that are."""
        return None if source is None else self._open_scene(source)

    def iterate_readable(self) -> Iterator[Cube]:
        """Yield the scenes that can be opened. A batch reports the others as failures later."""
        for index in range(len(self)):
            with suppress(HsgeoError):
                yield self[index]

    def require_paths(self) -> None:
        """Raise for a missing file now, instead of after mapping the scenes before it."""
        for source in filter(_is_path, self.sources):
            if not is_url(source):
                require_path(source)

    def get_name(self, index: int) -> str:
        source = self.sources[index]
        return redact_url(source) if _is_path(source) else f"scene_{index + 1}"

    def build_output_names(self, suffix: str) -> list[str]:
        """Return a unique file name for each scene, prefixed if two scenes share a name."""
        paths = [derive_output_path(self.get_name(index), suffix) for index in range(len(self))]
        unprefixed = [path.name for path in paths]
        directory_prefixed = [f"{path.resolve().parent.name}_{path.name}" for path in paths]
        for names in (unprefixed, directory_prefixed):
            if len({name.casefold() for name in names}) == len(names):
                return names
        return [f"{number}_{path.name}" for number, path in enumerate(paths, start=1)]


def derive_output_path(source: SceneSource, suffix: str) -> Path:
    """Return the path of a source's file or directory, with `suffix` instead of its extension."""
    if not _is_path(source):
        raise OptionError(t"A DataArray has no path from which to name its map. Set `output`.")
    path = Path(Path(redact_url(source)).name if is_url(source) else source)
    if path.is_dir():  # dots in a product's directory name do not start an extension
        directory = path if path.name.strip(".") else path.resolve()
        return Path(f"{directory}{suffix}")
    return path.with_name(Path(ARCHIVE_SUFFIX.sub(".tar", path.name)).stem + suffix)


def _is_path(source: object) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike)

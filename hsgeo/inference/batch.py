"""Map scenes one by one, continuing after a failure and skipping maps that are up to date."""

import csv
import hashlib
import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path
from typing import TYPE_CHECKING

from hsgeo.analysis.areas import AREAS_SIDECAR
from hsgeo.errors import HsgeoError
from hsgeo.inference.map_job import FINGERPRINT_TAG
from hsgeo.inference.map_writer import SIDECARS_TAG
from hsgeo.io.atomic_output import Output
from hsgeo.io.encoding import decode_text
from hsgeo.io.paths import get_file_signature
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.dataset import check_not_truncated, open_raster
from hsgeo.io.scene_list import SceneList
from hsgeo.io.table.writer import write_table
from hsgeo.messages import Message, get_logger
from hsgeo.model.serialization import save_model
from hsgeo.model.types import Model
from hsgeo.options.mapping import MapOptions
from hsgeo.runtime import progress
from hsgeo.runtime.notebook import TabularResult, build_dataframe
from hsgeo.version import __version__

if TYPE_CHECKING:
    import pandas as pd

log = get_logger(__name__)

_SUMMARY_NAME = "summary.csv"
_SUMMARY_KEY_COLUMNS = ["scene", "status"]

type _Row = dict[str, str]
# Called with a scene, its output, the fingerprint to record and whether it may overwrite.
type SceneMapper = Callable[[Cube, Output, str, bool], None]


class SceneStatus(StrEnum):
    MAPPED = auto()
    SKIPPED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class SceneOutcome:
    """The result of mapping one scene of a batch."""

    scene: str
    path: Path
    status: SceneStatus
    error: Message | None = None

    @property
    def message(self) -> str:
        """The cause of a failure, or an empty string."""
        return str(self.error or "")


@dataclass(frozen=True)
class BatchResult(TabularResult):
    """Each scene's outcome, and the path of the table of all their areas."""

    outcomes: tuple[SceneOutcome, ...]
    summary: Path

    @property
    def failures(self) -> tuple[SceneOutcome, ...]:
        return tuple(outcome for outcome in self.outcomes if outcome.status is SceneStatus.FAILED)

    def to_dataframe(self) -> pd.DataFrame:
        """Return a row for each scene."""
        return build_dataframe(
            {
                "scene": outcome.scene,
                "path": str(outcome.path),
                "status": outcome.status.value,
                "message": outcome.message,
            }
            for outcome in self.outcomes
        )


def compute_run_fingerprint(model: Model, settings: object, options: MapOptions) -> str:
    """Hash everything but the scene that determines a map's files."""
    buffer = io.BytesIO()
    save_model(model, buffer)
    parameters = __version__, settings, options.extrapolate, options.report
    return hashlib.sha256(buffer.getvalue() + repr(parameters).encode()).hexdigest()


def run_batch(
    scenes: SceneList,
    outputs: Sequence[Output],
    run_fingerprint: str,
    map_scene: SceneMapper,
    options: MapOptions,
) -> BatchResult:
    """Call `map_scene` for each scene whose output is missing or out of date."""
    summary_path = outputs[0].path.with_name(_SUMMARY_NAME)
    can_replace_summary = options.overwrite or _is_batch_summary(summary_path)
    summary = Output.create_validated(summary_path, (), scenes.sources, can_replace_summary)

    def process_scene(index: int) -> SceneOutcome:
        name, output = scenes.get_name(index), outputs[index]
        try:
            cube = scenes[index]
            fingerprint = _compute_scene_fingerprint(cube, run_fingerprint, options)
            output.recover_files()
            tags = _read_tags(output.path)
            is_current = bool(fingerprint) and tags.get(FINGERPRINT_TAG) == fingerprint
            if is_current and not options.overwrite and _has_sidecars(output, tags):
                return SceneOutcome(name, output.path, SceneStatus.SKIPPED)
            map_scene(cube, output, fingerprint, options.overwrite or is_current)
        except (HsgeoError, OSError, MemoryError) as error:
            cause = Message.from_text(getattr(error, "message", str(error)))
            log.warning(t"Skipping {name}: {cause}")
            return SceneOutcome(name, output.path, SceneStatus.FAILED, cause)
        return SceneOutcome(name, output.path, SceneStatus.MAPPED)

    outcomes = tuple(map(process_scene, progress.track_items(t"Scenes", range(len(outputs)))))
    with summary.stage_files() as stage:
        _write_summary(stage.path, outcomes, _read_remaining_rows(summary_path, outcomes))
    return BatchResult(outcomes, summary_path)


def _has_sidecars(output: Output, tags: dict[str, str]) -> bool:
    """Return whether each sidecar that the map's `tags` list exists and is not empty."""
    patterns = set(tags.get(SIDECARS_TAG, "").split()) & set(output.sidecars)
    paths = map(output.get_sidecar_path, patterns)
    return bool(patterns) and all(path.is_file() and path.stat().st_size for path in paths)


def _compute_scene_fingerprint(cube: Cube, run_fingerprint: str, options: MapOptions) -> str:
    if not cube.files:  # a DataArray has no modification time
        return ""
    signatures = [get_file_signature(file) for file in (*cube.files, options.dem) if file]
    digest = hashlib.sha256(repr((run_fingerprint, signatures, cube.grid, cube.metadata)).encode())
    for array in (cube.sample_spectra, cube.bands.axis, cube.bands.usable):
        digest.update(array.tobytes())
    return digest.hexdigest()


def _read_tags(path: Path) -> dict[str, str]:
    with suppress(HsgeoError), open_raster(str(path)) as dataset:
        check_not_truncated(dataset)
        return dict(dataset.tags())
    return {}


def _read_rows(path: Path) -> list[_Row]:
    return list(csv.DictReader(io.StringIO(decode_text(path.read_bytes(), path)[0], newline="")))


def _read_remaining_rows(path: Path, outcomes: Sequence[SceneOutcome]) -> list[_Row]:
    """Return the rows of earlier runs' maps that still exist, and that this run did not write."""
    if not _is_batch_summary(path):
        return []
    # A row of a summary without the column "map" is identified by its scene.
    replaced_keys = {
        key
        for outcome in outcomes
        if outcome.status is not SceneStatus.FAILED
        for key in (outcome.path.name, outcome.scene)
    }
    return [
        row
        for row in _read_rows(path)
        if row["status"] != SceneStatus.FAILED
        and (row.get("map") or row["scene"]) not in replaced_keys
        and (path.parent / (row.get("map") or "")).exists()
    ]


def _write_summary(path: Path, outcomes: Sequence[SceneOutcome], earlier_rows: list[_Row]) -> None:
    rows = list(earlier_rows)
    for outcome in outcomes:
        keys = {"scene": outcome.scene, "status": outcome.status.value, "map": outcome.path.name}
        if outcome.status is SceneStatus.FAILED:
            rows.append(keys | {"message": outcome.message})
        else:
            areas_path = Output(outcome.path).get_sidecar_path(AREAS_SIDECAR)
            rows += [keys | row for row in _read_rows(areas_path)]
    last_columns = ["message", "map"]
    columns = dict.fromkeys(key for row in rows for key in row if key not in last_columns)
    header = [*columns, *last_columns]
    write_table(path, header, ([row.get(key) for key in header] for row in rows))


def _is_batch_summary(path: Path) -> bool:
    if not path.is_file():
        return False
    return path.read_text("utf-8-sig", "replace").split(",", 2)[:2] == _SUMMARY_KEY_COLUMNS

"""What the commands that accept either scenes or one table of spectra have in common."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hsgeo.errors import FileFormatError, MissingFileError, OptionError
from hsgeo.io.atomic_output import Output
from hsgeo.io.input_type import detect_input_type
from hsgeo.io.paths import is_url, split_layer
from hsgeo.io.scene_list import derive_output_path
from hsgeo.io.table.writer import write_frame
from hsgeo.options.mapping import MapOptions, RegionOptions, ZoneOptions
from hsgeo.options.samples import JoinOptions, LayerOptions, SpectraOptions
from hsgeo.options.scenes import CorrectionOptions
from hsgeo.options.types import PathLike
from hsgeo.readers.registry import find_reader

if TYPE_CHECKING:
    import pandas as pd


def find_table(source: object, options: MapOptions) -> Any | None:
    """Return the table that `source` names, or None for scenes. Refuse the other's options."""
    sources = list(source) if isinstance(source, list | tuple) else [source]
    # A batch reports a missing scene, and continues.
    if not any(_is_table(entry, may_be_missing=len(sources) > 1) for entry in sources):
        reason = t"It is for a table of spectra, and the input is a scene."
        options.refuse_options((SpectraOptions, JoinOptions, LayerOptions), reason)
        return None
    if len(sources) > 1:
        raise OptionError(t"A table of spectra must be the only input. Process each separately.")
    reason = t"It is for a scene, and the input is a table of spectra."
    scene_options = (
        "scheduler",
        "normalize",
        "cloud_mask",
        RegionOptions,
        ZoneOptions,
        CorrectionOptions,
    )
    options.refuse_options(scene_options, reason)
    return sources[0]


def derive_table_output(source: object, suffix: str) -> Path | None:
    """Return the default path of a table's predictions, or None if `source` names no table."""
    if isinstance(source, str | os.PathLike) and _is_table(source, may_be_missing=True):
        return derive_output_path(split_layer(source)[0], suffix)
    return None


def write_predictions(
    predict_rows: Callable[[], "pd.DataFrame"], path: PathLike | None, options: MapOptions
) -> "pd.DataFrame":
    """Return the result of `predict_rows`. Any `path` is validated first, and then written."""
    if not path:
        return predict_rows()
    if Path(path).suffix.lower() != ".csv":
        raise OptionError(t"{path} will be a CSV table. Set `output` to a .csv file.")
    output = Output.create_validated(path, (), options.list_input_files(), options.overwrite)
    predictions = predict_rows()
    with output.stage_files() as stage:
        write_frame(stage.path, predictions)
    return predictions


def _is_table(source: object, may_be_missing: bool) -> bool:
    if not isinstance(source, str | os.PathLike) or is_url(source):
        return hasattr(source, "columns")
    # A batch reports a corrupt product, and continues.
    ignored_errors = [FileFormatError, MissingFileError] if may_be_missing else [FileFormatError]
    with suppress(*ignored_errors):
        return detect_input_type(source, find_reader).is_table
    return False

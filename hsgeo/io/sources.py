"""Read any source of samples as a table."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from hsgeo.errors import DataError
from hsgeo.io import envi_regions
from hsgeo.io.input_type import InputType, detect_input_type
from hsgeo.io.paths import require_path, split_layer
from hsgeo.io.raster.pixels import check_sample_count
from hsgeo.io.table.join import join_tables
from hsgeo.io.table.orientation import orient_spectra
from hsgeo.io.table.reader import read_table
from hsgeo.io.table.replicates import average_replicates
from hsgeo.io.table.spectrometers import find_instrument_files, read_instruments
from hsgeo.io.vector import features
from hsgeo.messages import format_text
from hsgeo.options.samples import TableOptions
from hsgeo.options.types import TableSource


def get_source_name(source: TableSource) -> str:
    """Return the name of `source` for messages."""
    return format_text(t"The sample table") if isinstance(source, pd.DataFrame) else str(source)


def is_raster(source: TableSource) -> bool:
    """Return whether `source` is a label raster."""
    return not isinstance(source, pd.DataFrame) and detect_input_type(source) is InputType.RASTER


def find_default_target(source: TableSource) -> str | None:
    """Return the column of classes, if the format of `source` defines one."""
    is_regions = not isinstance(source, pd.DataFrame) and envi_regions.is_region_file(
        split_layer(source)[0]
    )
    return envi_regions.CLASS_COLUMN if is_regions else None


def read_frame(
    source: TableSource, options: TableOptions, spectra: bool = False, targets: Collection[str] = ()
) -> pd.DataFrame:
    """Read `source` as a DataFrame or GeoDataFrame, and join `options.join` to it.

    With `spectra`, spectra in columns are transposed, and replicates are averaged if requested.
    They must agree in the columns `targets`.
    """
    name = get_source_name(source)
    has_user_bands = spectra and (options.wavelengths is not None or options.sensor is not None)
    frame = _read_source(source, options, has_user_bands)
    if spectra:
        frame = orient_spectra(frame, name)
    if options.join is not None:
        results = _read_source(options.join, replace(options, layer=None))
        if hasattr(results, "geometry"):
            results = pd.DataFrame(results)
        frame = join_tables(frame, name, results, get_source_name(options.join), options)
    if spectra and options.average:
        frame = average_replicates(frame, name, options, targets)
    return frame


def _read_source(
    source: TableSource, options: TableOptions, has_user_bands: bool = False
) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        frame = source.rename(columns=str)
    else:
        path, layer = split_layer(source)
        options = replace(options, layer=layer or options.layer)
        input_type = detect_input_type(require_path(path))
        if input_type is InputType.SPECTROMETER:
            frame = read_instruments(find_instrument_files(path), path if path.is_dir() else None)
        elif input_type is InputType.TABLE:
            frame = read_table(path, options.encoding, options.layer, has_user_bands=has_user_bands)
        else:
            frame = features.read_vectors(path, options)
    if frame.empty:
        name = get_source_name(source)
        raise DataError(t"{name} contains no samples. Check the file and its layer.")
    check_sample_count(len(frame), get_source_name(source))
    return frame

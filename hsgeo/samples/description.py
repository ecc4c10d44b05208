"""Describe a sample file, with every decision that was taken in reading it."""

from typing import Any

import numpy as np
import pandas as pd

from hsgeo.errors import HsgeoError
from hsgeo.io.numbers import estimate_number
from hsgeo.io.sources import read_frame
from hsgeo.io.table.columns import find_id_column
from hsgeo.io.table.coordinates import find_coordinate_columns
from hsgeo.io.table.decisions import get_decisions
from hsgeo.io.table.labels import normalize_values
from hsgeo.io.table.missing_codes import find_missing_codes
from hsgeo.io.table.reader import list_attribute_columns
from hsgeo.io.table.spectra import find_band_columns
from hsgeo.messages import get_logger
from hsgeo.options.samples import TableOptions
from hsgeo.options.types import PathLike
from hsgeo.runtime.array_types import Array
from hsgeo.samples.extraction import extract_table_spectra

log = get_logger(__name__)

_MAX_LISTED_VALUES = 20


def describe_samples(path: PathLike, options: TableOptions) -> dict[str, Any]:
    """Return the summary of `path` that 'hsgeo info' shows."""
    table = read_frame(path, options, spectra=True)
    band_names = {table.columns[index] for index in find_band_columns(table)}
    attribute_names = set(list_attribute_columns(table)) - band_names
    attributes = {
        name: normalize_values(table.iloc[:, index])
        for index, name in enumerate(table.columns)
        if name in attribute_names
    }
    id_column = find_id_column(table)
    codes = {name: _find_codes(values) for name, values in attributes.items() if name != id_column}
    summary = {
        "samples": len(table),
        "bands": len(band_names),
        "columns": {name: _count_values(values) for name, values in attributes.items()},
        "id_column": id_column,
        "missing_codes": {name: values for name, values in codes.items() if values},
    }
    spectra_summary = _describe_spectra(table, str(path), options) if band_names else {}
    return summary | _describe_geometry(table) | spectra_summary | get_decisions(table)


def _describe_spectra(table: pd.DataFrame, name: str, options: TableOptions) -> dict[str, Any]:
    try:
        extraction = extract_table_spectra(table, name, options)
    except HsgeoError as error:
        # The table is still usable with a scene, and its summary helps to correct it.
        log.warning(error.message)
        return {}
    bands = extraction.bands
    return {
        "band_ranges": str(bands.format_ranges()),
        "bad_bands": bands.number[~bands.usable].tolist(),
        "dropped": dict(extraction.dropped),
    }


def _describe_geometry(table: pd.DataFrame) -> dict[str, Any]:
    if hasattr(table, "geom_type") and hasattr(table, "crs"):
        geometry_types = ", ".join(table.geom_type.dropna().unique())
        return {"geometry": geometry_types, "crs": table.crs and table.crs.to_string()}
    coordinates = find_coordinate_columns(table)
    return {"geometry": coordinates and " and ".join(coordinates[:2]), "crs": None}


def _find_codes(values: Array) -> list[float]:
    return find_missing_codes(np.array([estimate_number(text) for text in set(values) - {None}]))


def _count_values(values: Array) -> dict[str, int] | int:
    """Return the count of each distinct value or, if there are many, the number of them."""
    distinct_values, counts = np.unique(values[pd.notna(values)].astype(str), return_counts=True)
    if len(distinct_values) > _MAX_LISTED_VALUES:
        return len(distinct_values)
    return dict(zip(distinct_values.tolist(), counts.tolist(), strict=True))

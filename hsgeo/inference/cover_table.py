"""Estimate vegetation cover for a table of spectra."""

import numpy as np
import pandas as pd

from hsgeo.core.bands import Bands
from hsgeo.errors import BandError
from hsgeo.inference.cover import BAND_NAMES
from hsgeo.inference.table import FLAG_COLUMN, NO_DATA_FLAG, append_predictions
from hsgeo.io.sources import get_source_name, read_frame
from hsgeo.io.table.spectra import parse_table_spectra
from hsgeo.model.pretrained.fractions import CoverEstimator
from hsgeo.model.pretrained.grades import CoverModel
from hsgeo.model.pretrained.surface import Surface, find_visible_land
from hsgeo.options.samples import TableOptions
from hsgeo.options.types import TableSource
from hsgeo.runtime.array_types import Array

_DECIMALS = 4


def estimate_table_cover(
    source: TableSource, model: CoverModel, extrapolate: bool, options: TableOptions
) -> pd.DataFrame:
    """Return the rows of `source`, with fractions, class and flag instead of the spectra."""
    name = get_source_name(source)
    table = read_frame(source, options, True)
    values, surfaces = _estimate_rows(*parse_table_spectra(table, name, options), name)
    if extrapolate:
        surfaces[surfaces == Surface.UNRECOGNIZED] = Surface.LAND

    green, dry, _, _ = values
    valid_mask = ~np.isnan(green)
    classes = model.build_legend(extrapolate).display_classes
    names_by_code = {map_class.code: map_class.name for map_class in classes}
    codes = model.assign_codes(green + dry, surfaces)
    class_names = np.array([names_by_code[code] for code in codes], object)
    flags = np.select(
        [~valid_mask, find_visible_land(surfaces), surfaces == Surface.UNRECOGNIZED],
        [NO_DATA_FLAG, "", class_names],
        "masked: " + class_names,
    )
    class_names[~valid_mask] = None
    columns = dict(zip(BAND_NAMES, values.round(_DECIMALS), strict=True))
    return append_predictions(table, columns | {"predicted_class": class_names, FLAG_COLUMN: flags})


def _estimate_rows(spectra: Array, bands: Bands, name: str) -> tuple[Array, Array]:
    """Return ``(4, row)`` values and each row's `Surface`. Each row may have gaps of its own."""
    CoverEstimator.from_bands(bands, name)  # refuses a table whose columns are insufficient
    values = np.full((len(BAND_NAMES), len(spectra)), np.nan)
    surfaces = np.zeros(len(spectra), np.uint8)
    gap_masks = ~np.isfinite(spectra)
    gap_patterns = pd.Series([row.tobytes() for row in np.packbits(gap_masks, axis=1)])
    for rows in gap_patterns.groupby(gap_patterns).indices.values():
        try:
            estimator = CoverEstimator.from_bands(bands.mark_unusable(gap_masks[rows[0]]), name)
        except BandError:
            continue
        estimate = estimator(spectra[np.ix_(rows, estimator.band_indices)].T)
        values[:, rows] = np.vstack([estimate.fractions, estimate.uncertainty])
        surfaces[rows] = estimate.surfaces
    return values, surfaces

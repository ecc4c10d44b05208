"""Apply a model to a table of spectra."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hsgeo.core.bands import Bands
from hsgeo.core.bare_soil import MASKED_COVERS
from hsgeo.core.grades import OUT_OF_RANGE_NAME
from hsgeo.core.legend import UNRECOGNIZED_NAME
from hsgeo.inference.regression import PredictionSettings, build_bare_soil_mask
from hsgeo.io.sources import get_source_name, read_frame
from hsgeo.io.table.spectra import find_band_columns, parse_table_spectra
from hsgeo.language import mark_label
from hsgeo.messages import get_logger
from hsgeo.model.content_limits import clip_negative_values, find_out_of_range
from hsgeo.model.suitability import match_table
from hsgeo.model.types import ClassModel, ContentModel, Model
from hsgeo.options.mapping import MapOptions
from hsgeo.options.samples import TableOptions
from hsgeo.options.types import TableSource
from hsgeo.runtime.array_types import Array

log = get_logger(__name__)

FLAG_COLUMN = "flag"
NO_DATA_FLAG = mark_label("no data")


def predict_table(
    source: TableSource,
    model: Model,
    settings: PredictionSettings,
    table_options: TableOptions,
    options: MapOptions,
) -> pd.DataFrame:
    """Return the rows of `source`, with the predictions instead of the spectra."""
    name = get_source_name(source)
    table = read_frame(source, table_options, True)
    if table_options.values is None and model.record.values == "absorbance":
        log.warning(
            t"{name} is read as absorbance, like the model's training data. If it contains "
            t"reflectance, set `values=reflectance`."
        )
        table_options = replace(table_options, values="absorbance")
    spectra, bands = parse_table_spectra(table, name, table_options)
    columns = _predict_spectra(spectra, bands, name, model, settings, options)
    return append_predictions(table, columns)


def append_predictions(table: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """Return `table` with `columns` instead of its spectra, and the count of each flag."""
    band_indices = find_band_columns(table)
    attributes = table.iloc[:, [i for i in range(table.shape[1]) if i not in band_indices]]
    attributes = attributes.rename(columns={column: f"input_{column}" for column in columns})
    predictions = attributes.assign(**columns)
    flag_counts = predictions[FLAG_COLUMN].value_counts().drop("", errors="ignore")
    predictions.attrs["flagged"] = flag_counts.to_dict()
    return predictions


def _predict_spectra(
    spectra: Array,
    bands: Bands,
    source_name: str,
    model: Model,
    settings: PredictionSettings,
    options: MapOptions,
) -> dict[str, Any]:
    """Return result columns for ``(sample, band)``, flagging what a map would exclude."""
    transform = match_table(spectra, bands, source_name, model, options.scale is not None)
    valid_mask = ~np.isnan(spectra[:, transform.band_indices]).any(axis=1)
    model_spectra = transform.transform_table(np.nan_to_num(spectra))
    predictions = np.where(
        valid_mask, model.chain.transform_table(model_spectra, options.workers).T, np.nan
    )
    novelty = model.compute_novelty(np.ascontiguousarray(model_spectra.T))

    flags = np.where((novelty > 1) & (not options.extrapolate), UNRECOGNIZED_NAME, "").astype(
        object
    )
    if soil_mask := build_bare_soil_mask(settings.bare_soil, bands, source_name):
        mask_codes = soil_mask(spectra[:, soil_mask.band_indices].T)
        flags = np.where(mask_codes > 0, np.array(["", *MASKED_COVERS])[mask_codes], flags)
    flags[~valid_mask] = NO_DATA_FLAG

    if isinstance(model, ClassModel):
        class_names = np.array(model.legend.names, object)[predictions.argmax(axis=0)]
        class_names[~valid_mask] = None
        return {
            "predicted_class": class_names,
            "probability": predictions.max(axis=0),
            FLAG_COLUMN: flags,
        }
    assert isinstance(model, ContentModel)
    for target, predicted in zip(model.targets, predictions, strict=True):
        flags[find_out_of_range(target, predicted) & (flags == "")] = OUT_OF_RANGE_NAME
        predicted[:] = clip_negative_values(target, predicted)
    values = np.repeat(predictions[:, None], 3, axis=1)
    model.add_intervals(values, novelty, settings.level)
    headings = [
        f"{target.name}_{suffix}"
        for target in model.targets
        for suffix in ("predicted", "lower", "upper")
    ]
    return dict(zip(headings, values.reshape(-1, len(spectra)), strict=True)) | {FLAG_COLUMN: flags}

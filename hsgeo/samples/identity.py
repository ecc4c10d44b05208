"""Identify and locate samples, and group the rows that validation must keep together."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hsgeo.core.validation_split import DistanceUnit
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.pixels import Pixels
from hsgeo.io.table.columns import find_id_column
from hsgeo.io.table.coordinates import parse_coordinates
from hsgeo.io.table.join import SAMPLE_COLUMN
from hsgeo.io.table.labels import normalize_values
from hsgeo.io.table.reader import find_column, list_attribute_columns, normalize_name
from hsgeo.io.vector import features
from hsgeo.options.training import TrainingOptions
from hsgeo.options.types import Task
from hsgeo.runtime.array_types import Array, Indices
from hsgeo.samples import grouping
from hsgeo.samples.dataset import Locations
from hsgeo.samples.extraction import FEATURE_COLUMN, PART_COLUMN, Extraction
from hsgeo.samples.multi_scene import project_to_first_grid

_METERS_PER_DEGREE = 111_195
_SITE_HEADING = re.compile(r"(site|plot|point|station|quadrat)[ .-]?(id|no\.?|number|name|code)?")
# A column with fewer distinct values, or more repeats of each, contains categories and not ids.
_MIN_ID_COUNT = 5
_MAX_ID_REPEATS = 50


def get_sample_ids(table: pd.DataFrame, targets: Sequence[str]) -> pd.Series:
    """Return the id column of `table` or, without one, each row's number in its file."""
    attributes = [name for name in list_attribute_columns(table) if name not in targets]
    site_columns = [name for name in attributes if _SITE_HEADING.fullmatch(normalize_name(name))]
    candidates = find_id_column(table), *site_columns, SAMPLE_COLUMN, FEATURE_COLUMN
    for column in candidates:
        if column in table and column not in targets and table[column].notna().any():
            return table[column].reset_index(drop=True)
    is_numbered = pd.api.types.is_integer_dtype(table.index)
    return pd.Series(table.index + 1 if is_numbered else table.index.astype(str), name="row")


def locate_samples(
    extraction: Extraction, cubes: Sequence[Cube], crs: str | None
) -> Locations | None:
    """Return the samples' locations, or None if unknown. `crs` is that of a table's x and y."""
    if extraction.pixels is not None:
        grid = cubes[0].grid
        coordinates = np.c_[grid.to_map(*project_to_first_grid(extraction.pixels, cubes))]
        position = compute_pixel_positions(extraction.pixels, cubes)
        unit: DistanceUnit = "m" if grid.pixel_size_m else "pixels"
        return Locations(coordinates, grid.crs.to_wkt() if grid.crs else None, position, unit)
    if (columns := features.find_coordinate_columns(extraction.table)) is None:
        return None
    coordinates = parse_coordinates(extraction.table, columns, extraction.name)
    valid_mask = np.isfinite(coordinates).all(axis=1)
    if not valid_mask.any():
        return None
    # Samples without coordinates may be neighbors, so they share one position.
    position = np.where(valid_mask[:, None], coordinates, coordinates[valid_mask].min(axis=0))
    if not columns.is_geographic:
        return Locations(coordinates, crs, position, "map units")
    position *= np.array([np.cos(np.radians(position[:, 1].mean())), 1]) * _METERS_PER_DEGREE
    return Locations(coordinates, crs or "EPSG:4326", position, "m")


def compute_pixel_positions(pixels: Pixels, cubes: Sequence[Cube]) -> Array:
    """Return ``(pixel, 2)`` positions on the first scene's plane, in meters or else in pixels."""
    row, column = project_to_first_grid(pixels, cubes)
    return (np.c_[column, row] - 0.5) * (cubes[0].grid.pixel_size_m or 1.0)


def compute_feature_ids(table: pd.DataFrame) -> Indices:
    """Return an id for each point or polygon. Each part of a multipolygon is a polygon."""
    columns = [column for column in (FEATURE_COLUMN, PART_COLUMN) if column in table]
    if not columns:
        return np.arange(len(table))
    return table.groupby(columns, sort=False, dropna=False).ngroup().to_numpy()


def compute_group_ids(
    extraction: Extraction,
    ids: pd.Series,
    locations: Locations | None,
    labels: Array,
    task: Task,
    options: TrainingOptions,
) -> Indices:
    """Join the rows that share a polygon, an id, a location, nearly a spectrum, or a `group`."""
    table = extraction.table
    feature_ids = compute_feature_ids(table)
    single_class = np.zeros(len(table), int)
    class_ids = pd.factorize(labels)[0] if task == "classification" else single_class
    groupings = [feature_ids]
    for id_values in (ids, *(table[name] for name in [SAMPLE_COLUMN] if name in table)):
        id_groups = _group_by_id(id_values, table, feature_ids)
        groupings.append(grouping.dissolve_dominant_groups(id_groups, class_ids))
    if locations:
        location_ids = grouping.group_equal_values(locations.coordinates @ [1, 1j])
        groupings.append(grouping.dissolve_dominant_groups(location_ids, single_class))
    if FEATURE_COLUMN not in table:  # separate pixels are separate measurements, however similar
        spectra = extraction.spectra[:, extraction.bands.get_usable_indices()]
        similar_ids = grouping.group_similar_spectra(
            spectra, labels if task == "regression" else None
        )
        groupings.append(grouping.dissolve_dominant_groups(similar_ids, class_ids))
    if options.group:
        column = find_column(table, options.group, extraction.name)
        groupings.append(grouping.group_equal_values(normalize_values(table[column])))
    return grouping.merge_groups(*groupings)


def _group_by_id(ids: pd.Series, table: pd.DataFrame, feature_ids: Indices) -> Indices:
    if ids.is_unique:
        return feature_ids
    values = pd.Series(normalize_values(ids), dtype=object)
    if PART_COLUMN in table:  # the parts of a multipolygon only inherit its id
        values = values.where(table[PART_COLUMN].isin([0, "0"]).to_numpy())
    feature_counts = pd.Series(feature_ids).groupby(values).nunique()
    if len(feature_counts) < _MIN_ID_COUNT or feature_counts.median() > _MAX_ID_REPEATS:
        return feature_ids
    return grouping.group_equal_values(values.to_numpy())

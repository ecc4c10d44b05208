"""Pair spectra with the classes or contents that are the targets of a model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hsgeo.core import sensors
from hsgeo.errors import OptionError, suggest_choices
from hsgeo.io.drop_reasons import DropReason
from hsgeo.io.envi_regions import COLORS_ATTRIBUTE
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.pixels import read_neighborhood
from hsgeo.io.sources import find_default_target, get_source_name, is_raster, read_frame
from hsgeo.io.table.labels import has_measurements, parse_class_labels
from hsgeo.io.table.numbers import parse_measurements
from hsgeo.io.table.reader import find_column, list_attribute_columns
from hsgeo.io.vector.region import Region
from hsgeo.messages import get_logger
from hsgeo.options.training import TrainingOptions
from hsgeo.options.types import TableSource, Task
from hsgeo.runtime.array_types import Array, Indices
from hsgeo.samples import identity
from hsgeo.samples.dataset import Samples
from hsgeo.samples.extraction import FEATURE_COLUMN, RASTER_LABEL_COLUMN, Extraction
from hsgeo.samples.map_extent import sample_map_pixels
from hsgeo.samples.multi_scene import (
    conform_to_common_bands,
    extract_from_scenes,
)

log = get_logger(__name__)


def load_samples(
    source: TableSource,
    cubes: Sequence[Cube],
    targets: Sequence[str],
    options: TrainingOptions,
    with_neighborhood: bool = False,
    region: Region | None = None,
) -> Samples:
    """Load labeled training samples. If `options.task` is unset, infer it from the labels.

    `region` is the part of the scenes that will be mapped.
    """
    name = get_source_name(source)
    if is_raster(source):
        targets = [RASTER_LABEL_COLUMN]
    elif not targets and (default_target := find_default_target(source)):
        targets = [default_target]
    elif not targets:
        hint = suggest_choices("", list_attribute_columns(read_frame(source, options)))
        raise OptionError(t"Set `target` to the target field of {name}. {hint}")
    cubes = conform_to_common_bands(cubes)
    extraction = extract_from_scenes(
        source, cubes, options, (*targets, *filter(None, [options.group]))
    )
    columns = list(dict.fromkeys(find_column(extraction.table, target, name) for target in targets))

    task = options.task or _infer_task(extraction, columns)
    if task == "regression":
        labels = parse_measurements(extraction.table[columns], name)
        measured_mask = np.isfinite(labels).sum(axis=1) > 0
        extraction = extraction.select_samples(measured_mask, DropReason.NO_VALUE)
        labels = labels[measured_mask]
    elif len(columns) > 1:
        raise OptionError(t"A class map has one target field. Set `target` to one column.")
    else:
        extraction = _select_class_samples(extraction, columns[0])
        labels = np.array(extraction.table[columns[0]].tolist())

    neighborhood = None
    if with_neighborhood and extraction.pixels and task == "classification":
        neighborhood = read_neighborhood(
            cubes, extraction.pixels, extraction.bands.get_usable_indices(), options.workers
        )
    ids = identity.get_sample_ids(extraction.table, columns)
    locations = identity.locate_samples(extraction, cubes, options.samples_crs)
    map_position = None
    if cubes and options.matches_distances:
        map_pixels = sample_map_pixels(cubes, region, options.workers)
        map_position = identity.compute_pixel_positions(map_pixels, cubes)
    return Samples(
        name=name,
        spectra=extraction.spectra,
        bands=extraction.bands,
        labels=labels,
        targets=tuple(columns),
        task=task,
        ids=ids,
        feature_ids=identity.compute_feature_ids(extraction.table),
        group_ids=identity.compute_group_ids(extraction, ids, locations, labels, task, options),
        locations=locations,
        map_position=map_position,
        dropped=dict(extraction.dropped),
        class_colors=extraction.table.attrs.get(COLORS_ATTRIBUTE, {}),
        simulated=any(cube.simulated for cube in cubes),
        laboratory=not (
            cubes
            or FEATURE_COLUMN in extraction.table
            or sensors.has_imager_bands(extraction.bands)
        ),
        neighborhood=neighborhood,
        scene_index=_get_scene_index(extraction),
    )


def _get_scene_index(extraction: Extraction) -> Indices | None:
    if (pixels := extraction.pixels) is None:
        return None
    return np.zeros(len(pixels), int) if pixels.scene is None else pixels.scene


def _infer_task(extraction: Extraction, columns: list[str]) -> Task:
    if len(columns) == 1 and not has_measurements(extraction.table[columns[0]]):
        return "classification"
    column_list = ", ".join(columns)
    log.info(t"Treating {column_list} as measurements. For classes, set `task=classification`.")
    return "regression"


def _select_class_samples(extraction: Extraction, column: str) -> Extraction:
    labels = parse_class_labels(extraction.table[column], extraction.name)
    extraction = replace(
        extraction, table=extraction.table.assign(**{column: labels}).astype({column: object})
    )
    extraction = extraction.select_samples(pd.notna(labels), DropReason.NO_LABEL)
    if extraction.pixels is None:
        return extraction
    # A duplicate pixel would leak between folds, and conflicting labels carry no information.
    consistent_mask = (
        extraction.table[column]
        .groupby(_compute_pixel_ids(extraction))
        .transform("nunique")
        .to_numpy()
        == 1
    )
    extraction = extraction.select_samples(consistent_mask, DropReason.CONFLICTING_LABELS)
    duplicate_mask = pd.Series(_compute_pixel_ids(extraction)).duplicated().to_numpy()
    return extraction.select_samples(~duplicate_mask, DropReason.DUPLICATE_PIXEL)


def _compute_pixel_ids(extraction: Extraction) -> Array:
    assert extraction.pixels is not None
    scene = 0 if extraction.pixels.scene is None else extraction.pixels.scene
    return (scene * 2**24 + extraction.pixels.row) * 2**24 + extraction.pixels.column

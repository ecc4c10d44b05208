"""Labeled spectra: the input to training."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from hsgeo.core.bands import Bands
from hsgeo.core.validation_split import DistanceUnit
from hsgeo.io.raster.lattice import LatticeSample
from hsgeo.ops.neighborhood import Neighborhood
from hsgeo.options.types import Task
from hsgeo.runtime.array_types import Array, Indices


@dataclass(frozen=True, eq=False)
class Locations:
    """Where the samples are.

    Attributes
    ----------
    coordinates, crs
        ``(sample, 2)``: x and y, or NaN if they are missing.
    position, unit
        ``(sample, 2)`` on a plane, for measuring distances.
    """

    coordinates: Array
    crs: str | None
    position: Array
    unit: DistanceUnit


@dataclass(frozen=True, eq=False, kw_only=True)
class Samples:
    """Spectra with their labels and coordinates.

    Attributes
    ----------
    name
        The source's name, for messages.
    spectra
        Reflectance as ``(sample, band)``, finite in every usable band.
    labels
        Classes, as all integers or all text; or contents as floats, ``(sample, target)``.
    targets
        The columns that the labels came from.
    ids
        The user's identifier of each sample, under its own heading.
    feature_ids
        Equal for the pixels of one polygon.
    group_ids
        Equal for samples that must stay in one fold: a polygon's pixels, or repeated measurements.
    map_position
        Evenly spaced locations that a map will cover, like `Locations.position`, if known.
    dropped
        The count of excluded samples, by reason.
    class_colors
        The colors that the source gives its classes, by label as text.
    simulated
        Whether the spectra come from hsgeo's simulator.
    laboratory
        Whether they were measured with a spectrometer instead of extracted from an image.
    neighborhood
        The pixels around the samples, in the usable bands, if the recipe requires them.
    scene_index
        The scene that each sample was read from, or None for a table of spectra.
    lattices
        A regular sample of each of those scenes.
    """

    name: str
    spectra: Array
    bands: Bands
    labels: Array
    targets: tuple[str, ...]
    task: Task
    ids: pd.Series
    feature_ids: Indices
    group_ids: Indices
    locations: Locations | None
    map_position: Array | None
    dropped: Mapping[str, int]
    class_colors: Mapping[str, str] = field(default_factory=dict)
    simulated: bool = False
    laboratory: bool = False
    neighborhood: Neighborhood | None = None
    scene_index: Indices | None = None
    lattices: tuple[LatticeSample, ...] = ()

    def __len__(self) -> int:
        return len(self.spectra)

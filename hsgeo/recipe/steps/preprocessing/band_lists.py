"""Unsupervised steps that select, drop or resample bands by rule."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from hsgeo.core import sensors
from hsgeo.core.bands import Bands
from hsgeo.core.sensor_table import SENSORS
from hsgeo.errors import BandError, RecipeError, suggest_choices
from hsgeo.ops import Banded, band_match
from hsgeo.recipe.steps.base import Step, StepResult, StepRole, TrainingData
from hsgeo.runtime.array_types import Indices

PositiveFloat = Annotated[float, Meta(gt=0)]

_MAX_MATCH_DISTANCE_NM = 20.0
_MIN_SPACING_NM = 0.5
_MAX_VAPOR_ROUGHNESS_RATIO = 10
_ROUGHNESS_SAMPLE_COUNT = 256


@dataclass(frozen=True, kw_only=True)
class DropBands(Step):
    """Drop overlapping and water-vapour absorption bands. Of GF-5B's 330 bands, 283 remain.

    A table of spectra retains its water-vapour bands unless they are noisy, as in field spectra.
    """

    automatic: Annotated[
        bool, Meta(description="Apply the sensor's band list. If false, drop only the overlap.")
    ] = True
    numbers: Annotated[
        tuple[int, ...], Meta(description="Additional band numbers to drop, counted from 1.")
    ] = ()
    ranges_nm: Annotated[
        tuple[tuple[float, float], ...],
        Meta(description="Additional wavelength ranges to drop, such as [[350, 400]]."),
    ] = ()

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        bands = data.bands
        if self.ranges_nm:
            _require_wavelengths(bands, "ranges_nm")
        if self.automatic and not (data.is_laboratory and _has_smooth_vapor_bands(data)):
            band_indices = sensors.select_clean_bands(bands)
        else:
            band_indices = sensors.drop_overlapping_bands(bands, bands.get_usable_indices())
        drop_mask = np.isin(bands.number, self.numbers) | sensors.compute_range_mask(
            bands, self.ranges_nm
        )
        band_indices = band_indices[~drop_mask[band_indices]]
        if not len(band_indices):
            band_ranges = bands.format_ranges()
            raise RecipeError(t"The step drops every band ({band_ranges}). Drop fewer bands.")
        return StepResult.from_band_indices(band_indices, bands)


@dataclass(frozen=True, kw_only=True)
class WavelengthRange(Step):
    """Select the bands from `min_nm` to `max_nm`."""

    min_nm: Annotated[float, Meta(ge=0, description="Minimum wavelength.")] = 400.0
    max_nm: Annotated[float, Meta(ge=0, description="Maximum wavelength.")] = 2400.0

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        _require_wavelengths(data.bands, "wavelength_range")
        band_indices = np.flatnonzero(
            sensors.compute_range_mask(data.bands, ((self.min_nm, self.max_nm),))
        )
        if not len(band_indices):
            band_ranges = data.bands.format_ranges()
            raise RecipeError(
                t"No band is in the range {self.min_nm:g} to {self.max_nm:g} nm. "
                t"The available bands are {band_ranges}. Widen the range."
            )
        return StepResult.from_band_indices(band_indices, data.bands)


@dataclass(frozen=True, kw_only=True)
class Resample(Step):
    """Resample with published or Gaussian band responses. Bands outside the data are omitted.

    As the first step of a recipe, it produces a model that applies directly to that sensor's
    scenes. Set exactly one of `sensor`, `spacing_nm` and `wavelengths_nm`.
    """

    sensor: Annotated[
        str, Meta(description=f"Resample to this sensor's usable bands: {', '.join(SENSORS)}.")
    ] = ""
    spacing_nm: Annotated[
        float, Meta(ge=0, description="Spacing and FWHM of evenly spaced bands.")
    ] = 0.0
    wavelengths_nm: Annotated[tuple[PositiveFloat, ...], Meta(description="Band centres.")] = ()
    fwhm_nm: Annotated[
        tuple[PositiveFloat, ...], Meta(description="FWHM of each band centre (optional).")
    ] = ()

    def __post_init__(self) -> None:
        if sum(map(bool, (self.sensor, self.spacing_nm, self.wavelengths_nm))) != 1:
            raise RecipeError(t"Set exactly one of sensor, spacing_nm and wavelengths_nm.")
        if self.sensor and self.sensor not in SENSORS:
            hint = suggest_choices(self.sensor, SENSORS)
            raise RecipeError(t'There is no sensor "{self.sensor}". {hint}')
        fwhm_count, wavelength_count = len(self.fwhm_nm), len(self.wavelengths_nm)
        if fwhm_count not in (0, wavelength_count):
            raise RecipeError(
                t"fwhm_nm has {fwhm_count} values, but wavelengths_nm has {wavelength_count}. "
                t"Set one FWHM for each wavelength."
            )
        if 0 < self.spacing_nm < _MIN_SPACING_NM:
            raise RecipeError(
                t"spacing_nm is {self.spacing_nm:g}, but must be at least {_MIN_SPACING_NM}."
            )

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        source = data.bands
        _require_wavelengths(source, "resample")
        target = self._build_target_bands(source)
        source_indices = sensors.drop_overlapping_bands(source, source.get_usable_indices())
        target = target.select_bands(
            np.flatnonzero(
                band_match.compute_coverage_mask(source.select_bands(source_indices), target)
            )
        )
        if not len(target):
            band_ranges = source.format_ranges()
            raise RecipeError(t"No target band is within the range of the data ({band_ranges}).")
        matrix = band_match.compute_conversion_matrix(source, source_indices, target)
        return StepResult((Banded.from_matrix(matrix),), target)

    def _build_target_bands(self, source: Bands) -> Bands:
        if self.sensor:
            return SENSORS[self.sensor].clean_bands
        if self.wavelengths_nm:
            return Bands.from_wavelengths(self.wavelengths_nm, self.fwhm_nm or None)
        first, last = np.array([source.axis.min(), source.axis.max()]) / self.spacing_nm
        centers_nm = np.arange(np.ceil(first), last + 1e-9) * self.spacing_nm
        return Bands.from_wavelengths(centers_nm, np.full(len(centers_nm), self.spacing_nm))


@dataclass(frozen=True, kw_only=True)
class PickBands(Step):
    """Select a fixed list of bands. Set exactly one of the three settings."""

    role = StepRole.SELECTION

    numbers: Annotated[
        tuple[int, ...], Meta(description="Band numbers in the file, counted from 1.")
    ] = ()
    wavelengths_nm: Annotated[
        tuple[float, ...], Meta(description="Select the nearest band to each, within 20 nm.")
    ] = ()
    count: Annotated[int, Meta(ge=0, description="Number of evenly spaced bands.")] = 0

    def __post_init__(self) -> None:
        if sum(map(bool, (self.numbers, self.wavelengths_nm, self.count))) != 1:
            raise RecipeError(t"Set exactly one of numbers, wavelengths_nm and count.")

    @property
    def is_supervised(self) -> bool:
        return False

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        return StepResult.from_band_indices(
            np.unique(self._find_band_indices(data.bands)), data.bands
        )

    def _find_band_indices(self, bands: Bands) -> Indices:
        if self.count:
            return np.linspace(0, len(bands) - 1, min(self.count, len(bands))).round().astype(int)
        if self.numbers:
            requested = np.array(self.numbers)
            distances = np.abs(requested[:, None] - bands.number)
            tolerance = 0.0
        else:
            _require_wavelengths(bands, "wavelengths_nm")
            requested = np.array(self.wavelengths_nm)
            distances = np.abs(requested[:, None] - bands.axis)
            tolerance = _MAX_MATCH_DISTANCE_NM
        missing = requested[distances.min(axis=1) > tolerance]
        if len(missing):
            missing_bands = ", ".join(f"{value:g}" for value in missing)
            band_ranges = bands.format_ranges()
            raise RecipeError(
                t"These bands are not in the data, or an earlier step dropped them: "
                t"{missing_bands}. The available bands are {band_ranges}."
            )
        return distances.argmin(axis=1)


def _has_smooth_vapor_bands(data: TrainingData) -> bool:
    """Return whether the water-vapor bands are about as smooth as the other bands."""
    vapor_mask = sensors.compute_range_mask(data.bands, sensors.WATER_VAPOR_NM)[1:-1]
    if vapor_mask.all() or not vapor_mask.any():
        return True
    roughness = np.median(np.abs(np.diff(data.spectra[:_ROUGHNESS_SAMPLE_COUNT], 2)), axis=0)
    max_roughness = _MAX_VAPOR_ROUGHNESS_RATIO * np.percentile(roughness[~vapor_mask], 95)
    return bool(np.percentile(roughness[vapor_mask], 75) < max_roughness)


def _require_wavelengths(bands: Bands, recipe_key: str) -> None:
    if bands.wavelength_nm is None:
        raise BandError(t"{recipe_key} requires wavelengths. Set `sensor` or `wavelengths`.")

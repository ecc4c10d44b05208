"""Check that a scene or a table suits a model, and match it to the model's bands."""

import numpy as np

from hsgeo.core import sensors
from hsgeo.core.bands import Bands
from hsgeo.errors import BandError, CalibrationError
from hsgeo.io.raster.cube import Cube
from hsgeo.messages import Text, get_logger
from hsgeo.model.band_fill import BandFill, fit_band_fill, should_fill_bands
from hsgeo.model.types import ClassModel, Model, TrainingOrigin, compute_brightness
from hsgeo.ops.band_match import build_resampled_match, match_bands
from hsgeo.ops.scene_transform import SceneTransform
from hsgeo.runtime.array_types import Array, Indices

log = get_logger(__name__)

# A library model's bands are broad and its spectra smooth, so a gap of twice this is interpolated.
_MAX_BAND_DISTANCE_NM = 50
_MIN_BRIGHTNESS = 0.02
_MAX_BRIGHTNESS = 1.3
# Water vapor absorptions, each between two shoulders. Uncorrected, they are 30 to 70% deep.
_VAPOR_ABSORPTIONS_NM = ((870, 942, 1030), (1070, 1130, 1240))
_MAX_VAPOR_DEPTH = 0.2
# Solar irradiance at 1650 nm is an eighth of that at 550; land reflectance is rarely so low.
_MIN_INFRARED_RATIO = 0.4
# The limits of `BandFill.cost`. For contents, this one raises the error by a quarter.
_MAX_CHANGED_FRACTION = 0.15
_MAX_RELATIVE_ERROR = 0.75
_TRAINING_HINT = t"Alternatively, train a model on this data with 'hsgeo train'."


def match_scene(cube: Cube, model: Model, has_explicit_scale: bool) -> SceneTransform:
    """Match `cube` to `model`. Raise if it lacks the wavelengths or has a different scale."""
    if model.record.origin is TrainingOrigin.LIBRARY:
        return _match_reflectance(cube, model.bands)
    clean_indices = sensors.select_clean_bands(cube.bands)
    return _match_source(
        cube.sample_spectra, cube.bands, clean_indices, cube.name, model, has_explicit_scale
    )


def match_table(
    spectra: Array, bands: Bands, name: str, model: Model, has_explicit_scale: bool
) -> SceneTransform:
    """Match the ``(sample, band)`` `spectra` of the table called `name` to `model`."""
    clean_indices = sensors.drop_overlapping_bands(bands, bands.get_usable_indices())
    return _match_source(
        spectra, bands, clean_indices, name, model, has_explicit_scale, model.record.resampled
    )


def _match_source(
    spectra: Array,
    bands: Bands,
    clean_indices: Indices,
    name: str,
    model: Model,
    has_explicit_scale: bool,
    expects_resampling: bool = False,
) -> SceneTransform:
    if should_fill_bands(model, bands, clean_indices):
        fill = fit_band_fill(model, bands, clean_indices, spectra)
        _check_fill_cost(fill, name, model)
        transform = fill.transform
    else:
        transform = match_bands(bands, clean_indices, name, model.bands, model.source_band_count)
    model.require_similar_scale(spectra[:, transform.band_indices], name, has_explicit_scale)
    if not expects_resampling:
        _warn_if_resampled(transform, name)
    return transform


def _check_fill_cost(fill: BandFill, name: str, model: Model) -> None:
    """State what filling the missing bands costs, and refuse if that is too much."""
    ranges = model.bands.select_bands(np.flatnonzero(fill.filled_mask)).format_ranges()
    filled_count, band_count = int(fill.filled_mask.sum()), len(model.bands)
    problem = t"{name} lacks {filled_count} of the model's {band_count} bands: {ranges}."
    if isinstance(model, ClassModel):
        max_cost = _MAX_CHANGED_FRACTION
        cost = t"Estimating them from the other bands changes {fill.cost:.1%} of the classes."
    else:
        max_cost, error_increase = _MAX_RELATIVE_ERROR, np.hypot(1, fill.cost) - 1
        cost = (
            t"Estimating them from the other bands raises the error by about {error_increase:.0%}, "
            t"which the prediction intervals do not include."
        )
    if fill.test_count:
        method = t"That is measured on {fill.test_count:,} held-out training spectra."
    else:
        method = t"That is a rough figure, since a model of format 1 contains no training spectra."
    if fill.cost > max_cost:
        raise BandError(
            t"{problem} {cost} {method} Train a model on these bands: set `scene`, or `bands_of` "
            t"for a table of spectra."
        )
    log.warning(t"{problem} {cost} {method}")


def _warn_if_resampled(transform: SceneTransform, name: str) -> None:
    if resampled_count := transform.resampled_count:
        log.warning(
            t"{name} does not have {resampled_count} of the model's bands, so they are resampled "
            t"from adjacent bands. The model's validation scores were not measured on resampled "
            t"data."
        )


def require_surface_reflectance(cube: Cube) -> None:
    """Raise unless the values of `cube`, which must have wavelengths, are surface reflectance."""
    clean_indices = sensors.select_clean_bands(cube.bands)
    if evidence := _detect_radiance(cube, clean_indices):
        raise CalibrationError(
            t"{cube.name} appears to contain radiance, counts or uncorrected reflectance. "
            t"{evidence} Use surface reflectance, which 'hsgeo ingest' computes from a Level-1 "
            t"product. {_TRAINING_HINT}"
        )
    scene_brightness = compute_brightness(cube.sample_spectra[:, clean_indices])
    if not _MIN_BRIGHTNESS < scene_brightness < _MAX_BRIGHTNESS:
        raise CalibrationError(
            t"The bright pixels of {cube.name} have values of {scene_brightness:.3g}, which is not "
            t"reflectance. Set `scale` to the correct factor, such as 0.0001. {_TRAINING_HINT}"
        )


def _match_reflectance(cube: Cube, target_bands: Bands) -> SceneTransform:
    """Match the bands of `cube` to `target_bands`. Raise unless it is surface reflectance."""
    if cube.bands.wavelength_nm is None:
        raise BandError(t"{cube.name} has no wavelengths. Set `sensor=gf5b` or `wavelengths`.")
    clean_indices = sensors.select_clean_bands(cube.bands)
    offsets_nm = np.abs(target_bands.axis[:, None] - cube.bands.axis[clean_indices])
    if offsets_nm.min(axis=1, initial=np.inf).max() > _MAX_BAND_DISTANCE_NM:
        ranges = cube.bands.select_bands(clean_indices).format_ranges()
        first_nm, last_nm = target_bands.axis[[0, -1]]
        raise BandError(
            t"{cube.name} covers {ranges}, and this method requires a spectrum of about "
            t"{first_nm:.0f}-{last_nm:.0f} nm. Use a cube with all bands. {_TRAINING_HINT}"
        )
    require_surface_reflectance(cube)
    return build_resampled_match(cube.bands, clean_indices, target_bands)


def _detect_radiance(cube: Cube, clean_indices: Indices) -> Text | None:
    """Return the evidence, if any, that `cube` is not atmospherically corrected."""

    def sample_band(wavelength_nm: float, tolerance_nm: float = 15) -> Array:
        distance_nm = np.abs(cube.bands.axis[clean_indices] - wavelength_nm)
        values = cube.sample_spectra[:, clean_indices[distance_nm.argmin()]]
        return np.full_like(values, np.nan) if distance_nm.min() > tolerance_nm else values

    def compute_percentile(values: Array, percentile: float) -> float:
        values = values[np.isfinite(values)]
        return float(np.percentile(values, percentile)) if len(values) else np.nan

    transmittances = []
    with np.errstate(all="ignore"):
        for left_nm, center_nm, right_nm in _VAPOR_ABSORPTIONS_NM:
            ratios = 2 * sample_band(center_nm) / (sample_band(left_nm) + sample_band(right_nm))
            transmittances.append(compute_percentile(ratios, 75))
        infrared_ratio = compute_percentile(sample_band(1650, 50) / sample_band(550, 50), 98)
    if all(transmittance < 1 - _MAX_VAPOR_DEPTH for transmittance in transmittances):
        return t"It shows the atmospheric absorptions at 940 and 1130 nm."
    if infrared_ratio < _MIN_INFRARED_RATIO:
        return t"It decreases with wavelength as sunlight does, unless it is all snow or water."
    return None

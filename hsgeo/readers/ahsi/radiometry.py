"""Convert counts to radiance, top-of-atmosphere (TOA) reflectance or surface reflectance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hsgeo.core import sensors
from hsgeo.core.bands import Bands
from hsgeo.core.quantity import RADIANCE_UNIT, Quantity
from hsgeo.io.raster import packing
from hsgeo.messages import get_logger
from hsgeo.options.scenes import DEFAULT_AEROSOL, SceneOptions
from hsgeo.readers.ahsi.product import Detector
from hsgeo.readers.correction.acquisition import Acquisition
from hsgeo.readers.correction.atmosphere import Atmosphere, Site, compute_white_radiance
from hsgeo.readers.correction.water_vapor import (
    SWIR_WINDOW_NM,
    VNIR_WINDOW_NM,
    retrieve_water_vapor,
)
from hsgeo.runtime.array_types import Array, Mask

log = get_logger(__name__)

# Below these transmittances the atmosphere dominates a band's signal. Models do not use the two
# deep water absorption bands, so their threshold can be higher.
_MIN_TRANSMITTANCE = 0.005
_MIN_WATER_BAND_TRANSMITTANCE = 0.1

_AEROSOL_SCALE_HEIGHT_M = 2000  # as in 6S
_DEFAULT_WATER_VAPOR_CM = 1.5
_WATER_VAPOR_RELATIVE_TOLERANCE = 0.3
_MEDIAN_REFLECTANCE_RANGE = (0.005, 1.2)
_BLUE_NM = 450

# The keys are stored in the metadata, and the values are shown in messages.
_ORIGIN_LABELS = {"given": t"specified", "assumed": t"assumed", "retrieved": t"retrieved"}


@dataclass(frozen=True, eq=False)
class Radiometry:
    """Each band's value is ``y / (1 + spherical_albedo * y)``, with ``y = count * gain + offset``.

    `metadata` records the quantity and the parameters of its computation.
    """

    gain: Array
    offset: Array
    spherical_albedo: Array
    usable_mask: Mask
    metadata: dict[str, Any]

    def convert_band(self, band_index: int, counts: Array, valid_mask: Mask, out: Array) -> None:
        """Convert `counts` to packed reflectance if `out` has that dtype, else to radiance."""
        gain, offset = self.gain[band_index], self.offset[band_index]
        if out.dtype == packing.DTYPE:
            spherical_albedo = self.spherical_albedo[band_index]
            packing.pack_reflectance(counts, valid_mask, gain, offset, spherical_albedo, out)
        else:
            np.multiply(counts, np.float32(gain), out=out)
            out += np.float32(offset)
            out[~valid_mask] = np.nan


def calibrate_radiance(detectors: Sequence[Detector]) -> Radiometry:
    """Return the conversion to radiance, with the product's gains and offsets."""
    gain = np.concatenate([detector.gain for detector in detectors])
    return Radiometry(
        gain=gain,
        offset=np.concatenate([detector.offset for detector in detectors]),
        spherical_albedo=np.zeros(len(gain)),
        usable_mask=np.concatenate([detector.bands.usable for detector in detectors]),
        metadata={"quantity": Quantity.RADIANCE, "unit": RADIANCE_UNIT},
    )


def calibrate_toa_reflectance(
    detectors: Sequence[Detector], acquisition: Acquisition
) -> Radiometry:
    """Return the conversion to radiance relative to a flat white surface above the atmosphere."""
    for detector in detectors:
        _check_median_reflectance(detector, acquisition)
    radiance = calibrate_radiance(detectors)
    white_radiance = np.concatenate(
        [compute_white_radiance(detector.bands, acquisition) for detector in detectors]
    )
    return replace(
        radiance,
        gain=radiance.gain / white_radiance,
        offset=radiance.offset / white_radiance,
        metadata={
            "quantity": Quantity.TOA_REFLECTANCE,
            "sun_zenith": acquisition.sun_zenith,
            "view_zenith": acquisition.view_zenith,
        },
    )


def calibrate_surface_reflectance(
    detectors: Sequence[Detector], acquisition: Acquisition, site: Site, options: SceneOptions
) -> Radiometry:
    """Return the conversion to surface reflectance, with one atmosphere for the entire scene."""
    toa = calibrate_toa_reflectance(detectors, acquisition)
    aerosol, aerosol_origin = options.aerosol, "given"
    if aerosol is None:
        aerosol, aerosol_origin = _compute_default_aerosol(site), "assumed"
    atmospheres = [Atmosphere(detector.bands, acquisition, site, aerosol) for detector in detectors]
    water_vapor_cm, water_origin = options.water_vapour, "given"
    if water_vapor_cm is None:
        water_vapor_cm, water_origin = _estimate_water_vapor(detectors, atmospheres, acquisition)
    water_label, aerosol_label = _ORIGIN_LABELS[water_origin], _ORIGIN_LABELS[aerosol_origin]
    log.info(
        t"Correcting for {water_vapor_cm:.2f} cm of water vapour ({water_label}) and an aerosol "
        t"optical depth of {aerosol:g} ({aerosol_label})."
    )
    detector_terms = [atmosphere.compute_terms(water_vapor_cm) for atmosphere in atmospheres]
    vnir_toa = _compute_sample_toa_reflectance(detectors[0], acquisition)
    vnir_surface = detector_terms[0].compute_surface_reflectance(vnir_toa)
    _check_blue_reflectance(detectors[0].bands, vnir_surface, aerosol)

    path_reflectance = np.concatenate([terms.path_reflectance[0] for terms in detector_terms])
    transmittance = np.concatenate([terms.transmittance[0] for terms in detector_terms])
    bands = Bands.from_wavelengths(np.concatenate([detector.bands.axis for detector in detectors]))
    min_transmittance = np.full(len(bands), _MIN_WATER_BAND_TRANSMITTANCE)
    min_transmittance[sensors.select_clean_bands(bands)] = _MIN_TRANSMITTANCE
    metadata = toa.metadata | {
        "quantity": Quantity.SURFACE_REFLECTANCE,
        "water_vapour_cm": round(water_vapor_cm, 3),
        "water_vapour_origin": water_origin,
        "aerosol": aerosol,
        "aerosol_origin": aerosol_origin,
    }
    return Radiometry(
        gain=toa.gain / transmittance,
        offset=(toa.offset - path_reflectance) / transmittance,
        spherical_albedo=np.concatenate([terms.spherical_albedo[0] for terms in detector_terms]),
        usable_mask=toa.usable_mask & (transmittance >= min_transmittance),
        metadata=metadata,
    )


def _compute_default_aerosol(site: Site) -> float:
    return round(DEFAULT_AEROSOL * math.exp(-max(site.height_m, 0) / _AEROSOL_SCALE_HEIGHT_M), 2)


def _compute_sample_toa_reflectance(detector: Detector, acquisition: Acquisition) -> Array:
    """Return the TOA reflectance of the detector's sample, as ``(pixel, band)``."""
    radiance = detector.sample_counts.T * detector.gain + detector.offset
    return radiance / compute_white_radiance(detector.bands, acquisition)


def _estimate_water_vapor(
    detectors: Sequence[Detector], atmospheres: Sequence[Atmosphere], acquisition: Acquisition
) -> tuple[float, str]:
    """Return the column in cm and its origin. Prefer the deeper SWIR absorption to the VNIR one."""
    reflectances = [_compute_sample_toa_reflectance(item, acquisition) for item in detectors]

    def retrieve_in_window(window_nm: tuple[float, float]) -> float | None:
        """Use the detector that has the most bands in `window_nm`."""
        band_counts = [
            sensors.compute_range_mask(detector.bands, (window_nm,)).sum() for detector in detectors
        ]
        index = int(np.argmax(band_counts))
        bands = detectors[index].bands
        return retrieve_water_vapor(atmospheres[index], bands, reflectances[index], window_nm)

    vnir_cm = retrieve_in_window(VNIR_WINDOW_NM)
    swir_cm = retrieve_in_window(SWIR_WINDOW_NM)
    if swir_cm is None and vnir_cm is not None:
        return vnir_cm, "retrieved"
    if swir_cm is None:
        name = detectors[-1].name
        log.warning(
            t"{name} contains no land that is bright enough to retrieve water vapour, so "
            t"{_DEFAULT_WATER_VAPOR_CM:.1f} cm is assumed. Set `water_vapour` if it is known."
        )
        return _DEFAULT_WATER_VAPOR_CM, "assumed"
    tolerance_cm = _WATER_VAPOR_RELATIVE_TOLERANCE * max(swir_cm, 0.5)
    if vnir_cm is not None and abs(vnir_cm - swir_cm) > tolerance_cm:
        log.warning(
            t"Water vapour estimates differ: {swir_cm:.2f} cm at 1135 nm and {vnir_cm:.2f} cm at "
            t"940 nm. The first is used. Check the spectra for spikes near both wavelengths, and "
            t"set `water_vapour` if it is known."
        )
    return swir_cm, "retrieved"


def _check_median_reflectance(detector: Detector, acquisition: Acquisition) -> None:
    reflectance = _compute_sample_toa_reflectance(detector, acquisition)
    median = np.median(reflectance[:, detector.bands.usable])
    min_median, max_median = _MEDIAN_REFLECTANCE_RANGE
    if not min_median < median < max_median:
        log.warning(
            t"{detector.name}: the median reflectance of {median:.2g} is implausible for land. "
            t"Check that the RadCal tables belong to this scene."
        )


def _check_blue_reflectance(bands: Bands, surface_reflectance: Array, aerosol: float) -> None:
    usable_indices = np.flatnonzero(bands.usable)
    blue_index = usable_indices[np.abs(bands.axis[usable_indices] - _BLUE_NM).argmin()]
    negative_fraction = np.mean(surface_reflectance[:, blue_index] < -0.005)
    if negative_fraction > 0.05:
        log.warning(
            t"{negative_fraction:.0%} of the scene has negative reflectance in the blue band, so "
            t"the aerosol optical depth of {aerosol:g} is probably too high. Set a lower `aerosol`."
        )

"""Atmospheric scattering and absorption, from lookup tables computed with 6S and libRadtran.

Over a uniform, flat surface of reflectance r, the top-of-atmosphere (TOA) reflectance is

    path_reflectance + transmittance * r / (1 - spherical_albedo * r)

(Vermote et al. 1997). ``tools/make_atmosphere_tables.py`` generates the tables.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import interpn
from scipy.special import erf

from hsgeo.core.bands import Bands
from hsgeo.errors import LimitError
from hsgeo.readers.correction.acquisition import Acquisition
from hsgeo.runtime.array_types import Array, Mask

_PRESSURE_SCALE_HEIGHT_KM = 8.2
# Path radiance does not cross the lowest layers, which contain most of the water vapour.
_PATH_WATER_FRACTION = 0.25
_PATH_HEIGHT_OFFSET_KM = 3
# Light backscattered to the surface crosses half the water column twice, at a diffuse angle.
_BACKSCATTER_AIR_MASS = 1.66
_WARMEST_DAY_OF_YEAR = 200  # in the northern hemisphere


@dataclass(frozen=True, eq=False)
class AtmosphericTerms:
    """The three terms of the equation above, with bands on the last axis."""

    path_reflectance: Array
    transmittance: Array
    spherical_albedo: Array

    def select_bands(self, band_mask: Mask) -> AtmosphericTerms:
        """Return the terms of the bands in `band_mask`."""
        return AtmosphericTerms(*(term[..., band_mask] for term in vars(self).values()))

    def compute_surface_reflectance(self, toa_reflectance: Array) -> Array:
        """Invert the equation for the surface reflectance."""
        apparent = (toa_reflectance - self.path_reflectance) / self.transmittance
        return apparent / (1 + self.spherical_albedo * apparent)


@dataclass(frozen=True)
class Site:
    """The latitude and surface height of a scene."""

    latitude: float
    height_m: float


class Atmosphere:
    """The atmosphere of one scene in one detector's bands, as a function of water vapour."""

    def __init__(self, bands: Bands, acquisition: Acquisition, site: Site, aerosol: float) -> None:
        _check_zenith_angles(acquisition)
        tables = _load_tables()
        self._height_km = site.height_m / 1000
        scattering = _interpolate_table(
            tables["scattering"],
            sun_zenith=acquisition.sun_zenith,
            view_zenith=acquisition.view_zenith,
            azimuth=acquisition.relative_azimuth,
            aerosol=aerosol,
            scattering_height_km=self._height_km,
        )
        self._scattering = AtmosphericTerms(
            *(np.interp(bands.axis, tables["scattering_nm"], term) for term in scattering[0])
        )
        weights = _compute_spectral_responses(bands) * tables["sunlight"]
        winter_weight = _compute_winter_weight(acquisition, site)
        optical_depth = _interpolate_table(tables["gas_depth"], wintriness=winter_weight)[0]
        # One matrix product: `@` would synchronize the BLAS threads for each leading index.
        gas_transmittance = np.tensordot(np.exp(-optical_depth), weights.T / weights.sum(axis=1), 1)
        self._log_gas_transmittance = np.log(gas_transmittance)
        sun_air_mass = _compute_secant(acquisition.sun_zenith)
        self._air_mass = sun_air_mass + _compute_secant(acquisition.view_zenith)

    def compute_terms(self, water_vapor_cm: ArrayLike) -> AtmosphericTerms:
        """Return the terms as ``(amount, band)``, for water vapour columns above the surface."""
        water_cm = np.asarray(water_vapor_cm)
        path_gas = self._compute_gas_transmittance(
            water_cm * _PATH_WATER_FRACTION, self._height_km + _PATH_HEIGHT_OFFSET_KM
        )
        direct_gas = self._compute_gas_transmittance(water_cm, self._height_km)
        backscatter_gas = self._compute_gas_transmittance(
            water_cm * (1 + _BACKSCATTER_AIR_MASS / self._air_mass), self._height_km
        )
        return AtmosphericTerms(
            path_reflectance=self._scattering.path_reflectance * path_gas,
            transmittance=self._scattering.transmittance * direct_gas,
            spherical_albedo=self._scattering.spherical_albedo * backscatter_gas / direct_gas,
        )

    def _compute_gas_transmittance(self, water_cm: Array, height_km: float) -> Array:
        log_transmittance = _interpolate_table(
            self._log_gas_transmittance,
            water_cm=water_cm,
            air_mass=self._air_mass,
            gas_height_km=height_km,
        )
        return np.exp(log_transmittance.clip(max=0))


def compute_white_radiance(bands: Bands, acquisition: Acquisition) -> Array:
    """Return the radiance in W m-2 sr-1 um-1 that corresponds to a TOA reflectance of 1."""
    irradiance_at_1_au = _compute_spectral_responses(bands) @ _load_tables()["sunlight"]
    irradiance = irradiance_at_1_au / acquisition.sun_distance_au**2
    return irradiance / (np.pi * _compute_secant(acquisition.sun_zenith))


def _check_zenith_angles(acquisition: Acquisition) -> None:
    tables = _load_tables()
    for tag, angle, max_angle in (
        ("SolarZenith", acquisition.sun_zenith, tables["sun_zenith"][-1]),
        ("SatelliteZenith", acquisition.view_zenith, tables["view_zenith"][-1]),
    ):
        if not angle <= max_angle:
            raise LimitError(
                t"{acquisition.name}: {tag} of {angle:.1f} degrees exceeds the maximum of "
                t"{max_angle:g} for atmospheric correction. Set `empirical_line` or `to=toa`."
            )


def _compute_winter_weight(acquisition: Acquisition, site: Site) -> float:
    """Return 0 for the mid-latitude summer profile, up to 1 for the winter profile.

    Gas absorption depends on temperature.
    """
    day_of_year = acquisition.time.timetuple().tm_yday
    season = np.cos(2 * np.pi * (day_of_year - _WARMEST_DAY_OF_YEAR) / 365.25)
    extratropical_weight = np.interp(abs(site.latitude), (15, 35), (0, 1))
    return float(extratropical_weight * (1 - season * np.sign(site.latitude)) / 2)


def _compute_secant(degrees: Array | float) -> Array:
    return 1 / np.cos(np.radians(degrees))


def _compute_negative_pressure(height_km: Array) -> Array:
    """Return minus the pressure relative to sea level, which increases with `height_km`."""
    return -np.exp(-height_km / _PRESSURE_SCALE_HEIGHT_KM)


# For each axis, the transform under which the tables are nearly linear between nodes.
_AXIS_TRANSFORMS: dict[str, Callable[..., Array]] = {
    "sun_zenith": _compute_secant,
    "view_zenith": np.positive,
    "azimuth": lambda degrees: -np.cos(np.radians(degrees)),
    "aerosol": np.positive,
    "scattering_height_km": _compute_negative_pressure,
    "wintriness": np.positive,
    "water_cm": np.sqrt,
    "air_mass": np.sqrt,
    "gas_height_km": _compute_negative_pressure,
}


def _interpolate_table(table: Array, **coordinates: Array | float) -> Array:
    """Interpolate over the leading axes of `table`. Heights may require slight extrapolation."""
    nodes = [_AXIS_TRANSFORMS[axis](_load_tables()[axis]) for axis in coordinates]
    transformed = [_AXIS_TRANSFORMS[axis](value) for axis, value in coordinates.items()]
    points = np.stack(np.broadcast_arrays(*transformed), axis=-1).reshape(-1, len(coordinates))
    return interpn(nodes, table, points, bounds_error=False, fill_value=None)


def _compute_spectral_responses(bands: Bands) -> Array:
    """Return the fraction of each band's Gaussian response in each bin of the gas table."""
    assert bands.fwhm_nm is not None
    centers_nm = _load_tables()["gas_nm"]
    edges_nm = np.r_[-np.inf, (centers_nm[:-1] + centers_nm[1:]) / 2, np.inf]
    half_widths = (edges_nm - bands.axis[:, None]) / (bands.fwhm_nm[:, None] / 2)
    return np.diff(erf(half_widths * np.sqrt(np.log(2)))) / 2


@cache
def _load_tables() -> dict[str, Array]:
    with (files(__package__) / "atmosphere.npz").open("rb") as file, np.load(file) as tables:
        return {name: values.astype(float) for name, values in tables.items()}

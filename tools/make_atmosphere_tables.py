"""Compute hsgeo/ingestion/atmosphere.npz, in about twenty minutes on one core.

6S computes scattering without gases, and libRadtran gas absorption without scattering: the 6S gas
model is too coarse for AHSI's narrow bands. The aerosol is an even mix of 6S's continental
and background desert models. The first absorbs three times as much as the second, and dryland
aerosol contains both dust and soot.
"""

import re
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
from radiative_transfer import get_libradtran_data_directory, run_sixs, run_uvspec
from scipy.integrate import cumulative_trapezoid

TABLES_PATH = Path(__file__).parents[1] / "hsgeo/readers/correction/atmosphere.npz"

SCATTERING_AXES = {
    "sun_zenith": [0, 20, 35, 50, 60, 68, 75],
    "view_zenith": [0, 15, 30],
    "azimuth": [0, 90, 180],
    "aerosol": [0, 0.2, 0.5, 1],
    "scattering_height_km": [0, 5],
}
CONTINENTAL, DESERT = 1, 5  # 6S aerosol model codes
SCATTERING_NM = np.r_[350:700:10, 700:2601:50]

GAS_AXES = {
    "wintriness": [0, 1],
    "water_cm": [0, 0.05, 0.2, 0.5, 1, 1.7, 2.7, 4, 6],
    "air_mass": [2, 2.7, 3.7, 5.2],
    "gas_height_km": [0, 2.5, 5],
}


def compute_mixed_scattering(*coordinates: float) -> np.ndarray:
    return np.mean(
        [compute_scattering(model, *coordinates) for model in (CONTINENTAL, DESERT)], axis=0
    )


def compute_scattering(
    model: int,
    sun_zenith: float,
    view_zenith: float,
    azimuth: float,
    aerosol: float,
    height_km: float,
) -> list[np.ndarray]:
    """Return path reflectance, two-way transmittance and spherical albedo as ``(3, band)``."""
    output = run_sixs(
        0,  # the geometry follows
        f"{sun_zenith} 0 {view_zenith} {azimuth if sun_zenith and view_zenith else 0} 7 1",
        0,  # no gases
        *([model, 0, aerosol] if aerosol else [0, -1]),  # optical depth at 550 nm
        -height_km,
        -1000,  # sensor in orbit
        *[-2, "0.35 2.6"],  # print every step of this range
        *[0, 0, 0, 0.3],  # a uniform Lambertian surface
        -1,  # no correction
    )
    rows = [line.strip("* ").split()[:6] for line in re.findall(r"^\*\d\.\d{4} .*", output, re.M)]
    wavelength_um, _, down, up, spherical, path = np.array(rows, float).T
    return [np.interp(SCATTERING_NM, wavelength_um * 1000, t) for t in (path, down * up, spherical)]


def compute_direct_irradiance(*options: str) -> np.ndarray:
    """Return wavelengths, and direct horizontal irradiance in W m-2 um-1 without scattering."""
    return run_uvspec(
        "source solar",
        "mixing_ratio CO2 422",
        "mixing_ratio CH4 1.92",
        "mol_modify O3 310 DU",
        "no_scattering",
        "rte_solver twostr",
        "output_user lambda edir",
        *options,
    )


def compute_gas_depth(
    is_winter: int, water_cm: float, air_mass: float, height_km: float
) -> np.ndarray:
    """Return the optical depth. One slant path represents the downward and upward paths."""
    _, transmittance = compute_direct_irradiance(
        f"atmosphere_file midlatitude_{'winter' if is_winter else 'summer'}",
        f"mol_modify H2O {water_cm * 10} MM",
        f"sza {np.degrees(np.arccos(1 / air_mass))}",
        f"altitude {height_km}",
        "output_quantity reflectivity",
    )
    return -np.log(transmittance.clip(1e-9, 1))


def compute_solar_irradiance(bin_nm: np.ndarray) -> np.ndarray:
    """Return Kurucz's solar irradiance in W m-2 um-1, averaged over the bins of the gas table.

    libRadtran's top-of-atmosphere output is unsuitable: it sums a few wavelengths that were
    selected to represent absorption, and has errors of several percent in absorbing bins.
    """
    fine_nm, fine_irradiance = np.loadtxt(
        get_libradtran_data_directory() / "solar_flux" / "kurudz_0.1nm.dat", unpack=True
    )
    edges = np.interp(np.arange(len(bin_nm) + 1) - 0.5, np.arange(len(bin_nm)), bin_nm)
    integral = cumulative_trapezoid(fine_irradiance, fine_nm, initial=0)
    return np.diff(np.interp(edges, fine_nm, integral)) / np.diff(edges)


def tabulate_function(function: Callable[..., object], axes: dict[str, list[float]]) -> np.ndarray:
    values = np.array([function(*point) for point in product(*axes.values())])
    return values.reshape(*map(len, axes.values()), *values.shape[1:])


if __name__ == "__main__":
    gas_nm, _ = compute_direct_irradiance("atmosphere_file us-standard", "sza 0", "zout toa")
    np.savez_compressed(
        TABLES_PATH,
        **SCATTERING_AXES,
        **GAS_AXES,
        scattering_nm=SCATTERING_NM,
        gas_nm=gas_nm,
        sunlight=compute_solar_irradiance(gas_nm).astype(np.float32),
        gas_depth=tabulate_function(compute_gas_depth, GAS_AXES).astype(np.float16),
        scattering=tabulate_function(compute_mixed_scattering, SCATTERING_AXES).astype(np.float16),
    )

"""Compute tests/ingest/libradtran.json: GF-5B radiances over surfaces of known reflectance.

Each spectrum is one full DISORT run, with gases and scattering together. The profiles and the
aerosol type differ from those of hsgeo's tables. It takes about ten minutes on one core.
"""

import json
from itertools import product
from pathlib import Path

import numpy as np
from radiative_transfer import CACHE_DIRECTORY, get_libradtran_data_directory, run_uvspec

from hsgeo.core.sensors import GF5B

REFERENCE_PATH = Path(__file__).parents[1] / "tests" / "support" / "libradtran.json"

GEOMETRIES = {
    "summer": {
        "date": "2022-07-15",
        "sun_zenith": 27,
        "sun_azimuth": 138,
        "view_zenith": 1,
        "view_azimuth": 100,
        "height_m": 300,
        "aerosol": 0.25,
    },
    "winter": {
        "date": "2022-11-03",
        "sun_zenith": 58,
        "sun_azimuth": 165,
        "view_zenith": 19,
        "view_azimuth": 283,
        "height_m": 1400,
        "aerosol": 0.08,
    },
}
WATER_CM = [0.7, 2.3]

WAVELENGTH_NM = np.arange(350.0, 2571.0)


def compute_sigmoid(center_nm: float, width_nm: float) -> np.ndarray:
    return 1 / (1 + np.exp((center_nm - WAVELENGTH_NM) / width_nm))


def compute_absorption(center_nm: float, width_nm: float, depth: float) -> np.ndarray:
    return 1 - depth * np.exp(-(((WAVELENGTH_NM - center_nm) / width_nm) ** 2))


def simulate_soil(
    blue: float, peak: float, edge_nm: float, clay: float, moisture: float
) -> np.ndarray:
    continuum = blue + (peak - blue) * (
        0.65 * compute_sigmoid(edge_nm, 55) + 0.35 * compute_sigmoid(1000, 260)
    )
    water = (
        compute_absorption(1420, 55, moisture)
        * compute_absorption(1930, 90, 1.8 * moisture)
        * compute_absorption(2600, 330, 0.1 + moisture)
    )
    return continuum * water * compute_absorption(2205, 30, clay)


def simulate_leaf() -> np.ndarray:
    dry = (
        0.035
        + 0.05 * (1 - compute_absorption(552, 38, 1))
        + 0.38 * compute_sigmoid(716, 15) * (1 - 0.62 * compute_sigmoid(1560, 230))
    )
    water = (
        compute_absorption(970, 35, 0.06)
        * compute_absorption(1200, 50, 0.1)
        * compute_absorption(1450, 75, 0.55)
        * compute_absorption(1940, 120, 0.7)
    )
    return dry * water * compute_absorption(2600, 300, 0.6)


SURFACE_SPECTRA = {
    "vegetation": simulate_leaf(),
    "yellow sand": simulate_soil(0.09, 0.52, 565, 0.07, 0.04) * compute_absorption(890, 110, 0.04),
    "salt crust": simulate_soil(0.40, 0.66, 470, 0.02, 0.17)
    * compute_absorption(1750, 35, 0.08)
    * compute_absorption(1200, 45, 0.04),
    # Three greys also determine the radiance over any other surface.
    **{f"grey {level}": np.full(len(WAVELENGTH_NM), level) for level in (0.03, 0.25, 0.7)},
}


def resample_to_bands(wavelength_nm: np.ndarray, values: np.ndarray) -> list[float]:
    response = 0.5 ** (4 * ((wavelength_nm - GF5B.axis[:, None]) / GF5B.fwhm_nm[:, None]) ** 2)
    return [float(f"{value:.5g}") for value in response @ values / response.sum(axis=1)]


def simulate_radiance(season: str, water_cm: float, surface: str) -> np.ndarray:
    """Return wavelengths, and radiance in W m-2 sr-1 um-1."""
    geometry = GEOMETRIES[season]
    albedo_path = CACHE_DIRECTORY / f"{surface.replace(' ', '_')}.albedo"
    CACHE_DIRECTORY.mkdir(exist_ok=True)
    np.savetxt(albedo_path, np.c_[WAVELENGTH_NM, SURFACE_SPECTRA[surface]])
    return run_uvspec(
        f"atmosphere_file midlatitude_{season}",
        f"source solar {get_libradtran_data_directory()}/solar_flux/kurudz_0.1nm.dat",
        f"day_of_year {np.datetime64(geometry['date']).item():%j}",
        "mixing_ratio CO2 417",
        "mixing_ratio CH4 1.9",
        f"mol_modify H2O {water_cm * 10} MM",
        "aerosol_default",
        f"aerosol_modify tau550 set {geometry['aerosol']}",
        f"altitude {geometry['height_m'] / 1000}",
        f"albedo_file {albedo_path}",
        f"sza {geometry['sun_zenith']}",
        f"phi0 {(geometry['sun_azimuth'] + 180) % 360}",  # measured from the south
        f"umu {np.cos(np.radians(geometry['view_zenith']))}",
        f"phi {geometry['view_azimuth']}",
        "rte_solver disort",
        "number_of_streams 8",
        "zout toa",
        "output_user lambda uu",
    )


if __name__ == "__main__":
    cases = {
        f"{season} {water}": GEOMETRIES[season]
        | {"water_cm": water}
        | {
            "radiance": {
                name: resample_to_bands(*simulate_radiance(season, water, name))
                for name in SURFACE_SPECTRA
            }
        }
        for season, water in product(GEOMETRIES, WATER_CM)
    }
    spectra = {
        name: resample_to_bands(WAVELENGTH_NM, values) for name, values in SURFACE_SPECTRA.items()
    }
    text = json.dumps({"reflectance": spectra, "cases": cases}, separators=(",", ":"))
    REFERENCE_PATH.write_text(text.replace("],", "],\n") + "\n")

"""Fit hsgeo/simulation/materials.npz, from which the demo's scene is simulated.

The libraries are those of the PyPI package earthlib 1.1 (MIT; its soils are ICRAF and ISRIC's,
CC BY 4.0), and a CSV table of the USGS Spectral Library v7 (Kokaly et al. 2017, public domain) with
the columns id, cover and one for each wavelength. Each spectrum's material is model-labelled.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from cover_models.libraries import read_earthlib_tables
from sklearn.cluster import KMeans

from hsgeo.simulation.materials import LOG_OFFSET, MATERIALS_PATH, WAVELENGTH_NM, Material

_EARTHLIB_MATERIALS = {
    "npv": "litter", "vegetation": "green", "built": "built", "sand": "sand", "soil": "soil",
}  # fmt: skip
_USGS_MATERIALS = {
    "green": "green", "dry": "litter", "quartz": "sand", "gypsum": "salt", "salt": "salt",
    "playa": "playa",
}  # fmt: skip
_MAX_COMPONENT_COUNTS = {"soil": 16, "built": 16, "green": 5, "litter": 4, "salt": 4, "sand": 3}
_MAX_AXIS_COUNT = 10
# Sieve fractions, dilutions and adjacent pixels of one USGS sample differ by these suffixes.
_USGS_SUFFIX_PATTERN = r"\.\dB.*|\+0.*|\+\d.*|-\d_AVIRIS.*"


def read_libraries(usgs_path: Path) -> tuple[np.ndarray, pd.DataFrame]:
    """Return spectra at `WAVELENGTH_NM`, and each one's material and physical sample."""
    metadata, earthlib_spectra = read_earthlib_tables()
    earthlib_materials = metadata["LEVEL_3"].map(_EARTHLIB_MATERIALS)
    earthlib_materials = earthlib_materials.fillna(metadata["LEVEL_2"].map(_EARTHLIB_MATERIALS))
    # Replicates have the same name before the dot, and a soil profile's horizons one location.
    earthlib_samples = metadata["NAME"].str.replace(r"\.\d+-?$", "", regex=True)
    locations = metadata["LAT"].astype(str) + metadata["LON"].astype(str)
    is_profile = metadata["SOURCE"].str.startswith("icraf") & metadata["LAT"].notna()

    usgs = pd.read_csv(usgs_path)
    usgs_materials = usgs["cover"].str.partition("_")[0].map(_USGS_MATERIALS)
    usgs_samples = usgs["id"].str.replace(_USGS_SUFFIX_PATTERN, "", regex=True)
    labels = pd.DataFrame(
        {
            "material": [*earthlib_materials, *usgs_materials],
            "sample": [*earthlib_samples.mask(is_profile, locations), *usgs_samples],
        }
    )
    rows = (row for table in (earthlib_spectra, usgs.iloc[:, 2:]) for _, row in table.iterrows())
    valid_rows = (row[row > 0].rename(float) for row in rows)
    spectra = np.array([np.interp(WAVELENGTH_NM, row.index, row) for row in valid_rows])
    return spectra[labels["material"].notna()], labels.dropna()


def fit_material(spectra: np.ndarray, samples: pd.Series, max_component_count: int) -> Material:
    """Fit a mixture of Gaussians, in which each physical sample has the same weight."""
    log_spectra = np.log(spectra + LOG_OFFSET)
    weights = 1 / samples.groupby(samples).transform("size").to_numpy()
    clustering = KMeans(min(max_component_count, samples.nunique()), n_init=3, random_state=0)
    components = clustering.fit_predict(log_spectra, sample_weight=weights)
    means = clustering.cluster_centers_
    spreads = np.zeros((len(means), _MAX_AXIS_COUNT, len(WAVELENGTH_NM)), np.float32)
    for index, mean in enumerate(means):
        residuals = log_spectra[components == index] - mean
        _, singular_values, axes = np.linalg.svd(residuals, full_matrices=False)
        axis_count = min(_MAX_AXIS_COUNT, len(residuals) // 2)  # too few to recover the spectra
        scaled_axes = singular_values[:, None] * axes / np.sqrt(len(residuals))
        spreads[index, :axis_count] = scaled_axes[:axis_count]
    return Material(np.sqrt(np.bincount(components, weights)), means.astype(np.float32), spreads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("usgs", type=Path, help="endmembers/usgs_splib07.csv")
    spectra, labels = read_libraries(parser.parse_args().usgs)
    arrays = {}
    for name, rows in labels.groupby("material").indices.items():
        max_component_count = _MAX_COMPONENT_COUNTS.get(name, 1)
        material = fit_material(spectra[rows], labels["sample"].iloc[rows], max_component_count)
        arrays |= {f"{name}/{field}": array for field, array in vars(material).items()}
    np.savez_compressed(MATERIALS_PATH, **arrays)


if __name__ == "__main__":
    main()

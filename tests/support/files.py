"""Write and read the small rasters and tables that tests use."""

import csv
from pathlib import Path

import numpy as np
import rasterio
from rasterio import Affine

UTM_PROFILE = {"crs": "EPSG:32650", "transform": Affine(30, 0, 690_000, 0, -30, 4_780_000)}


def write_raster(path, values, wavelengths=None, **profile):
    """Write a GeoTIFF of ``(y, x)`` or ``(band, y, x)``, by default on a UTM grid."""
    values = values.reshape(-1, *values.shape[-2:])
    band_count, height, width = values.shape
    dimensions = {"count": band_count, "height": height, "width": width, "dtype": values.dtype}
    with rasterio.open(
        path, "w", **{"driver": "GTiff"} | dimensions | UTM_PROFILE | profile
    ) as dataset:
        dataset.write(values)
        for band, wavelength in enumerate(() if wavelengths is None else wavelengths, 1):
            dataset.update_tags(band, wavelength=wavelength)
    return path


def write_envi(path, values, wavelengths, interleave="bsq", **fields):
    """Write ``(band, y, x)`` values and their ENVI header without using GDAL."""
    path = Path(path)
    axis_order = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}[interleave]
    values.transpose(axis_order).tofile(path)
    header = {
        **dict(zip(("bands", "lines", "samples"), values.shape, strict=True)),
        "data type": {"i2": 2, "f4": 4, "u2": 12}[values.dtype.str[1:]],
        "byte order": int(values.dtype.str[0] == ">"),
        "interleave": interleave,
        "map info": "{UTM, 1, 1, 690000, 4780000, 30, 30, 50, North, WGS-84}",
        "wavelength": "{" + ", ".join(map(str, wavelengths)) + "}",
        **{name.replace("_", " "): value for name, value in fields.items()},
    }
    lines = (f"{name} = {value}\n" for name, value in header.items())
    path.with_suffix(".hdr").write_text("ENVI\n" + "".join(lines))
    return path


def read_raster(path, band=1):
    """Return one band, or all bands if `band` is None."""
    with rasterio.open(path) as dataset:
        return dataset.read(band)


def read_rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def make_soil_table(samples=90, seed=0):
    """Simulate spectra whose absorptions at 900 and 2200 nm scale with `iron` and `clay`."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    wavelength_nm = np.arange(400, 2401, 20)
    iron, clay = rng.uniform(1, 9, (2, samples, 1))
    baseline = rng.uniform(0.3, 0.4, (samples, 1)) * np.interp(
        wavelength_nm, [400, 800, 2400], [0.5, 1.1, 1.2]
    )
    absorptions = iron * np.exp(-(((wavelength_nm - 900) / 90) ** 2)) + clay * np.exp(
        -(((wavelength_nm - 2200) / 50) ** 2)
    )
    spectra = baseline - 0.01 * absorptions + rng.normal(0, 0.001, baseline.shape)
    attributes = pd.DataFrame({"id": [f"S{index}" for index in range(samples)]})
    attributes = attributes.assign(iron=iron[:, 0].round(3), clay=clay[:, 0].round(3))
    return pd.concat(
        [attributes, pd.DataFrame(spectra.round(5), columns=wavelength_nm.astype(str))], axis=1
    )

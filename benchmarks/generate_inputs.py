"""Generate one simulated input. Arguments: DIRECTORY NAME. The directory's name is the size."""

import os
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely

from hsgeo.core.bands import Bands
from hsgeo.core.sensors import GF5B, select_clean_bands
from hsgeo.io.raster.geotiff import write_band_metadata
from hsgeo.ops.band_match import compute_resampling_matrix
from hsgeo.simulation import Landscape

directory = Path(sys.argv[1])
name = sys.argv[2]
size = int(directory.name)
landscape = Landscape(size)


def write_converted_scene(name, convert=lambda values: values, bands=GF5B, scale=0.0001, **profile):
    with (
        rasterio.open(directory / "band.tif") as source,
        rasterio.open(
            directory / name, "w", **source.meta | {"count": len(bands)} | profile
        ) as copy,
    ):
        for window in landscape.grid.split_into_windows(256 if "tiled" in profile else 16, size):
            copy.write(convert(source.read(window=window)), window=window)
        if "driver" not in profile:
            write_band_metadata(copy, bands)
            copy.scales = [scale] * len(bands)
            copy.update_tags(**source.tags())


def write_layouts_and_samples():
    directory.mkdir(parents=True, exist_ok=True)
    landscape.write_scene(directory / "band.tif")
    write_converted_scene("pixel.tif", interleave="pixel")
    write_converted_scene("bil.dat", driver="ENVI", interleave="bil")
    with (directory / "bil.hdr").open("a") as header:
        header.write("reflectance scale factor = 10000\nwavelength units = Nanometers\n")
        header.write("wavelength = {" + ",\n".join(map(str, GF5B.wavelength_nm)) + "}\n")
    points = landscape.sample_points(1962)
    code = points["cover"].factorize()[0] + 1
    abundances = landscape.compute_class_fractions(
        *landscape.grid.to_pixel(points.geometry.x, points.geometry.y)
    )
    points = points.assign(code=code, twenty=np.minimum(3 * code + points.index // 7 % 3, 22))
    points = points.assign(salt=abundances @ [0, 1, 2, 30, 70, 20, 3])
    points[:300].to_file(directory / "soil.gpkg")
    points.to_file(directory / "samples.gpkg")


def write_zy1_scene():
    bands = Bands.from_wavelengths(np.r_[np.linspace(396, 1040, 76), np.linspace(1005, 2501, 90)])
    clean_indices = select_clean_bands(GF5B)
    matrix = np.float32(compute_resampling_matrix(GF5B.select_bands(clean_indices), bands))
    write_converted_scene(
        name, lambda values: np.tensordot(matrix, values[clean_indices], 1).astype("i2"), bands
    )


def write_zones():
    """Write 1,000 Voronoi cells that tile the scene, with about 200 vertices each."""
    extent = shapely.box(*landscape.grid.bounds)
    seeds = np.random.default_rng(0).uniform(extent.bounds[:2], extent.bounds[2:], (1000, 2))
    cells = shapely.get_parts(
        shapely.voronoi_polygons(shapely.multipoints(seeds), extend_to=extent)
    )
    shapes = gpd.GeoSeries(cells, crs=landscape.grid.crs).intersection(extent).segmentize(size / 50)
    gpd.GeoDataFrame(geometry=shapes.to_crs(4326)).to_file(directory / name)


def write_scene_strip():
    """Link the scene at ten positions along a strip, with 10% overlap."""
    (directory / name).mkdir()
    header = (directory / "bil.hdr").read_text()
    for index in range(10):
        os.link(directory / "bil.dat", directory / name / f"{index}.dat")
        shifted_header = header.replace("4780000", str(4_780_000 - index * 27 * size))
        (directory / name / f"{index}.hdr").write_text(shifted_header)


tile_options = {"tiled": True, "interleave": "band", "predictor": 2, "num_threads": 2}
writers = {
    "samples.gpkg": write_layouts_and_samples,
    "zstd.tif": lambda: write_converted_scene(name, **tile_options, compress="zstd", zstd_level=1),
    "deflate.tif": lambda: write_converted_scene(
        name, **tile_options | {"interleave": "pixel"}, compress="deflate", zlevel=1
    ),
    "float32.tif": lambda: write_converted_scene(
        name, lambda values: values / np.float32(1e4), scale=1, dtype="float32"
    ),
    "zy1.tif": write_zy1_scene,
    "zones.gpkg": write_zones,
    "ten": write_scene_strip,
}
writers[name]()
os.sync()

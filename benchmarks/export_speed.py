"""Time each export of a simulated, noisy class map that is cut by 20 zones with winding borders.

Usage: python benchmarks/export_speed.py [SIZE] [NOISE]

The peer is GDAL's polygonization of the same map into a GeoPackage, without zones, areas or style.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from harness import HSGEO_COMMAND, measure_command

SUFFIXES = (".gpkg", ".shp", ".xlsx", ".pdf", ".png", ".svg")


def write_inputs(directory, size, noise):
    """Write seven classes in patches. `noise` is the deviation of each pixel's class scores."""
    import geopandas as gpd
    import numpy as np
    import rasterio
    import shapely
    from scipy import ndimage

    from hsgeo.core.legend import DESERTIFICATION_LEGEND
    from hsgeo.io.raster.styles import embed_legend

    rng = np.random.default_rng(0)
    scores = rng.standard_normal((7, size, size), np.float32) * noise
    for layer in scores:
        for cell_size, weight in ((125, 0.9), (10, 0.45)):
            field = rng.standard_normal((size // cell_size + 2,) * 2, np.float32)
            layer += weight * ndimage.zoom(field, cell_size, order=1)[:size, :size]
    transform = rasterio.Affine(30, 0, 690_000, 0, -30, 4_780_000)
    profile = {"dtype": "uint8", "nodata": 255, "crs": "EPSG:32650", "transform": transform}
    with rasterio.open(directory / "map.tif", "w", "GTiff", size, size, 1, **profile) as dataset:
        dataset.write(np.uint8(scores.argmax(axis=0) + 1), 1)
        embed_legend(dataset, DESERTIFICATION_LEGEND)

    outline = shapely.box(0, 0, size, size)
    cells = shapely.voronoi_polygons(shapely.multipoints(rng.uniform(0, size, (20, 2))))
    zones = shapely.segmentize(shapely.intersection(shapely.get_parts(cells), outline), 5)
    zones = shapely.transform(zones, lambda xy: xy + 8 * np.sin(xy[:, ::-1] / 25))
    geometry = gpd.GeoSeries(zones, crs=32650).affine_transform(transform.to_shapely())
    names = [f"乡镇 {number}" for number in range(1, 21)]
    gpd.GeoDataFrame({"name": names}, geometry=geometry).to_file(directory / "zones.gpkg")


def write_peer_polygons(directory):
    import geopandas as gpd
    import rasterio.features
    import shapely.geometry

    with rasterio.open(directory / "map.tif") as dataset:
        patches = rasterio.features.shapes(dataset.read(1), transform=dataset.transform)
        rows = [(shapely.geometry.shape(shape), code) for shape, code in patches]
    polygons = gpd.GeoDataFrame(rows, columns=["geometry", "code"], crs=dataset.crs)
    polygons.to_file(directory / "peer.gpkg")


def run_benchmark(directory, size="2000", noise="0.25"):
    # In a separate process, or its memory would count towards every child's peak.
    subprocess.run([sys.executable, __file__, "inputs", directory, size, noise], check=True)
    peer = measure_command(sys.executable, __file__, "peer", directory)
    zones = "--zones", directory / "zones.gpkg", "--zone-field", "name"
    cases = [("whole.gpkg", ()), *((f"cut{suffix}", zones) for suffix in SUFFIXES)]
    print(f"{'peer':12}{peer.seconds:6.1f} s {peer.peak_memory_mb:5.0f} MB")
    for name, options in cases:
        command = "export", directory / "map.tif", *options, "-o", directory / name
        result = measure_command(*HSGEO_COMMAND, *command)
        ratio = result.seconds / peer.seconds
        print(
            f"{name:12}{result.seconds:6.1f} s {result.peak_memory_mb:5.0f} MB {ratio:5.2f} x peer"
        )

    import pyogrio

    print(f"{pyogrio.read_info(directory / 'whole.gpkg', layer=0)['features']:,} patches")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["inputs", path, size, noise]:
            write_inputs(Path(path), int(size), float(noise))
        case ["peer", path]:
            write_peer_polygons(Path(path))
        case arguments:
            with tempfile.TemporaryDirectory() as path:
                run_benchmark(Path(path), *arguments)

"""Suggest field sample locations: a random sample of a map, stratified by its classes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hsgeo.analysis.areas import AreaTable
from hsgeo.errors import OutputError
from hsgeo.io.raster.class_map import MapFile
from hsgeo.io.vector.features import read_vectors
from hsgeo.options.samples import LayerOptions
from hsgeo.runtime.array_types import Array

# Not a sidecar, which the next run would remove: it may contain a season's field work.
SUGGESTED_SAMPLES = "{stem}.samples.gpkg"
LABEL_COLUMNS = ("label",)
CHANGE_LABEL_COLUMNS = ("label_before", "label_after")
MAPPED_CLASS_COLUMN = "mapped_class"
STRATUM_COLUMN = "stratum"
STRATUM_AREA_COLUMN = "stratum_km2"

_GENERATED_COLUMNS = {
    *("id", MAPPED_CLASS_COLUMN, "lon", "lat"),
    *(STRATUM_COLUMN, STRATUM_AREA_COLUMN, "geometry"),
}


def allocate_points(sizes: Array, count: int) -> Array:
    """Return the point count for each stratum: half allocated equally, and half by `sizes`.

    >>> allocate_points(np.array([9000, 1000, 0]), 100).tolist()
    [70, 30, 0]
    """
    weights = 1 / np.count_nonzero(sizes) + sizes / sizes.sum()
    point_counts = np.zeros(len(sizes), int)
    for _ in range(min(count, int(sizes.sum()))):
        # A variance needs two points, so those come first.
        priority = (
            np.where(point_counts < 2, 1e6 / (point_counts + 1), 1)
            * weights
            / (2 * point_counts + 1)
        )
        point_counts[np.argmax(priority * (point_counts < sizes))] += 1
    return point_counts


def write_suggestions(
    class_map: MapFile,
    areas: AreaTable,
    count: int,
    seed: int,
    path: Path,
    label_columns: Sequence[str] = LABEL_COLUMNS,
) -> None:
    """Write the points in random order, so that any first part of them is a random sample too."""
    import geopandas as gpd

    rng = np.random.default_rng(seed)
    sizes = np.array([int(area.pixels) for area in areas.classes])
    # Each point is an index among the pixels of its class, relative to the current window.
    indices_by_class = [
        rng.choice(size, point_count, replace=False)
        for size, point_count in zip(sizes, allocate_points(sizes, count), strict=True)
    ]
    coordinates, strata = [], []
    for window, codes, valid_mask in class_map.iter_windows():
        for area, indices in zip(areas.classes, indices_by_class, strict=True):
            if not len(indices):
                continue
            pixels = np.flatnonzero(valid_mask & (codes == area.code))
            selected_pixels = pixels[indices[(indices >= 0) & (indices < len(pixels))]]
            row, column = np.divmod(selected_pixels, window.width)
            coordinates.append([row + window.row_off + 0.5, column + window.col_off + 0.5])
            strata += [area] * len(row)
            indices -= len(pixels)
    order = rng.permutation(len(strata))
    strata = [strata[index] for index in order]
    x, y = class_map.grid.to_map(*np.hstack(coordinates)[:, order])
    points = gpd.GeoSeries.from_xy(x, y, crs=class_map.grid.crs)
    geographic_points = points.to_crs(4326) if class_map.grid.is_georeferenced else points
    table = gpd.GeoDataFrame(
        {
            "id": np.arange(len(x)) + 1,
            **dict.fromkeys(label_columns, ""),
            MAPPED_CLASS_COLUMN: [stratum.name for stratum in strata],
            "lon": geographic_points.x.round(6),
            "lat": geographic_points.y.round(6),
            STRATUM_COLUMN: [stratum.code for stratum in strata],
            STRATUM_AREA_COLUMN: np.array([stratum.area_km2 for stratum in strata], float),
            "geometry": points,
        }
    )
    table.to_file(path, layer="samples", VERSION="1.2")  # which QGIS 3.22 opens without a warning


def require_unlabelled(path: Path) -> None:
    """Raise if `path` contains points that have been labeled or edited."""
    if not path.exists():
        return
    table = read_vectors(path, LayerOptions())
    user_columns = table[[column for column in table if column not in _GENERATED_COLUMNS]]
    has_label_columns = tuple(user_columns) in (LABEL_COLUMNS, CHANGE_LABEL_COLUMNS)
    if not has_label_columns or user_columns.fillna("").any(axis=None):
        raise OutputError(
            t"{path} has been labelled or edited, and is never replaced. Move it first."
        )

"""Keep polygons that cross 180 degrees of longitude in one piece."""

import numpy as np

from hsgeo.runtime.array_types import Array

# A polygon with vertices only beyond this longitude, east and west, crosses 180 degrees.
_MIN_LONGITUDE = 135


def unwrap_polygons(shapes: Array, center_longitude: float | None = None) -> Array:
    """Return `shapes` in degrees, with longitudes beyond 180 where a polygon crosses it.

    With `center_longitude`, each polygon is also moved by whole turns to be nearest to it.
    """
    import shapely

    parts, shape_index = shapely.get_parts(shapes, return_index=True)
    xy, part_index = shapely.get_coordinates(parts, return_index=True)
    x = xy[:, 0].copy()

    def compute_part_means(values: Array) -> Array:
        return np.bincount(part_index, values)[part_index] / np.bincount(part_index)[part_index]

    # A box from -180 to 180 has only far vertices too, but it spans the globe.
    is_crossing = (
        (compute_part_means(np.abs(x) < _MIN_LONGITUDE) == 0)
        & (compute_part_means(np.abs(x) != 180) > 0)
        & (compute_part_means(x > 0) > 0)
    )
    x[is_crossing] %= 360
    if center_longitude is not None:
        x -= 360 * np.round((compute_part_means(x) - center_longitude) / 360)
    changed = np.unique(shape_index[part_index[x != xy[:, 0]]])
    if not len(changed):
        return shapes
    shapes = shapely.set_coordinates(shapes.copy(), np.c_[x, xy[:, 1]])
    shapes[changed] = shapely.make_valid(shapes[changed], method="structure")  # joins the halves
    return shapes

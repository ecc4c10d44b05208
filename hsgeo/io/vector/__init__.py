"""Read points and polygons."""

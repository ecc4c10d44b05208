"""Read any raster that GDAL opens, such as a GeoTIFF or an ENVI file."""

from pathlib import Path

from hsgeo.core.grid import Grid
from hsgeo.io.paths import is_url
from hsgeo.io.raster.cube import Cube, open_file
from hsgeo.io.raster.dataset import open_raster, resolve_raster_path
from hsgeo.options.scenes import SceneOptions
from hsgeo.options.types import PathLike


def open_scene(path: PathLike, options: SceneOptions) -> Cube:
    """Open a raster, and orthorectify it if it has RPCs and no map grid."""
    if sidecar := _find_stac_sidecar(path):
        from hsgeo.readers.stac import open_with_sidecar

        cube = open_with_sidecar(Path(path), sidecar, options)
    else:
        cube = open_file(path, options)
    if cube.rpcs:
        from hsgeo.readers.correction.orthorectification import orthorectify_cube

        return orthorectify_cube(cube, options.dem)
    return cube


def requires_orthorectification(path: PathLike) -> bool:
    """Return whether the raster at `path` has RPCs and no map grid."""
    with open_raster(resolve_raster_path(path)) as dataset:
        return dataset.rpcs is not None and not Grid.from_dataset(dataset).is_georeferenced


def _find_stac_sidecar(path: PathLike) -> Path | None:
    if is_url(path):
        return None
    stems = str(path), str(Path(path).parent / Path(path).stem)
    candidates = (Path(stem + suffix) for suffix in (".stac.json", ".json") for stem in stems)
    return next((candidate for candidate in candidates if candidate.is_file()), None)

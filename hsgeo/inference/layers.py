"""A model's predictions for one or more scenes, as layers on the grid of the map."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
from rasterio import windows
from rasterio.windows import Window

from hsgeo.analysis.quicklook import encode_colors, select_rgb_bands
from hsgeo.core.grid import Grid
from hsgeo.errors import NoOverlapError
from hsgeo.inference.mosaic import Mosaic, MosaicSource
from hsgeo.io.raster.cube import Block, Cube
from hsgeo.io.raster.geotiff import write_geotiff
from hsgeo.io.vector.region import Region, RegionMask
from hsgeo.messages import format_text, get_logger
from hsgeo.options.mapping import MapOptions
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array, Indices

log = get_logger(__name__)


class Predictor(Protocol):
    """Converts one scene's pixels to layers, which contain `fill_values` at nodata."""

    @property
    def band_indices(self) -> Indices:
        """The scene's bands that are required."""

    @property
    def fill_values(self) -> Array:
        """One value for each layer."""

    def __call__(self, block: Block, layers: Array) -> None:
        """Set `layers`, ``(layer, pixel)``, where `block` has data."""

    def rank_pixels(self, layers: Array) -> Array:
        """Return each pixel's rank, negative at nodata. Overlaps use the highest rank."""


@dataclass(frozen=True, eq=False)
class PredictionLayers:
    """`read_window` returns ``(layer, y, x)``: `predicted_count` layers, then any of color.

    With a `scheduler`, it can run on that scheduler's workers.
    """

    name: str
    grid: Grid
    windows: list[Window]
    read_window: Callable[[Window], Array]
    predicted_count: int
    simulated: bool
    is_true_color: bool
    scheduler: str | None = None


@dataclass(frozen=True, eq=False)
class _SceneTask:
    """Predicts one window, whose offsets are relative to the bounding window of `region_mask`."""

    cube: Cube
    predictor: Predictor
    region_mask: RegionMask
    color_indices: Indices

    @cached_property
    def fill_values(self) -> Array:
        values = self.predictor.fill_values
        return np.concatenate([values, values[:1].repeat(len(self.color_indices))])

    def __call__(self, window: Window) -> Array:
        bounds = self.region_mask.bounding_window
        window = _shift_window(window, bounds.row_off, bounds.col_off)
        layers = self._create_layers(window).reshape(-1, window.height, window.width)
        inside_mask = self.region_mask.compute_mask(window)
        if not inside_mask.any():
            return layers
        bands = np.r_[self.predictor.band_indices, self.color_indices]
        for block in self.cube.iter_blocks(window, bands):
            slices = _shift_window(block.window, -window.row_off, -window.col_off).toslices()
            layers[:, *slices] = self._predict_block(block)
        if not inside_mask.all():
            layers[:, ~inside_mask] = self.fill_values[:, None]
        return layers

    def _predict_block(self, block: Block) -> Array:
        layers = self._create_layers(block.window)
        color_start = len(self.predictor.fill_values)
        self.predictor(block, layers[:color_start])
        reflectance = block.compute_spectra(self.color_indices)
        layers[color_start:] = encode_colors(reflectance, self.fill_values[0])
        return layers.reshape(-1, block.window.height, block.window.width)

    def _create_layers(self, window: Window) -> Array:
        shape = len(self.fill_values), window.height * window.width
        return np.full(shape, self.fill_values[:, None])


def build_prediction_layers(
    cubes: Iterable[Cube],
    create_predictor: Callable[[Cube], Predictor],
    region: Region,
    temporary_directory: Path | None,
    options: MapOptions,
) -> PredictionLayers:
    """Return the predictions for `cubes` within `region`.

    With a `temporary_directory`, every scene is predicted now, and any window is cheap to read.
    Without one, there must be one scene, and each window is predicted when it is read.
    """
    sources: list[MosaicSource] = []
    scene_layers: list[PredictionLayers] = []
    for cube in cubes:
        region_mask = region.project_to_grid(cube.grid)
        if region_mask is None:
            log.warning(t"{cube.name} is outside the boundary of `clip`.")
            continue
        rgb_indices, is_true_color = select_rgb_bands(cube.bands)
        predictor = create_predictor(cube)
        task = _SceneTask(
            cube=replace(cube, sample_spectra=cube.sample_spectra[:0]),
            predictor=predictor,
            region_mask=region_mask,
            color_indices=rgb_indices if options.report else rgb_indices[:0],
        )
        grid = cube.grid.get_window_grid(region_mask.bounding_window)
        chunks = _clip_chunks(cube, region_mask.bounding_window)
        layers = PredictionLayers(
            name=cube.name,
            grid=grid,
            windows=chunks,
            read_window=task,
            predicted_count=len(predictor.fill_values),
            simulated=cube.simulated,
            is_true_color=is_true_color,
            scheduler=options.scheduler,
        )
        if temporary_directory is None:
            return layers
        path = temporary_directory / f"part-{len(sources)}.tif"
        sources.append(_write_layers(layers, task.fill_values, path, options))
        mosaic = Mosaic(tuple(sources), grid, task.fill_values, predictor.rank_pixels)
        scene_layers.append(replace(layers, windows=[], read_window=mosaic))
    if not scene_layers:
        raise NoOverlapError(
            t"No scene is inside the boundary of `clip`. Check that they cover the same area."
        )
    mosaic = mosaic.align_to_common_grid()
    scene_count = len(scene_layers)
    return PredictionLayers(
        name=scene_layers[0].name if scene_count == 1 else format_text(t"{scene_count} scenes"),
        grid=mosaic.grid,
        windows=mosaic.list_windows(),
        read_window=mosaic,
        predicted_count=scene_layers[0].predicted_count,
        simulated=any(layers.simulated for layers in scene_layers),
        is_true_color=all(layers.is_true_color for layers in scene_layers),
    )


def _clip_chunks(cube: Cube, bounds: Window) -> list[Window]:
    """Return the parts of the cube's chunks within `bounds`, with offsets relative to it."""
    return [
        _shift_window(windows.intersection(chunk, bounds), -bounds.row_off, -bounds.col_off)
        for chunk in cube.list_chunks()
        if windows.intersect(chunk, bounds)
    ]


def _write_layers(
    layers: PredictionLayers, fill_values: Array, path: Path, options: MapOptions
) -> MosaicSource:
    layout = {"count": len(fill_values), "interleave": "band"}
    with write_geotiff(path, layers.grid, fill_values.dtype.name, None, **layout) as dataset:

        def write_window(window: Window, values: Array) -> None:
            dataset.write(values, window=window)

        name = Path(layers.name).name
        title, task = t"Mapping {name}", layers.read_window
        parallel.stream_results(
            title, task, layers.windows, write_window, options.workers, layers.scheduler
        )
    return MosaicSource(layers.name, str(path), layers.grid)


def _shift_window(window: Window, row_offset: int, column_offset: int) -> Window:
    return Window(
        window.col_off + column_offset, window.row_off + row_offset, window.width, window.height
    )

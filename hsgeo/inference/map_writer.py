"""Write any type of map: predict layers, postprocess each window, and accumulate its results."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from rasterio.io import DatasetWriter
from rasterio.windows import Window

from hsgeo.analysis.areas import AreaCounter
from hsgeo.analysis.quicklook import Quicklook
from hsgeo.analysis.results import MappedContent, MapResult
from hsgeo.analysis.zonal_statistics import StatisticsAccumulator
from hsgeo.analysis.zones import project_boundary
from hsgeo.core.grades import OUT_OF_RANGE_NAME
from hsgeo.core.legend import Legend
from hsgeo.inference.layers import PredictionLayers
from hsgeo.inference.map_job import MapJob
from hsgeo.inference.map_type import MapType, MapWindow, RasterLayout
from hsgeo.inference.masked_map import MaskedMapType, add_cloud_mask
from hsgeo.inference.sieved_map import SievedCodes
from hsgeo.io.atomic_output import Output
from hsgeo.io.raster.boundary import embed_boundary
from hsgeo.io.raster.geotiff import write_cog
from hsgeo.io.raster.styles import MIN_AREA_TAG, embed_legend
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array

SIDECARS_TAG = "HSGEO_SIDECARS"


def write_map(
    job: MapJob, map_type: MapType, output: Output, sidecars: Sequence[str], min_area_ha: float
) -> MapResult:
    """Write the rasters of `map_type` at the paths of `output`.

    In a batch, the map records the patterns of its `sidecars`, which a resumed run checks. In a
    class map, patches smaller than `min_area_ha` are merged into their neighbors.
    """
    map_type = add_cloud_mask(map_type, job.options)
    layers = job.predict_layers(map_type, output.path.parent, is_reread=min_area_ha > 0)
    boundary = project_boundary(job.region.clip, layers.grid) if job.region.clip else None
    accumulator = _MapAccumulator(job, map_type, layers, boundary)
    workers = job.options.workers
    task = _WindowTask(layers, map_type)
    if min_area_ha:
        sieved_codes = SievedCodes.from_layers(
            layers, map_type, task.compute_codes, min_area_ha, output.path.parent, workers
        )
        task = replace(task, sieved_codes=sieved_codes)
    with ExitStack() as stack:
        datasets = []
        for layout in map_type.rasters:
            path = output.get_sidecar_path(layout.pattern)
            band_count = len(layout.descriptions)
            writer = write_cog(path, layers.grid, layout.dtype, layout.nodata, workers, band_count)
            datasets.append(stack.enter_context(writer))
            _describe_bands(datasets[-1], layout)
            # A content map's raster of grades is also a map in its own right.
            if layout.legend or len(datasets) == 1:
                job.write_provenance(datasets[-1], layers, map_type.model)
                if boundary:
                    embed_boundary(datasets[-1], boundary)
        if job.fingerprint:
            datasets[0].update_tags(**{SIDECARS_TAG: " ".join(sidecars)})
        if min_area_ha:
            datasets[0].update_tags(**{MIN_AREA_TAG: f"{min_area_ha:g}"})

        def write_window(window: Window, result: _WindowResult) -> None:
            for dataset, values in zip(datasets, result.values.rasters, strict=True):
                dataset.write(values, window=window)
            accumulator.add_window(window, result)

        parallel.stream_results(
            t"Mapping", task, layers.windows, write_window, workers, layers.scheduler
        )
        result = accumulator.build_result()
        for dataset, layout in zip(datasets, map_type.rasters, strict=True):
            if layout.legend:
                embed_legend(dataset, result.legends[0])
    return result


def _describe_bands(dataset: DatasetWriter, layout: RasterLayout) -> None:
    dataset.descriptions = layout.descriptions
    if layout.units:
        dataset.units = layout.units
    if layout.legend:  # TIFF needs a color table before any pixel, though it is replaced later
        embed_legend(dataset, layout.legend)


@dataclass(frozen=True, eq=False)
class _WindowResult:
    values: MapWindow
    colors: Array


@dataclass(frozen=True, eq=False)
class _WindowTask:
    """Reads one window of the layers with its halo, and postprocesses it. Runs on a worker."""

    layers: PredictionLayers
    map_type: MapType
    sieved_codes: SievedCodes | None = None

    def compute_codes(self, window: Window) -> Array:
        return self(window).values.codes

    def __call__(self, window: Window) -> _WindowResult:
        padded_window, inner = self.layers.grid.pad_window(window, self.map_type.halo)
        layers = self.layers.read_window(padded_window)
        color_start = self.layers.predicted_count
        values = self.map_type.postprocess_layers(layers[:color_start])
        if self.sieved_codes:
            values = self.sieved_codes.replace_codes(values, layers[:color_start], padded_window)
        rasters = [raster[:, *inner] for raster in values.rasters]
        return _WindowResult(
            MapWindow(rasters, values.codes[:, *inner]), layers[color_start:, *inner]
        )


class _MapAccumulator:
    """Accumulates a map's areas, statistics and quicklook, one window at a time."""

    def __init__(
        self, job: MapJob, map_type: MapType, layers: PredictionLayers, boundary: Any
    ) -> None:
        self._layers = layers
        self._legends = map_type.legends
        self._mask_classes = (
            list(map_type.mask_classes.values()) if isinstance(map_type, MaskedMapType) else []
        )
        self._normalizations = job.normalizations
        self._quantities = map_type.quantities
        self._overlay = job.zones.to_overlay(layers.grid, boundary) if job.zones else None
        self._zone_names: Sequence[str] = self._overlay.names if self._overlay else ()
        self._quicklook = Quicklook(layers.grid, self._legends)
        self._counters = [
            AreaCounter(layers.grid, layers.name, self._overlay) for _ in self._legends
        ]
        self._statistics = [
            StatisticsAccumulator(quantity.typical_value, len(self._zone_names))
            for quantity in self._quantities
        ]

    def add_window(self, window: Window, result: _WindowResult) -> None:
        values = result.values
        coverage = self._overlay.compute_coverage(window) if self._overlay else None
        self._quicklook.add_window(window, values.codes, result.colors)
        for counter, legend, codes in zip(self._counters, self._legends, values.codes, strict=True):
            counter.add_window(window, codes, codes != legend.nodata, coverage)
        for accumulator, quantity in zip(self._statistics, self._quantities, strict=True):
            accumulator.add_window(values.rasters[0][quantity.band_index], coverage)

    def build_result(self) -> MapResult:
        legends = tuple(map(self._drop_absent_classes, self._legends, self._counters, strict=True))
        tables = tuple(
            counter.build_table(legend.display_classes, legend.nodata)
            for counter, legend in zip(self._counters, legends, strict=True)
        )
        contents = []
        for accumulator, quantity in zip(self._statistics, self._quantities, strict=True):
            *zone_statistics, statistics = accumulator.compute_statistics()
            zones = dict(zip(self._zone_names, zone_statistics, strict=True))
            areas = tables[quantity.legend_index]
            contents.append(MappedContent(quantity.name, quantity.unit, statistics, areas, zones))
        return MapResult(
            name=self._layers.name,
            simulated=self._layers.simulated,
            is_true_color=self._layers.is_true_color,
            quicklook=self._quicklook,
            legends=legends,
            areas=tables,
            contents=tuple(contents),
            normalizations=self._normalizations,
        )

    def _drop_absent_classes(self, legend: Legend, counter: AreaCounter) -> Legend:
        """Keep the mask's classes and that of out-of-range predictions only if they occur."""
        classes = tuple(
            map_class
            for map_class in legend.classes
            if map_class.code in counter.codes
            or not (map_class.name == OUT_OF_RANGE_NAME or map_class in self._mask_classes)
        )
        return replace(legend, classes=classes)

"""Write one map, one mosaic, or a directory with a map of each scene."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hsgeo.analysis.zones import Zones
from hsgeo.errors import NoOverlapError, OptionError
from hsgeo.inference.batch import BatchResult, compute_run_fingerprint, run_batch
from hsgeo.inference.map_job import MapJob
from hsgeo.inference.scene_normalizer import normalize_scenes
from hsgeo.io.atomic_output import Output, is_directory_path, require_geotiff_suffix
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.lattice import compute_scene_digest
from hsgeo.io.scene_list import SceneList, derive_output_path
from hsgeo.io.vector.region import Region
from hsgeo.language import translate_label
from hsgeo.messages import get_logger
from hsgeo.model.types import Model
from hsgeo.options.mapping import MapOptions
from hsgeo.options.types import PathLike

log = get_logger(__name__)


@dataclass(frozen=True)
class MapProduct[Result: Any]:
    """`write_files` fills a staged output. `settings` are any others that change those files."""

    model: Model
    settings: object
    write_files: Callable[[MapJob, Output], Result]


class OutputPlan:
    """The paths of a run's maps, which are validated on construction, before any long work."""

    def __init__(
        self,
        scenes: SceneList,
        output: PathLike | None,
        default_suffix: str,
        sidecars: tuple[str, ...],
        options: MapOptions,
    ) -> None:
        self._scenes = scenes
        self._default_suffix = default_suffix
        self._sidecars = sidecars
        self._input_files = list(options.list_input_files())
        self._options = MapOptions.from_options(options)
        self._zones = Zones.from_options(options)
        self.region = Region.from_options(options)
        self.reference = scenes.open_reference(options.reference_source)
        if self.reference:
            self._input_files += self.reference.files
        self.directory = Path(output) if output and is_directory_path(output) else None
        if self.directory:
            return
        if not output and len(scenes) > 1:
            raise OptionError(
                t"Several scenes require `output`: a .tif for one mosaic, or a directory such as "
                t"maps/ for a map of each."
            )
        scenes.require_paths()
        path = require_geotiff_suffix(
            output or derive_output_path(scenes.sources[0], default_suffix)
        )
        self.output = Output.create_validated(path, sidecars, self._input_files, options.overwrite)

    def write_maps[Result: Any](self, product: MapProduct[Result]) -> Result | BatchResult:
        """Write the map or mosaic, or the batch."""
        _warn_of_model_limitations(product.model)
        if self.directory is None:
            job = self._create_job(self._iterate_cubes(), product.model, len(self._scenes) > 1)
            return _write_product(product, job, self.output)

        def map_scene(cube: Cube, output: Output, fingerprint: str, overwrite: bool) -> None:
            input_files = [*self._input_files, *cube.files]
            output = Output.create_validated(output.path, self._sidecars, input_files, overwrite)
            scene_job = self._create_job([cube], product.model, False, fingerprint)
            _write_product(product, scene_job, output)

        settings = [product.settings, self.region.signature, self._zones and self._zones.signature]
        reference = self.reference and (compute_scene_digest(self.reference), self.reference.grid)
        settings += [self._options.is_normalizing, reference, self._options.cloud_mask]
        run_fingerprint = compute_run_fingerprint(product.model, settings, self._options)
        names = self._scenes.build_output_names(self._default_suffix)
        outputs = [Output(self.directory / name, self._sidecars) for name in names]
        return run_batch(self._scenes, outputs, run_fingerprint, map_scene, self._options)

    def _create_job(
        self, cubes: Iterable[Cube], model: Model, is_mosaic: bool, fingerprint: str = ""
    ) -> MapJob:
        scenes = normalize_scenes(cubes, self.reference, model, self._options)
        return MapJob(
            cubes=scenes.cubes,
            is_mosaic=is_mosaic,
            region=self.region,
            zones=self._zones,
            options=self._options,
            normalizations=scenes.normalizations,
            fingerprint=fingerprint,
        )

    def _iterate_cubes(self) -> Iterator[Cube]:
        disjoint_count = 0
        for cube in self._scenes:
            self.output.check_not_input(cube.files)
            disjoint_count += self.region.is_mask_disjoint(cube.grid)
            if disjoint_count == len(self._scenes):
                raise NoOverlapError(
                    t"`mask` is outside the area of the map, so it would exclude nothing. Check "
                    t"its coordinate system, or omit it."
                )
            yield cube


def _write_product[Result: Any](product: MapProduct[Result], job: MapJob, output: Output) -> Result:
    with output.stage_files() as stage:
        result = product.write_files(job, stage)
    files = output.list_existing_files()
    return replace(result, path=output.path, files=files, normalizations=job.normalizations)


def _warn_of_model_limitations(model: Model) -> None:
    if model.record.caveat:
        log.warning(translate_label(model.record.caveat))
    if model.record.laboratory:
        log.warning(
            t"The model was trained on laboratory or field spectra. Its scores and intervals do "
            t"not apply to imagery, which is affected by moisture, roughness, mixed pixels and the "
            t"atmosphere. Validate the map with samples from inside the scene."
        )

"""The inputs of a map, other than its model."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rasterio.io import DatasetWriter

from hsgeo.analysis.zones import Zones
from hsgeo.inference.layers import PredictionLayers, Predictor, build_prediction_layers
from hsgeo.inference.map_type import MapType
from hsgeo.inference.scene_preparation import prepare_scene
from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.dataset import SIMULATED_TAG
from hsgeo.io.raster.normalization import Normalization
from hsgeo.io.raster.styles import CAVEAT_TAG
from hsgeo.io.vector.region import Region
from hsgeo.model.types import Model
from hsgeo.options.mapping import MapOptions
from hsgeo.version import __version__

FINGERPRINT_TAG = "HSGEO_FINGERPRINT"


@dataclass(frozen=True, eq=False)
class MapJob:
    """The `cubes` are already normalized. The `fingerprint` identifies the map to a later run."""

    cubes: Iterable[Cube]
    is_mosaic: bool
    region: Region
    zones: Zones | None
    options: MapOptions
    normalizations: tuple[Normalization, ...]
    fingerprint: str = ""

    def predict_layers(
        self, map_type: MapType, temporary_directory: Path, is_reread: bool = False
    ) -> PredictionLayers:
        """Return the predictions, stored first if `is_reread` or windows or scenes may overlap."""

        def create_predictor(cube: Cube) -> Predictor:
            build_transform = partial(prepare_scene, cube, map_type.model, self.options)
            return map_type.create_predictor(cube, build_transform)

        directory = temporary_directory if is_reread or self.is_mosaic or map_type.halo else None
        return build_prediction_layers(
            self.cubes, create_predictor, self.region, directory, self.options
        )

    def write_provenance(
        self, dataset: DatasetWriter, layers: PredictionLayers, model: Model
    ) -> None:
        """Tag `dataset` with the software version, any caveats and the fingerprint."""
        simulated = layers.simulated or model.record.simulated
        tags = {
            "TIFFTAG_SOFTWARE": f"hsgeo {__version__}",
            SIMULATED_TAG: "made from simulated data" if simulated else "",
            CAVEAT_TAG: model.record.caveat,
            FINGERPRINT_TAG: self.fingerprint,
        }
        dataset.update_tags(**{key: value for key, value in tags.items() if value})

"""Desertification maps, soil-content maps and area statistics from hyperspectral imagery.

Each function corresponds to the command of the same name. Names are imported on first use, so
that ``import hsgeo`` loads no numerical library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hsgeo.errors import HsgeoError
from hsgeo.version import __version__

if TYPE_CHECKING:
    from hsgeo.api.areas import areas
    from hsgeo.api.change import change
    from hsgeo.api.classify import classify
    from hsgeo.api.compare import compare
    from hsgeo.api.cover import cover
    from hsgeo.api.demo import demo
    from hsgeo.api.denoise import denoise
    from hsgeo.api.estimators import SpectralClassifier, SpectralRegressor
    from hsgeo.api.export import export
    from hsgeo.api.extract import extract
    from hsgeo.api.info import info
    from hsgeo.api.ingest import ingest
    from hsgeo.api.open_cube import open_cube
    from hsgeo.api.predict import predict
    from hsgeo.api.recipes import recipes
    from hsgeo.api.train import train
    from hsgeo.model.serialization import load_model
    from hsgeo.model.types import ClassModel, ContentModel, Model
    from hsgeo.options import Options

__all__ = [
    "ClassModel",
    "ContentModel",
    "HsgeoError",
    "Model",
    "Options",
    "SpectralClassifier",
    "SpectralRegressor",
    "__version__",
    "areas",
    "change",
    "classify",
    "compare",
    "cover",
    "demo",
    "denoise",
    "export",
    "extract",
    "info",
    "ingest",
    "load_model",
    "open_cube",
    "predict",
    "recipes",
    "train",
]

# Any other public name is defined in the module of `hsgeo.api` that has that name.
_MODULE_BY_NAME = {
    "ClassModel": "model.types",
    "ContentModel": "model.types",
    "Model": "model.types",
    "Options": "options",
    "SpectralClassifier": "api.estimators",
    "SpectralRegressor": "api.estimators",
    "load_model": "model.serialization",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'hsgeo' has no attribute {name!r}")
    module_name = _MODULE_BY_NAME.get(name, f"api.{name}")
    return getattr(import_module(f"hsgeo.{module_name}"), name)


def __dir__() -> list[str]:
    return __all__

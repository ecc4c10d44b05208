"""The bundled hsgeo source, and the metadata that the build extracted from it."""

import json
from pathlib import Path

SOURCE_DIRECTORY = Path(__file__).parent / "source"

_BUILD_INFO = json.loads((Path(__file__).parent / "build_info.json").read_text(encoding="utf-8"))

VERSION = _BUILD_INFO["version"]
PYTHON_VERSION = _BUILD_INFO["python_version"]
# The requirements to build and run hsgeo, and those of its "deep" extra.
REQUIREMENTS = _BUILD_INFO["requirements"]
TORCH_REQUIREMENTS = _BUILD_INFO["torch_requirements"]
# The names of an output's staging directory, and of the file in it that marks a commit.
STAGING_PATTERN = _BUILD_INFO["staging_pattern"]
JOURNAL_NAME = _BUILD_INFO["journal_name"]
DEFAULT_RECIPE = _BUILD_INFO["default_recipe"]
# Recipe descriptions, by recipe name.
TRAINING_RECIPES = _BUILD_INFO["training_recipes"]
CLASS_RECIPES = _BUILD_INFO["class_recipes"]
DENOISING_RECIPES = _BUILD_INFO["denoising_recipes"]

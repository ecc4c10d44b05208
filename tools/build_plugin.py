"""Build the QGIS plugin's ZIP, with hsgeo's source inside for "Set up hsgeo" to install."""

import argparse
import configparser
import io
import json
import re
import sys
import tomllib
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import hsgeo
from hsgeo.api.signatures import COMMANDS
from hsgeo.api.signatures.shared import DEFAULT_RECIPE
from hsgeo.cli.options import format_flag
from hsgeo.io.atomic_output import JOURNAL_NAME, STAGING_PATTERN
from hsgeo.options.declaration import OptionGroup
from hsgeo.recipe import Recipe, list_builtin_recipes, load_recipe

ROOT = Path(__file__).parent.parent
# Not "hsgeo", which would shadow an hsgeo package installed in QGIS's Python.
PLUGIN_NAME = "hsgeo_qgis"


def build_plugin(output_directory: Path, repository: str, email: str) -> Path:
    """Write the ZIP to `output_directory`. The build is byte-for-byte reproducible."""
    contents = {name: file.read_bytes() for name, file in _list_files()}
    contents["metadata.txt"] = _render_metadata(repository, email).encode()
    contents["build_info.json"] = json.dumps(_collect_build_info(), indent=2).encode()
    signatures = {name: _describe_signature(group) for name, group in COMMANDS.items()}
    contents["signatures.json"] = json.dumps(signatures, indent=2).encode()
    output_directory.mkdir(parents=True, exist_ok=True)
    path = output_directory / f"{PLUGIN_NAME}.{hsgeo.__version__}.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in sorted(contents.items()):
            entry = zipfile.ZipInfo(f"{PLUGIN_NAME}/{name}")
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path


def read_project_requirements() -> dict[str, Any]:
    """Return the Python version and the requirements that set-up installs."""
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    project = pyproject["project"]
    return {
        "python_version": re.search(r"\d+\.\d+", project["requires-python"])[0],
        "requirements": [*pyproject["build-system"]["requires"], *project["dependencies"]],
        "torch_requirements": project["optional-dependencies"]["deep"],
    }


def _list_files() -> Iterator[tuple[str, Path]]:
    """Yield the archive name and source path of each file to bundle."""
    yield "LICENSE", ROOT / "LICENSE"
    for name in (".bandit", ".flake8"):  # the plugin repository's scanners read these
        yield name, ROOT / "qgis_plugin" / name
    for name in ("LICENSE", "README.md", "pyproject.toml"):
        yield f"source/{name}", ROOT / name
    for prefix, directory in (("", ROOT / "qgis_plugin"), ("source/hsgeo/", ROOT / "hsgeo")):
        for file in filter(Path.is_file, directory.rglob("*")):
            name = file.relative_to(directory)
            if not any(part.startswith((".", "__pycache__")) for part in name.parts):
                yield prefix + name.as_posix(), file


def _render_metadata(repository: str, email: str) -> str:
    metadata = configparser.ConfigParser(interpolation=None)
    metadata.optionxform = str  # QGIS's keys have capitals
    metadata.read(ROOT / "qgis_plugin" / "metadata.txt", encoding="utf-8")
    tracker = repository and f"{repository.rstrip('/')}/issues"
    metadata["general"].update(
        version=hsgeo.__version__,
        email=email,
        homepage=repository,
        repository=repository,
        tracker=tracker,
    )
    text = io.StringIO()
    metadata.write(text, space_around_delimiters=False)
    return text.getvalue()


def _collect_build_info() -> dict[str, Any]:
    """Read the dialogs' recipes from hsgeo, so that they stay in sync."""
    recipes = [load_recipe(name) for name in list_builtin_recipes()]
    trainable = [recipe for recipe in recipes if recipe.has_model]
    return {
        "version": hsgeo.__version__,
        **read_project_requirements(),
        "staging_pattern": STAGING_PATTERN,
        "journal_name": JOURNAL_NAME,
        "default_recipe": DEFAULT_RECIPE,
        "training_recipes": _get_descriptions(trainable),
        "class_recipes": _get_descriptions(
            recipe for recipe in trainable if "classification" in recipe.tasks
        ),
        "denoising_recipes": _get_descriptions(
            recipe
            for recipe in recipes
            if next(iter(recipe.steps.values())).role == "preprocessing"
        ),
    }


def _describe_signature(group: type[OptionGroup]) -> list[dict[str, Any]]:
    """Return a command's declared options, in English. The plugin translates them."""
    return [
        {
            "name": field.name,
            "kind": field.option.kind,
            "label": field.option.label,
            "help": field.option.help,
            "flag": "" if field.is_positional else format_flag(field.name),
            "required": field.is_required,
            "default": None if field.is_required or field.default == () else field.default,
            "choices": field.choices,
            "multiple": field.option.multiple,
            "column_of": field.option.column_of,
        }
        for field in group.list_fields()
    ]


def _get_descriptions(recipes: Iterable[Recipe]) -> dict[str, str]:
    return {recipe.name: recipe.description for recipe in recipes}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--repository", default="", help="the public address of the source")
    parser.add_argument("--email", default="", help="the maintainer's address")
    arguments = parser.parse_args()
    sys.stdout.write(
        f"{build_plugin(arguments.output_directory, arguments.repository, arguments.email)}\n"
    )
    if not (arguments.repository and arguments.email):
        sys.stderr.write(
            "QGIS can install this ZIP. To upload it to the official plugin repository, build it "
            "with: make plugin REPOSITORY=<address of the source> CONTACT=<email address>\n"
        )

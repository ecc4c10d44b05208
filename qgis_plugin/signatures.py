"""Generate an algorithm's parameters from the options that hsgeo declares for its command."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException

from . import parameters as widgets
from .build_info import DEFAULT_RECIPE
from .destinations import Destination
from .parameters import Parameter
from .translation import translate_text

MODEL_FILE_FILTER = translate_text("hsgeo models (*.hsmodel)")

_SIGNATURES = json.loads(Path(__file__).with_name("signatures.json").read_text(encoding="utf-8"))
_AUTOMATIC = "automatic"
# Saved QGIS models and scripts store parameter ids. Any other id is the option's name in capitals.
_IRREGULAR_IDS = {
    "confidence": "WRITE_CONFIDENCE",
    "empirical_line": "TARGETS",
    "report": "WRITE_REPORT",
    "source": "SCENE",
    "suggest_samples": "SUGGEST",
}
# A vector parameter passes its own `layer`, `output` is the algorithm's destination, and
# `language` is that of QGIS.
_IMPLICIT_OPTIONS = ("language", "layer", "output")
_WIDGETS = {
    "crs": widgets.Crs,
    "features": widgets.Features,
    "file": widgets.File,
    "integer": widgets.Integer,
    "number": widgets.Number,
    "number_list": widgets.Text,
    "polygons": widgets.Polygons,
    "raster": widgets.Raster,
    "scene": widgets.Scene,
    "text": widgets.Text,
}
_EXTRA_ARGUMENTS = widgets.ExtraArguments(
    "EXTRA", "Other options", "Any other arguments of the hsgeo command.", advanced=True
)


@dataclass(frozen=True)
class Alternatives:
    """Parameters that supply one option. At most one may be set, and one must if `required`."""

    members: tuple[Parameter, ...]
    required: bool

    def check_values(self, values: dict[str, Any]) -> None:
        set_labels = [f'"{member.label}"' for member in self.members if member.is_set(values)]
        if len(set_labels) > 1:
            labels = translate_text(" and ").join(set_labels)
            raise QgsProcessingException(translate_text("Set only one of {labels}.", labels=labels))
        if self.required and not set_labels:
            labels = translate_text(" or ").join(f'"{member.label}"' for member in self.members)
            raise QgsProcessingException(translate_text("Set {labels}.", labels=labels))


@dataclass(frozen=True)
class Inputs:
    """An algorithm's input parameters, in the order of its dialog."""

    parameters: tuple[Parameter, ...]
    alternatives: tuple[Alternatives, ...]


def build_inputs(
    subcommand: str,
    basic: Sequence[str],
    omitted: Iterable[str] = (),
    replacements: Iterable[Parameter] = (),
    recipes: Sequence[str] = (),
    default_recipe: str = DEFAULT_RECIPE,
) -> Inputs:
    """Return a parameter for each option of `subcommand` that is not `omitted`.

    The options named in `basic` come first, and all others are advanced. Each of `replacements`
    stands in for the generated parameters of its `option`.
    """
    basic = [*basic, "overwrite"]
    options = _translate_options(_SIGNATURES[subcommand])
    excluded = {*_IMPLICIT_OPTIONS, *omitted}
    replacement_by_option = {parameter.option: parameter for parameter in replacements}
    parameters: list[Parameter] = []
    alternatives = []
    for name in dict.fromkeys([*basic, *options]):
        if name in excluded:
            continue
        option = options[name]
        if name in replacement_by_option:
            members = [replacement_by_option[name]]
        elif name == "join":
            members = _create_join_parameters(option, options.get("target", {}))
        elif name == "recipes":
            members = _create_recipe_list_parameters(option, recipes)
        elif option["kind"] == "recipe":
            members = _create_recipe_parameters(option, recipes, default_recipe)
        else:
            members = _create_parameters(option)
            if len(members) > 1:
                members = [replace(member, required=False) for member in members]
                alternatives.append(Alternatives(tuple(members), option["required"]))
            if option["kind"] == "scene" and option["multiple"]:
                members.append(_create_more_scenes_parameter(option))
        parameters += [
            replace(member, option=name, advanced=member.advanced or name not in basic)
            for member in members
        ]
    return Inputs((*parameters, _EXTRA_ARGUMENTS), tuple(alternatives))


def build_output(widget: type[Destination], label: str, help: str, **settings: Any) -> Destination:
    return widget("OUTPUT", label, help, option="output", **settings)


def _translate_options(options: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Return translated `options` by name. Their help references other options by label."""
    labels = {option["name"]: translate_text(option["label"]) for option in options}

    def format_help(template: str) -> str:
        text = translate_text(template)
        return re.sub(r"`(\w+)[^`]*`", lambda reference: f'"{labels[reference[1]]}"', text)

    return {option["name"]: {**option, "help": format_help(option["help"])} for option in options}


def _create_parameters(option: dict[str, Any]) -> list[Parameter]:
    """Return the option's parameter, followed by any that can supply it in another form."""
    parameter = _create_parameter(option)
    if option["name"] == "normalize":
        help = translate_text("Use each scene's reflectance as it is.")
        flag = f"{option['flag']}=none"
        return [parameter, widgets.Boolean("NO_NORMALIZE", "Do not normalise", help, flag, False)]
    if option["name"] == "samples":
        help = translate_text("A raster of class codes, in place of samples.")
        return [
            parameter,
            widgets.Raster("LABELS", "Label raster", help, option["flag"], advanced=True),
        ]
    if option["name"] == "delivery":
        help = translate_text("The product's directory, if it has been unpacked.")
        return [parameter, widgets.Directory("FOLDER", "Or its directory", help)]
    if option["kind"] == "scene":
        return [parameter, *_create_product_parameters(parameter)]
    return [parameter]


def _create_product_parameters(scene: Parameter) -> list[Parameter]:
    """Return the alternatives to a scene layer, for products that QGIS cannot open as one."""
    file_help = translate_text(
        "A product as it was downloaded, in place of a layer: its archive, its metadata file, or "
        "its .nc, .h5, .he5 or .mat file."
    )
    directory_help = translate_text(
        "The directory of an unpacked product, or a .SAFE or .zarr directory."
    )
    return [
        widgets.File(f"{scene.name}_FILE", "Or a product file", file_help, scene.flag),
        widgets.Directory(
            f"{scene.name}_DIRECTORY",
            "Or a product directory",
            directory_help,
            scene.flag,
            advanced=True,
        ),
    ]


def _create_parameter(option: dict[str, Any]) -> Parameter:
    kind, flag, default = option["kind"], option["flag"], option["default"]
    identity = _get_parameter_id(option["name"]), option["label"], option["help"]
    if kind == "flag" and default is None:
        choices = [_AUTOMATIC, "yes", "no"]
        return widgets.OptionalBoolean(*identity, flag, _AUTOMATIC, choices=choices)
    if kind == "flag":
        return widgets.Boolean(*identity, flag.replace("--", "--no-") if default else flag, default)
    if kind == "choice":
        default = default or _AUTOMATIC
        choices = list(dict.fromkeys([default, *option["choices"]]))
        return widgets.Choice(*identity, flag, default, choices=choices)
    if kind == "column":
        parent_name = _get_parameter_id(option["column_of"])
        return widgets.Field(
            *identity, flag, parent_name=parent_name, allow_multiple=option["multiple"]
        )
    if kind == "model":
        return widgets.File(*identity, flag, required=option["required"], filter=MODEL_FILE_FILTER)
    if kind == "text" and option["multiple"]:
        name, label, help = identity
        return widgets.TextList(
            name, label, translate_text("{help} Separate several with semicolons.", help=help), flag
        )
    return _WIDGETS[kind](*identity, flag, default, option["required"])


def _create_recipe_parameters(
    option: dict[str, Any], recipes: Sequence[str], default: str
) -> list[Parameter]:
    """Return the list of recipes, then the file: of two values, hsgeo uses the last."""
    list_help = translate_text("The steps to apply. The help panel describes each recipe.")
    file_help = translate_text("A recipe of your own, in place of the one in the list.")
    return [
        widgets.Choice(
            "RECIPE", option["label"], list_help, option["flag"], default, choices=recipes
        ),
        widgets.File(
            "RECIPE_FILE",
            "Recipe file",
            file_help,
            option["flag"],
            advanced=True,
            filter="Recipes (*.toml)",
        ),
    ]


def _create_recipe_list_parameters(
    option: dict[str, Any], recipes: Sequence[str]
) -> list[Parameter]:
    """Return the built-in recipes to select from, then a file that is added to them."""
    flag, choices = option["flag"], [*recipes, "table6"]
    help = translate_text("A recipe of your own, in addition to those selected in the list.")
    return [
        widgets.Choices("RECIPES", option["label"], option["help"], flag, choices=choices),
        widgets.File(
            "RECIPE_FILE", "Recipe file", help, flag, advanced=True, filter="Recipes (*.toml)"
        ),
    ]


def _create_join_parameters(option: dict[str, Any], target: dict[str, Any]) -> list[Parameter]:
    """Return the table and, for training, its fields, since TARGET lists only the samples'."""
    table = widgets.Table(
        "JOIN", option["label"], option["help"], option["flag"], with_geometry=False
    )
    if target.get("kind") != "column":
        return [table]
    fields = widgets.Field(
        "JOIN_TARGET",
        "Target fields in the laboratory results",
        translate_text("The fields to predict, if they are in the laboratory results."),
        target["flag"],
        parent_name=table.name,
        allow_multiple=target["multiple"],
    )
    return [table, fields]


def _create_more_scenes_parameter(option: dict[str, Any]) -> Parameter:
    help = translate_text("Further scenes, which are combined with the first.")
    return widgets.Rasters("MORE_SCENES", "More scenes", help, option["flag"], advanced=True)


def _get_parameter_id(option_name: str) -> str:
    return _IRREGULAR_IDS.get(option_name, option_name.upper())

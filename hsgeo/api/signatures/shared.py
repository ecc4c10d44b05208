"""Declarations that several commands share."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from hsgeo.options.declaration import Kind, Option
from hsgeo.options.types import PathLike, SceneSource

if TYPE_CHECKING:
    from hsgeo.model.types import Model

DEFAULT_RECIPE = "auto"
MAX_SUGGESTED_SAMPLES = 100_000

type ModelSource = Model | PathLike
type SceneSources = SceneSource | Sequence[SceneSource]

RECIPE = Option(
    Kind.RECIPE,
    "Recipe",
    "A built-in recipe, as listed by 'hsgeo recipes', or a TOML file.",
    metavar="NAME|FILE",
)
MODEL = Option(Kind.MODEL, "Model", "A model from 'hsgeo train'.")

SettingsOption = Annotated[
    Mapping[str, Any] | Sequence[str],
    Option(
        Kind.TEXT,
        "Recipe settings",
        "Override a setting of the recipe, such as forest.trees=50.",
        metavar="STEP.KEY=VALUE",
        multiple=True,
    ),
]


def declare_output(label: str, help: str, required_in_cli: bool = False) -> Option:
    """Return the declaration of a command's `output`."""
    return Option(Kind.OUTPUT, label, help, required_in_cli=required_in_cli)

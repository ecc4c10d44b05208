"""Locate a recipe, apply the user's settings to it, and validate it."""

import copy
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import msgspec

from hsgeo.errors import RecipeError, suggest_choices
from hsgeo.io.encoding import read_text
from hsgeo.language import mark_label
from hsgeo.options.types import PathLike, Task
from hsgeo.recipe.schema import Table, build_step, serialize_step
from hsgeo.recipe.steps import Step, StepRole

TABLE_6 = "table6"

Settings = Mapping[str, Any] | Iterable[str]

_BUILTIN_DIRECTORY = Path(__file__).parent / "builtin"


@dataclass(frozen=True)
class Recipe:
    """Ordered steps, keyed by the names that `settings` refer to."""

    name: str
    description: str
    steps: Mapping[str, Step]

    @property
    def tasks(self) -> set[Task]:
        """The tasks that every step supports."""
        return set.intersection(*(set(step.tasks) for step in self.steps.values()))

    @property
    def has_model(self) -> bool:
        return list(self.steps.values())[-1].role == StepRole.MODEL

    def to_toml(self) -> str:
        """Serialize the recipe, including every default value."""
        # The placeholder makes "step" the first key of each table.
        tables = [
            {"step": "", "name": name} | serialize_step(step) for name, step in self.steps.items()
        ]
        return msgspec.toml.encode({"description": self.description, "steps": tables}).decode()


@dataclass(frozen=True)
class _RawRecipe:
    """A parsed recipe whose step tables are mutable and not yet validated."""

    name: str
    description: str
    tables: dict[str, Table]


def list_builtin_recipes() -> list[str]:
    """Return the sorted names of the built-in recipes."""
    return sorted(path.stem for path in _BUILTIN_DIRECTORY.glob("*.toml"))


def read_builtin_recipe(name: str) -> str:
    """Return the TOML text of the built-in recipe `name`."""
    if name not in list_builtin_recipes():
        hint = suggest_choices(name, list_builtin_recipes())
        raise RecipeError(t'"{name}" is neither a recipe file nor a built-in recipe. {hint}')
    return (_BUILTIN_DIRECTORY / f"{name}.toml").read_text(encoding="utf-8")


def load_recipe(source: PathLike, settings: Settings = ()) -> Recipe:
    """Read a built-in recipe or a TOML file, and apply `settings`.

    >>> load_recipe("forest", ["forest.trees=28"]).steps["forest"]
    RandomForest(trees=28, depth=25, criterion='gini', band_share=0.0, leaf=1)
    """
    return _build_recipes([_read_raw_recipe(source)], settings)[0]


def load_recipes(sources: Sequence[PathLike], settings: Settings = ()) -> list[Recipe]:
    """Read several recipes. A setting applies to every recipe that contains its step."""
    raw_recipes = []
    for source in sources:
        raw_recipes += _build_table_6_recipes() if source == TABLE_6 else [_read_raw_recipe(source)]
    return _build_recipes(raw_recipes, settings)


def parse_recipe(name: str, text: str, settings: Settings = ()) -> Recipe:
    """Parse a recipe from TOML `text`, and apply `settings`."""
    return _build_recipes([_parse_raw_recipe(name, text)], settings)[0]


def _read_raw_recipe(source: PathLike) -> _RawRecipe:
    path = Path(source)
    if str(source) in list_builtin_recipes() or not path.is_file():
        return _parse_raw_recipe(str(source), read_builtin_recipe(str(source)))
    return _parse_raw_recipe(path.name, read_text(path))


def _parse_raw_recipe(name: str, text: str) -> _RawRecipe:
    try:
        document = tomllib.loads(text)
        steps = msgspec.convert(document.get("steps", []), list[Table])
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        reason = str(error)
        raise RecipeError(t"The recipe {name} is not valid TOML: {reason}.") from error
    if not steps or set(document) - {"description", "steps"}:
        raise RecipeError(
            t"The recipe {name} must contain one or more [[steps]] tables, and no other key "
            t"except description. Run 'hsgeo recipes forest' for an example."
        )
    tables = {str(table.get("name", table.get("step", ""))): table for table in steps}
    if len(tables) < len(steps):
        raise RecipeError(t'The recipe {name} uses a step twice. Add name = "..." to one of them.')
    return _RawRecipe(name, str(document.get("description", "")), tables)


def _build_recipes(raw_recipes: list[_RawRecipe], settings: Settings) -> list[Recipe]:
    items = settings.items() if isinstance(settings, Mapping) else map(_parse_setting, settings)
    for key, value in items:
        _apply_setting(raw_recipes, key, value)
    return [_validate_recipe(raw_recipe) for raw_recipe in raw_recipes]


def _parse_setting(setting: str) -> tuple[str, Any]:
    key, separator, text = (part.strip() for part in setting.partition("="))
    if not separator:
        raise RecipeError(
            t'`settings`: "{setting}" has no value. Use the form step.setting=value, such as '
            t"forest.trees=50."
        )
    try:
        return key, tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return key, text  # shells strip the quotes from a string


def _apply_setting(raw_recipes: list[_RawRecipe], key: str, value: Any) -> None:
    """Set the dotted `key` in every recipe that contains the step that it starts with."""
    step_name, *key_path = key.split(".")
    tables = [recipe.tables[step_name] for recipe in raw_recipes if step_name in recipe.tables]
    if not tables or not key_path:
        step_names = dict.fromkeys(name for recipe in raw_recipes for name in recipe.tables)
        hint = suggest_choices(step_name, step_names)
        raise RecipeError(t'`settings`: "{key}" must start with a step name and a dot. {hint}')
    for table in tables:
        _set_nested_value(table, key_path, copy.deepcopy(value))


def _set_nested_value(table: Table, key_path: list[str], value: Any) -> None:
    for key in key_path[:-1]:
        if not isinstance(table.get(key), dict):
            table[key] = {}
        table = table[key]
    table[key_path[-1]] = value


def _validate_recipe(recipe: _RawRecipe) -> Recipe:
    steps = {}
    for name, table in recipe.tables.items():
        try:
            steps[name] = build_step(table)
        except RecipeError as error:
            raise RecipeError(
                t'In the recipe {recipe.name}, step "{name}": {error.message}'
            ) from error
    for name in list(steps)[:-1]:
        if steps[name].role == StepRole.MODEL:
            raise RecipeError(t'In the recipe {recipe.name}, "{name}" is a model and must be last.')
    return Recipe(recipe.name, recipe.description, steps)


def _build_table_6_recipes() -> list[_RawRecipe]:
    """Build the 24 rows of the desertification paper's Table 6 from the steps of its recipe."""
    paper_steps = _read_raw_recipe("desertification").tables
    forest = {"step": "forest", "trees": 28, "depth": 10, "criterion": "entropy"}
    models = {"RF": forest, "ResNet-Transformer": paper_steps["resnet_transformer"]}
    transforms = {"OS": None, "FD": paper_steps["derivative"], "CR": {"step": "continuum_removal"}}
    recipes = []
    combinations = product(models, transforms, (False, True), (False, True))
    for model, transform, use_denoising, use_selection in combinations:
        name_parts = [transform]
        tables = [paper_steps["drop_bands"], transforms[transform]]
        if use_denoising:
            name_parts.append("WP")
            tables.append(paper_steps["wavelet_packet"])
        if use_selection:
            optimizer = "de" if transform == "CR" else "ga"
            selection = copy.deepcopy(paper_steps["select_bands"])
            selection["search"]["optimiser"] = optimizer
            name_parts.append(optimizer.upper())
            tables.append(selection)
        name_parts.append(model)
        tables.append(models[model])
        tables_by_name = {table["step"]: copy.deepcopy(table) for table in tables if table}
        description = mark_label(
            'A row of Table 6 in "Optimizing Hyperspectral Desertification Monitoring".'
        )
        recipes.append(_RawRecipe("-".join(name_parts), description, tables_by_name))
    return recipes

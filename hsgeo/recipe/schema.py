"""Convert between a step and its TOML table in a recipe."""

from dataclasses import fields
from typing import Any, get_type_hints

import msgspec

from hsgeo.errors import RecipeError, suggest_choices
from hsgeo.recipe.steps import STEPS, Step, TunedStep
from hsgeo.recipe.steps.base import ClassificationMetric
from hsgeo.recipe.steps.tuner import Choice, Range, SearchSpace
from hsgeo.search.optimizers import OPTIMIZERS, Optimizer

Table = dict[str, Any]

# Table 2 of the desertification paper.
_DEFAULT_TUNING = {"optimiser": "pso", "individuals": 10, "generations": 100}


def build_step(table: Table) -> Step:
    """Return the step that `table` describes. Raise `RecipeError` if it is invalid."""
    settings = {key: value for key, value in table.items() if key != "name"}
    step_type = _resolve_type(STEPS, settings.pop("step", ""), "step")
    tuning = _require_table(settings.pop("tune", {}), "tune")
    search_spaces = {
        key: _parse_search_space(step_type, key, settings.pop(key))
        for key in sorted(settings)  # the key order in the file must not change a search
        if isinstance(settings[key], dict) and key != "search"
    }
    step = _create_instance(step_type, settings, search_spaces)
    if not search_spaces:
        return step
    # Bayesian optimization has its own, much smaller, default budget.
    defaults = {} if tuning.get("optimiser") == "bayes" else _DEFAULT_TUNING
    tuning = defaults | tuning
    metric = _convert_value(tuning.pop("measure", "accuracy"), ClassificationMetric, "tune.measure")
    return TunedStep(
        step=step,
        search_spaces=tuple(search_spaces.items()),
        search=_build_optimizer(tuning),
        metric=metric,
    )


def serialize_step(step: Step) -> Table:
    """Return the table that describes `step`, including every default value."""
    if isinstance(step, TunedStep):
        search_spaces = msgspec.to_builtins(dict(step.search_spaces))
        tuning = _serialize_optimizer(step.search) | {"measure": step.metric}
        return serialize_step(step.step) | search_spaces | {"tune": tuning}
    step_name = next(name for name, step_type in STEPS.items() if step_type is type(step))
    table: Table = {"step": step_name}
    for field in fields(step):
        value = getattr(step, field.name)
        table[field.name] = _serialize_optimizer(value) if isinstance(value, Optimizer) else value
    return table


def _create_instance[T: (Step, Optimizer)](
    cls: type[T], settings: Table, search_spaces: dict[str, SearchSpace]
) -> T:
    values = {key: _parse_setting(cls, key, value) for key, value in settings.items()}
    # A tuned setting retains its default, unless the step is invalid with that default.
    try:
        return cls(**values)
    except RecipeError:
        midpoints: Table = {key: space.get_value(0.5) for key, space in search_spaces.items()}
        return cls(**values | midpoints)


def _parse_setting(cls: type[Step | Optimizer], key: str, value: Any) -> Any:
    names = [field.name for field in fields(cls)]
    if key not in names:
        hint = suggest_choices(key, names)
        raise RecipeError(t'There is no setting "{key}". {hint}')
    if key == "search":
        return _build_optimizer({"optimiser": "ga"} | _require_table(value, key))
    return _convert_value(value, get_type_hints(cls, include_extras=True)[key], key)


def _convert_value(value: Any, annotation: Any, key: str) -> Any:
    try:
        return msgspec.convert(value, annotation)
    except msgspec.ValidationError as error:
        literal = repr(value)
        if choices := msgspec.json.schema(annotation).get("enum"):
            hint = suggest_choices(str(value), choices)
            raise RecipeError(t"{key} cannot be {literal}. {hint}") from error
        reason = str(error).replace("`", "")
        raise RecipeError(t"{key} cannot be {literal}. {reason}.") from error


def _parse_search_space(step_type: type[Step], key: str, table: Table) -> SearchSpace:
    if set(table) == {"choose"} and isinstance(table["choose"], list | tuple) and table["choose"]:
        return Choice(tuple(_parse_setting(step_type, key, value) for value in table["choose"]))
    if set(table) - {"log"} == {"min", "max"}:
        low = _parse_setting(step_type, key, table["min"])
        high = _parse_setting(step_type, key, table["max"])
        if type(low) in (int, float):
            return Range(low, high, log=bool(table.get("log")))
    raise RecipeError(t"To tune {key}, write {{ min = 1, max = 5 }} or {{ choose = [...] }}.")


def _build_optimizer(table: Table) -> Optimizer:
    settings = dict(table)
    optimizer_type = _resolve_type(OPTIMIZERS, settings.pop("optimiser"), "optimiser")
    return _create_instance(optimizer_type, settings, search_spaces={})


def _serialize_optimizer(optimizer: Optimizer) -> Table:
    return {"optimiser": optimizer.name, **msgspec.to_builtins(optimizer)}


def _resolve_type[T: (Step, Optimizer)](
    registry: dict[str, type[T]], name: Any, key: str
) -> type[T]:
    """Return the class in `registry` for `name`, which is the value of the TOML `key`."""
    if str(name).lower() not in registry:
        hint = suggest_choices(str(name), registry)
        raise RecipeError(t'{key} = "{name}" does not exist. {hint}')
    return registry[name.lower()]


def _require_table(value: Any, key: str) -> Table:
    if not isinstance(value, dict):
        raise RecipeError(t'{key} must be a table, such as {{ optimiser = "pso" }}.')
    return value

"""Write docs/commands.md and docs/steps.md from the code that they describe."""

import inspect
import json
from collections.abc import Iterator
from dataclasses import MISSING, Field, fields
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import click

from hsgeo.cli.commands import build_command_group
from hsgeo.language import use_language
from hsgeo.recipe.steps import STEPS
from hsgeo.search.optimizers import OPTIMIZERS

NOTICE = "<!-- Written by tools/write_reference.py. Edit the source that it reads. -->"
ROLES = {
    "preprocessing": "Preprocessing",
    "screening": "Screening",
    "selection": "Band selection",
    "model": "Models",
}
TASKS = {"classification": "classes", "regression": "contents"}


def build_pages() -> dict[str, str]:
    """Return each page's text, by file name."""
    parts = {"commands.md": generate_command_blocks(), "steps.md": generate_step_blocks()}
    with use_language("en"):
        return {name: "\n\n".join([NOTICE, *blocks]) + "\n" for name, blocks in parts.items()}


def generate_command_blocks() -> Iterator[str]:
    yield "# Commands"
    for name, command in sorted(build_command_group().commands.items()):
        context = click.Context(command, info_name=f"hsgeo {name}")
        yield f"## {name}"
        yield f"`hsgeo {name} {' '.join(command.collect_usage_pieces(context))}`"
        yield inspect.cleandoc(command.help)
        options = (parameter for parameter in command.params if isinstance(parameter, click.Option))
        records = (option.get_help_record(context) for option in options)
        yield format_table(("Option", "Meaning"), [(f"`{flag}`", text) for flag, text in records])


def generate_step_blocks() -> Iterator[str]:
    yield "# Steps"
    yield "These are the parts of a [recipe](recipes.md)."
    for role, heading in ROLES.items():
        yield f"## {heading}"
        for name, step in STEPS.items():
            if step.role == role:
                yield f"### `{name}`, for {' and '.join(TASKS[task] for task in step.tasks)}"
                yield from describe_settings(step)
    yield "## Optimisers"
    yield 'Name one in a step\'s `search` or `tune`: `{ optimiser = "ga", generations = 200 }`.'
    for name, optimiser in OPTIMIZERS.items():
        yield f"### `{name}`"
        yield from describe_settings(optimiser)


def describe_settings(settings_class: type) -> Iterator[str]:
    yield inspect.getdoc(settings_class)
    hints = get_type_hints(settings_class, include_extras=True)
    if rows := [build_setting_row(field, hints[field.name]) for field in fields(settings_class)]:
        yield format_table(("Setting", "Default", "Values", "Meaning"), rows)


def build_setting_row(field: Field, hint: Any) -> tuple[str, ...]:
    base, meta = get_args(hint)
    is_optimiser = field.default is MISSING
    default = field.default_factory().name if is_optimiser else field.default
    if get_origin(base) is Literal:
        values = ", ".join(filter(None, get_args(base)))
    else:
        limits = {"from": meta.ge, "above": meta.gt, "to": meta.le, "below": meta.lt}
        values = " ".join(
            f"{word} {limit:g}" for word, limit in limits.items() if limit is not None
        )
    return f"`{field.name}`", f"`{json.dumps(default)}`", values, meta.description


def format_table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    escaped = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in escaped)


if __name__ == "__main__":
    for name, text in build_pages().items():
        (Path(__file__).parents[1] / "docs" / name).write_text(text, encoding="utf-8")

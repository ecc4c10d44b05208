"""Convert declared options to click parameters, and option references to flags."""

import re
from functools import partial
from typing import Any

import click

from hsgeo.messages import Message, OptionReference, Text
from hsgeo.options.declaration import Kind, OptionField

_CLICK_TYPES: dict[Kind, click.ParamType] = {Kind.INTEGER: click.INT, Kind.NUMBER: click.FLOAT}
_METAVARS = {
    Kind.INTEGER: "N",
    Kind.NUMBER: "X",
    Kind.NUMBER_LIST: "A,B,...",
    Kind.TEXT: "NAME",
    Kind.COLUMN: "COLUMN",
    Kind.CRS: "CRS",
}
_IRREGULAR_FLAGS = {"settings": "--set", "recipes": "--recipe"}


def format_flag(option_name: str) -> str:
    return _IRREGULAR_FLAGS.get(option_name, f"--{option_name.replace('_', '-')}")


def format_message(text: Text | str) -> str:
    """Format a message with its option references as they are typed on the command line."""

    def format_reference(reference: OptionReference) -> str:
        if reference.value == "False":
            return format_flag(f"no_{reference.name}")
        return f"{format_flag(reference.name)} {reference.value}".rstrip()

    return Message.from_text(text).format(format_reference)


def format_help(help_text: str) -> str:
    return format_message(Message(help_text))


def build_parameter(field: OptionField) -> click.Parameter:
    """Return the argument or option for `field`. Its value is None or () if it is omitted."""
    if field.is_positional:
        nargs = -1 if field.option.multiple else 1
        metavar = field.option.metavar or None
        return click.Argument([field.name], field.is_required, nargs=nargs, metavar=metavar)

    option, flag = field.option, format_flag(field.name)
    settings: dict[str, Any] = {"help": format_help(option.help)}
    if field.is_required or option.required_in_cli:
        settings["required"] = True
    elif not option.multiple:
        settings["default"] = None
    if field.default and not field.is_required:
        default = t"yes" if field.default is True else field.default
        settings["help"] += "  " + format_message(t"[default: {default}]")

    if option.kind is Kind.FLAG:
        flags = flag if field.default is False else f"{flag}/--no-{flag.removeprefix('--')}"
        return click.Option([flags, field.name], is_flag=True, **settings)
    if option.kind is Kind.CHOICE:
        settings["type"] = click.Choice(field.choices)
    else:
        settings["type"] = _CLICK_TYPES.get(option.kind, click.STRING)
        settings["metavar"] = option.metavar or _METAVARS.get(option.kind, "FILE")
    if option.kind is Kind.NUMBER_LIST:
        settings["callback"] = partial(_parse_number_list, option.keywords)
    short_flags = ["-o"] if field.name == "output" else []
    return click.Option([*short_flags, flag, field.name], multiple=option.multiple, **settings)


def _parse_number_list(
    keywords: tuple[str, ...], context: click.Context, parameter: click.Parameter, text: str | None
) -> list[float] | str | None:
    if not text or text in keywords:
        return text
    return [click.FLOAT(item, parameter, context) for item in re.split(r"[,;，\s]+", text.strip())]

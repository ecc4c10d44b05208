"""Build the click commands from the declared signatures."""

import inspect
from typing import Any

import click

import hsgeo
from hsgeo.api.signatures import COMMANDS
from hsgeo.cli.localization import HelpContext
from hsgeo.cli.options import build_parameter, format_help, format_message
from hsgeo.cli.results import RUNNERS, Summary
from hsgeo.messages import Message
from hsgeo.options.declaration import OptionGroup
from hsgeo.options.execution import LanguageOptions


class _Command(click.Command):
    context_class = HelpContext


class _Group(click.Group):
    context_class = HelpContext


def build_command_group() -> click.Group:
    """Return the ``hsgeo`` command, with its help in the current language."""
    description = format_message(
        t"Desertification maps, soil-content maps and area statistics from hyperspectral "
        t"imagery.\n\nTo see an example, run 'hsgeo demo'."
    )
    language_option = build_parameter(*LanguageOptions.list_fields())
    language_option.expose_value = False
    group = _Group(
        commands=[_build_command(name, signature) for name, signature in COMMANDS.items()],
        params=[language_option, _build_json_option()],
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        help=description,
    )
    return click.version_option(hsgeo.__version__, prog_name="hsgeo")(group)


def _build_json_option() -> click.Option:
    help_text = format_message(t"Print JSON lines for another program.")
    return click.Option(["--json"], is_flag=True, expose_value=False, help=help_text)


def _build_command(name: str, signature: type[OptionGroup]) -> click.Command:
    def run_command(**arguments: Any) -> Summary:
        # Omitted options take the defaults of the Python function.
        arguments = {key: value for key, value in arguments.items() if value not in (None, ())}
        return RUNNERS[name](arguments)

    fields = signature.list_fields()
    paragraphs = [format_help(inspect.getdoc(signature) or "")]
    for field in fields:
        if field.is_positional:
            label, help_text = Message(field.option.label), Message(field.option.help)
            paragraphs.append(format_message(t"{label}: {help_text}"))
    return _Command(
        name,
        callback=run_command,
        params=[*map(build_parameter, fields), _build_json_option()],
        help="\n\n".join(paragraphs),
    )

"""Tables for the terminal."""

from collections.abc import Iterable, Sequence
from typing import Any

import rich.text
from rich import box
from rich.table import Table

from hsgeo.cli.options import format_message
from hsgeo.cli.results import Summary
from hsgeo.language import translate_label
from hsgeo.messages import Text

type Cell = Text | str | rich.text.Text


def build_table(headings: Sequence[Text | str], rows: Iterable[Sequence[Cell]]) -> Table:
    """Return a table with a first column of names, and right-aligned columns of figures."""
    table = Table(format_message(headings[0]), box=box.SIMPLE, collapse_padding=True)
    for heading in headings[1:]:
        table.add_column(format_message(heading), justify="right", no_wrap=True)
    for row in rows:
        append_row(table, row)
    return table


def append_row(table: Table, row: Sequence[Cell], style: str | None = None) -> None:
    cells = (cell if isinstance(cell, rich.text.Text) else format_message(cell) for cell in row)
    table.add_row(*cells, style=style)


def build_property_table(properties: Iterable[tuple[Text | str, Any]]) -> Table:
    """Return a table of names and values, omitting those without a value."""
    table = Table(box=None, show_header=False)
    for name, value in properties:
        if value:
            append_row(table, [rich.text.Text(format_message(name), "bold"), t"{value}"])
    return table


def build_class_cell(row: Summary) -> rich.text.Text:
    """Return a class's name, preceded by a swatch of its colour."""
    return rich.text.Text.assemble((" ", f"on {row['colour']}"), " ", translate_label(row["class"]))

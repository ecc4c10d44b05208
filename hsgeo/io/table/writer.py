"""Write CSV files in which text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hsgeo.runtime.array_types import Array

if TYPE_CHECKING:
    import pandas as pd


_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a CSV file in which no text becomes a formula. None is an empty cell."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_escape_formula, header))
    writer.writerows(map(_escape_formula, row) for row in rows)
    text = buffer.getvalue()
    # Excel needs the byte-order mark to show Chinese; scripts are better off without it.
    path.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig", newline="")


def write_frame(path: Path, table: pd.DataFrame) -> None:
    """Write `table` with `write_table`, without spurious digits in float32 columns."""

    def convert_column(column: pd.Series) -> Array:
        values = column.to_numpy(dtype=object, copy=True)
        if column.dtype == np.float32:
            values = column.to_numpy().astype(str).astype(float).astype(object)
        values[column.isna()] = None
        return values

    columns = [convert_column(table.iloc[:, index]) for index in range(table.shape[1])]
    write_table(path, list(table.columns), zip(*columns, strict=True))


def _escape_formula(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula and not re.fullmatch(r"-[\d.]+", cell) else cell

"""Record how a table was interpreted, for 'hsgeo info'."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_ATTRIBUTE = "decisions"


def record_decisions(table: pd.DataFrame, **decisions: Any) -> None:
    """Store `decisions` in the attributes of `table`. Their names are public JSON keys."""
    table.attrs[_ATTRIBUTE] = get_decisions(table) | decisions


def get_decisions(table: pd.DataFrame) -> dict[str, Any]:
    """Return the decisions that were recorded for `table`."""
    return dict(table.attrs.get(_ATTRIBUTE, {}))

"""Show results as tables in a notebook. pandas is imported only when a table is requested."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_MAX_DISPLAYED_ROWS = 60


class TabularResult:
    """A result that a notebook shows as the table of its `to_dataframe`."""

    def to_dataframe(self) -> pd.DataFrame:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        table = self.to_dataframe()
        html = table.to_html(
            index=table.index.name is not None, max_rows=_MAX_DISPLAYED_ROWS, na_rep="", escape=True
        )
        # Otherwise MathJax typesets a name that contains dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'


def build_dataframe(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Return a DataFrame whose columns are the keys of `rows`."""
    import pandas as pd

    return pd.DataFrame(list(rows))

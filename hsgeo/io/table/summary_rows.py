"""Remove the rows in which a spreadsheet summarizes its samples."""

import re
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from hsgeo.io.numbers import is_number
from hsgeo.io.table.columns import is_row_counter
from hsgeo.io.table.decisions import get_decisions, record_decisions
from hsgeo.io.table.text import normalize_name
from hsgeo.messages import get_logger
from hsgeo.runtime.array_types import Array

if TYPE_CHECKING:
    import pandas as pd

log = get_logger(__name__)

_TOTAL = re.compile(r"(grand |sub ?-?)?totals?|sum(me)?|gesamt|[合总小共]计|总和|求和|汇总")
_STATISTIC = re.compile(
    r"(overall |arithmetic )?(mean|average|avg)( value| spectrum)?|median|m(in|ax)imum|variance"
    r"|(st|std|standard)[ .]*(dev(iation)?|err(or)?)|coefficient of variation|skewness|kurtosis"
    r"|mittelwert|总?平均[值数]?|均值|中位?[数值]|最[大小高低]值?|标准偏?[差误]|方差|变异系数"
    r"|极差|偏度|峰度|样本[数量]|计数"
)
# These are also the names of sites and classes.
_ABBREVIATION = re.compile(r"min|max|s\.?[de]|std|sem|c\.?v|rsd|var|n|count|range|q[13]|\d\d%")
_MAX_LABEL_LENGTH = 30


def drop_summary_rows(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return `table` without its totals and statistics. Its cells are text."""
    labels = _list_labels(table.to_numpy())
    label_counts = Counter(labels)
    kinds = {label: _classify_label(label) for label in label_counts}
    if not any(kinds.values()):
        return table
    row_kinds = [kinds[label] for label in labels]
    # Among IDs such as S17, a statistic cannot be the name of a class or a site.
    is_among_ids = all(kind or re.search(r"\d", label) for label, kind in kinds.items())
    summary_kinds = (_TOTAL, _STATISTIC) if is_among_ids else (_TOTAL,)
    summary_labels = {
        label
        for label, kind in kinds.items()
        if kind in summary_kinds or (kind and is_among_ids and label_counts[label] == 1)
    }
    summary_mask = np.array([label in summary_labels for label in labels])

    start = len(labels)
    while start and row_kinds[start - 1] and label_counts[labels[start - 1]] == 1:
        start -= 1
    if len(labels) - start > 1 or _STATISTIC in row_kinds[start:]:
        summary_mask[start:] = True
    if summary_mask.all() or not summary_mask.any():
        return table

    dropped = [label for label, is_summary in zip(labels, summary_mask, strict=True) if is_summary]
    label_list = ", ".join(dict.fromkeys(dropped))
    log.info(t"{name}: these rows are summaries, not samples: {label_list}.")
    table = table[~summary_mask]
    record_decisions(table, summary_rows=[*get_decisions(table).get("summary_rows", ()), *dropped])
    return table


def _list_labels(rows: Array) -> list[str]:
    """Return the first non-empty cell of each row, ignoring a first column of row numbers."""
    # Without measurements in the last column, these may be the codes and names of a legend.
    if rows.shape[1] > 2 and is_number(str(rows[-1, -1])) and is_row_counter(rows[:, 0]):
        rows = rows[:, 1:]
    return [_normalize_label(str(next(filter(None, row), ""))) for row in rows]


def _normalize_label(cell: str) -> str:
    """Remove any unit, final punctuation and phrase such as "of all samples" from `cell`."""
    if cell[-1:].isdigit() or len(cell) > _MAX_LABEL_LENGTH:
        return cell
    return re.sub(r" ?\(.*\)|[ .:]+$|(?<=\D) ?%$| of (?!variation).*", "", normalize_name(cell))


def _classify_label(label: str) -> re.Pattern[str] | None:
    patterns = _TOTAL, _STATISTIC, _ABBREVIATION
    return next((pattern for pattern in patterns if pattern.fullmatch(label)), None)

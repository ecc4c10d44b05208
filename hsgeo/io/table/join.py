"""Join a table of laboratory results to the samples, by sample ID."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from hsgeo.errors import DataError
from hsgeo.io.table.columns import find_id_column, is_id_heading, is_row_counter
from hsgeo.io.table.decisions import record_decisions
from hsgeo.io.table.layout import DECIMAL_MARKS_ATTRIBUTE
from hsgeo.io.table.numbers import JOINED_MARKS_ATTRIBUTE
from hsgeo.io.table.reader import find_column, list_attribute_columns
from hsgeo.io.table.replicates import strip_replicate_number
from hsgeo.io.table.spectra import find_band_columns
from hsgeo.io.table.text import normalize_name, strip_instrument_suffixes
from hsgeo.messages import Text, get_logger
from hsgeo.options.samples import TableOptions

log = get_logger(__name__)

# The column with each row's matched ID, which keeps the replicates of a sample in one fold.
SAMPLE_COLUMN = "hsgeo_sample"

_MAX_LISTED_IDS = 30


@dataclass(frozen=True)
class _Match:
    """A column of each table, with the normalized ID of each row."""

    left_column: str
    right_column: str
    left_keys: list[str]
    right_keys: list[str]

    @property
    def common_keys(self) -> set[str]:
        return set(self.left_keys) & set(self.right_keys) - {""}

    @property
    def right_rows(self) -> list[int | None]:
        """The row of the results for each sample."""
        rows = {key: row for row, key in enumerate(self.right_keys) if key}
        return [rows.get(key) for key in self.left_keys]


def join_tables(
    table: pd.DataFrame, name: str, results: pd.DataFrame, results_name: str, options: TableOptions
) -> pd.DataFrame:
    """Left-join `results` to `table`, on `options.join_on` or else on the columns that match."""
    left_on, _, right_on = (options.join_on or "").partition("=")
    has_replicates = options.average == "names"
    if left_on:
        left_ids = table[find_column(table, left_on, name)]
        right_ids = results[find_column(results, right_on or left_on, results_name)]
        match = _match_columns(left_ids, right_ids, has_replicates)
    else:
        match = _find_best_match(table, name, results, results_name, has_replicates)
    left_column, right_column = match.left_column, match.right_column
    left_keys = match.left_keys
    results = results[[bool(key) for key in match.right_keys]]
    right_keys = [key for key in match.right_keys if key]
    left_ids, right_ids = table[left_column], results[right_column]

    if duplicates := [key for key, count in Counter(right_keys).items() if count > 1]:
        id_list = _format_ids(duplicates)
        raise DataError(t"{results_name} has several rows for {id_list}. Keep one row per ID.")
    if not match.common_keys:
        left_examples, right_examples = _format_ids(left_ids[:3]), _format_ids(right_ids[:3])
        raise DataError(
            t'No "{left_column}" of {name} ({left_examples}) matches a "{right_column}" of '
            t"{results_name} ({right_examples}). Name the columns with "
            t"`join_on=SAMPLES_COLUMN=RESULTS_COLUMN`."
        )
    log.info(t'Joining "{right_column}" of {results_name} to "{left_column}" of {name}.')
    unmatched_ids = left_ids[~pd.Index(left_keys).isin(right_keys)]
    _warn_unmatched_ids(unmatched_ids, name, results_name)
    _warn_unmatched_ids(right_ids[~pd.Index(right_keys).isin(left_keys)], results_name, name)

    id_names = {normalize_name(left_column), normalize_name(right_column)}
    added = results.loc[:, [normalize_name(column) not in id_names for column in results.columns]]
    added = added.set_axis(right_keys).reindex(left_keys).set_axis(table.index)
    added_names = set(map(normalize_name, added.columns))
    replaced = [column for column in table.columns if normalize_name(column) in added_names]
    merged = pd.concat(
        [table.drop(columns=replaced), added.assign(**{SAMPLE_COLUMN: left_keys})], axis=1
    )
    marks = dict.fromkeys(added.columns, results.attrs.get(DECIMAL_MARKS_ATTRIBUTE, ()))
    merged.attrs = table.attrs | {JOINED_MARKS_ATTRIBUTE: marks}
    record_decisions(
        merged, join_columns=[left_column, right_column], unmatched_samples=len(unmatched_ids)
    )
    return merged


def _match_columns(left_ids: pd.Series, right_ids: pd.Series, has_replicates: bool) -> _Match:
    """Match IDs exactly or, if none does, without their replicate numbers.

    If some match exactly, S1-1 may be another sample than S1, unless `has_replicates` is set.
    """
    left_keys, right_keys = _normalize_ids(left_ids), _normalize_ids(right_ids)
    key_set = set(right_keys) - {""}
    if has_replicates or key_set.isdisjoint(left_keys):
        left_keys = [
            key if key in key_set else _normalize_id(strip_replicate_number(key))
            for key in left_keys
        ]
    return _Match(str(left_ids.name), str(right_ids.name), left_keys, right_keys)


def _find_best_match(
    table: pd.DataFrame, name: str, results: pd.DataFrame, results_name: str, has_replicates: bool
) -> _Match:
    """Return the pair of columns with the most IDs in common. Refuse pairs that disagree."""
    left_columns = _list_key_columns(table, name)
    right_columns = _list_key_columns(results, results_name)
    default = _match_columns(table[left_columns[0]], results[right_columns[0]], has_replicates)
    matches = [
        _match_columns(table[left], results[right], has_replicates)
        for right in right_columns
        if results[right].nunique() > len(results) / 2
        for left in left_columns
    ]
    matches = [match for match in matches if match != default and _is_credible(match)]
    is_counter = is_row_counter(default.left_keys) or is_row_counter(default.right_keys)
    if not (is_counter and matches):
        matches.insert(0, default)
    best = max(matches, key=lambda match: len(match.common_keys))
    for other in matches:
        row_pairs = zip(best.right_rows, other.right_rows, strict=True)
        has_conflict = any(None not in rows and rows[0] != rows[1] for rows in row_pairs)
        if has_conflict and len(other.common_keys) > len(best.common_keys) / 2:
            raise DataError(
                t"{name} and {results_name} match in two ways that pair different rows. Set "
                t"`join_on={best.left_column}={best.right_column}` or "
                t"`join_on={other.left_column}={other.right_column}`."
            )
    return best


def _list_key_columns(table: pd.DataFrame, name: str) -> list[str]:
    """Return the columns that may contain IDs, beginning with the most likely."""
    spectral_columns = set(table.columns[list(find_band_columns(table))])
    counts = Counter(list_attribute_columns(table))
    columns = [c for c, count in counts.items() if count == 1 and c not in spectral_columns]
    if not columns:
        raise DataError(t"{name} has no ID column to join on. Add one.")
    id_column = find_id_column(table)
    return sorted(columns, key=lambda column: column != id_column)


def _is_credible(match: _Match) -> bool:
    """Return whether so many distinct values of `match` agree that it is no coincidence."""
    right_keys = [key for key in match.right_keys if key]
    common_keys = match.common_keys
    key_count = min(len(set(match.left_keys)), len(right_keys))
    if len(common_keys) <= key_count / 2 or is_row_counter(match.right_keys):
        return False
    if any(re.search(r"[^\W\d]", key) for key in common_keys):
        return True
    # Measurements and row counters agree with numeric IDs by chance.
    has_id_headings = is_id_heading(match.left_column) and is_id_heading(match.right_column)
    has_same_heading = normalize_name(match.left_column) == normalize_name(match.right_column)
    is_integer = all(key.isdigit() for key in common_keys)
    return is_integer and (has_id_headings or has_same_heading)


def _warn_unmatched_ids(ids: pd.Series, name: str, other_name: str) -> None:
    if row_count := len(ids):
        id_list = _format_ids(ids)
        log.warning(t"{row_count} rows of {name} have no match in {other_name}: {id_list}.")


def _normalize_ids(values: pd.Series) -> list[str]:
    keys = {value: _normalize_id(value) for value in values.dropna().unique()}
    return [keys.get(value, "") for value in values]


def _normalize_id(value: object) -> str:
    """Return a join key for the ID `value`. Spreadsheets convert "007" to 7, and 7 to 7.0."""
    text = "" if pd.isna(value) else normalize_name(strip_instrument_suffixes(str(value)))
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", text)


def _format_ids(ids: Iterable[object]) -> Text:
    names = list(dict.fromkeys(map(str, ids)))
    id_list = ", ".join(names[:_MAX_LISTED_IDS])
    omitted_count = len(names) - _MAX_LISTED_IDS
    return t"{id_list} and {omitted_count} more" if omitted_count > 0 else t"{id_list}"

"""Average the repeated spectra of each sample."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from hsgeo.errors import DataError, OptionError
from hsgeo.io.numbers import estimate_number
from hsgeo.io.table import columns
from hsgeo.io.table.decisions import record_decisions
from hsgeo.io.table.labels import normalize_values
from hsgeo.io.table.reader import find_column
from hsgeo.io.table.spectra import find_band_columns, parse_stored_spectra
from hsgeo.io.table.text import normalize_text
from hsgeo.options.samples import TableOptions
from hsgeo.runtime.array_types import Indices

_REPLICATE_NUMBER = re.compile(r"(?<=.)([-_. ]+\d+|\d{5}|\(\d+\))$")
# Columns that describe one measurement, not its sample.
_SCAN_HEADING = re.compile(
    r"|geometry|hsgeo .*|(.* )?(rep(licate|eat)?|scan|time(stamp)?|date(time)?|file(name)?|index"
    r"|notes?|comments?|altitude|elevation)( .*)?|.*(重复|时间|日期|序号|备注|海拔|高程).*"
)


def strip_replicate_number(name: str) -> str:
    """Remove the replicate number from `name`.

    >>> [strip_replicate_number(name) for name in ("plot7_03", "plot700012", "plot7")]
    ['plot7', 'plot7', 'plot7']
    """
    return _REPLICATE_NUMBER.sub("", name)


def average_replicates(
    table: pd.DataFrame, name: str, options: TableOptions, targets: Collection[str] = ()
) -> pd.DataFrame:
    """Average the spectra of each sample, as `options.average` groups them.

    Replicates must agree in the `targets` or, without any, in all properties of the sample.
    """
    targets = [find_column(table, target, name) for target in targets]
    band_indices = [i for i in find_band_columns(table) if table.columns[i] not in targets]
    attributes = table.iloc[:, np.setdiff1d(range(table.shape[1]), band_indices)].copy()
    sample_ids = _group_replicates(attributes, str(options.average), name)
    first_mask = ~pd.Index(sample_ids).duplicated()
    samples = attributes[first_mask].copy()
    for index, heading in enumerate(attributes.columns):
        if heading in targets or not (targets or _describes_scan(heading)):
            rows = _select_value_rows(attributes.iloc[:, index], sample_ids, name)
            samples.isetitem(index, attributes.iloc[rows, index].to_numpy())

    spectra = parse_stored_spectra(table, band_indices, name, options)
    means = pd.DataFrame(spectra, columns=table.columns[band_indices]).groupby(sample_ids).mean()
    averaged = pd.concat([samples, means.set_axis(samples.index)], axis=1)
    averaged.attrs = table.attrs
    record_decisions(averaged, averaged_spectra=len(table))
    return averaged


def _group_replicates(attributes: pd.DataFrame, grouping: str, name: str) -> Indices:
    """Return the index of each row's sample. With "names", rename the rows after their sample."""
    spectrum_count = len(attributes)
    if grouping.isdigit():
        if not int(grouping) or spectrum_count % int(grouping):
            raise OptionError(
                t"{name} has {spectrum_count} spectra, which cannot be divided into sets of "
                t"{grouping}. Check `average`."
            )
        return np.arange(spectrum_count) // int(grouping)
    if grouping == "names":
        column = columns.find_id_column(attributes) or find_column(attributes, "id", name)
        names = attributes[column].fillna("").astype(str)
        attributes[column] = [strip_replicate_number(normalize_text(text)) for text in names]
    else:
        column = find_column(attributes, grouping, name)
    codes = pd.factorize(normalize_values(attributes[column]))[0]
    return pd.factorize(np.where(codes < 0, -1 - np.arange(spectrum_count), codes))[0]


def _describes_scan(heading: str) -> bool:
    is_scan = _SCAN_HEADING.fullmatch(columns.strip_unit(heading))
    return bool(is_scan) or columns.is_id_heading(heading) or columns.is_coordinate_heading(heading)


def _select_value_rows(column: pd.Series, sample_ids: Indices, name: str) -> Indices:
    """Return each sample's first row with a value in `column`. Refuse conflicting values."""
    values = normalize_values(column)
    rows = np.unique(sample_ids, return_index=True)[1]
    for row in np.flatnonzero(pd.notna(values)):
        first_value, value = values[rows[sample_ids[row]]], values[row]
        if first_value is None:
            rows[sample_ids[row]] = row
        elif value != first_value and estimate_number(value) != estimate_number(first_value):
            first_number, number = rows[sample_ids[row]] + 1, row + 1
            raise DataError(
                t'{name}: spectra {first_number} and {number} differ in "{column.name}" '
                t"({first_value} and {value}), so they are not replicates of one sample. Set "
                t"`average` to a column that identifies each sample, or omit it."
            )
    return rows

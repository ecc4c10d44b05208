"""Recognize columns by their headings."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from hsgeo.io.table.text import normalize_name

if TYPE_CHECKING:
    import pandas as pd

# Headings of sample IDs, from the most specific to the least.
_ID_HEADINGS = (
    r"sample[ .-]?(id|no\.?|number|name|code)?|[土采]?样[本品点]?(编号|号|名称?|id)",
    r"id|编号|点号",
    r"(file|spectrum|spectra)[ .]?(name|id)?|name|no\.?|名称|文件名",
)
# Headings of x and y columns, and whether they imply degrees.
COORDINATE_HEADINGS = (
    (r"lon|long|lng|longitude|经度|东经", r"lat|latitude|纬度|北纬", True),
    (r"easting|east|东坐标|横坐标", r"northing|north|北坐标|纵坐标", False),
    (r"x|point x|x coord|x ?坐标|坐标 ?x", r"y|point y|y coord|y ?坐标|坐标 ?y", False),
)
_AXIS_HEADING = re.compile(r"\bwave|wvl|lambda|λ|波长|波数|^(wl|nm|um|μm|cm-1)\b")
_CLASS_HEADING = re.compile(
    r"(.* )?(class(es|id|name|value)?|label|category|type|(grid)?code|id|lulc|land ?(cover|use))"
    r"( .*)?|.*(类别|类型|地类|分类|代码|编码|等级).*"
)


def strip_unit(heading: str) -> str:
    """Return the normalized `heading` without a unit in brackets."""
    return re.sub(r"\s*[(\[].*", "", normalize_name(heading))


def is_id_heading(heading: str) -> bool:
    """Return whether `heading` names a column of sample IDs."""
    return any(re.fullmatch(pattern, normalize_name(heading)) for pattern in _ID_HEADINGS)


def is_coordinate_heading(heading: str) -> bool:
    """Return whether `heading` names a coordinate."""
    return any(re.fullmatch(f"{x}|{y}", strip_unit(heading)) for x, y, _ in COORDINATE_HEADINGS)


def is_axis_heading(heading: str) -> bool:
    """Return whether `heading` names a column of wavelengths or wavenumbers."""
    return bool(_AXIS_HEADING.search(normalize_name(heading)))


def is_class_heading(heading: str) -> bool:
    """Return whether `heading` names a column of classes."""
    return bool(_CLASS_HEADING.fullmatch(strip_unit(heading)))


def find_id_column(table: pd.DataFrame) -> str | None:
    """Return the column whose heading says that it identifies samples, if there is one.

    Its values may repeat, as for replicates. A row counter is returned only as the last choice.
    """
    names = [str(name) for name in table.columns]
    candidates = [
        name
        for pattern in _ID_HEADINGS
        for name in names
        if re.fullmatch(pattern, normalize_name(name)) and names.count(name) == 1
    ]
    return min(candidates, key=lambda name: is_row_counter(table[name]), default=None)


def is_row_counter(values: Iterable[object]) -> bool:
    """Return whether `values` count the rows, from 0 or from 1."""
    texts = [str(value).removesuffix(".0") for value in values]
    return any(
        all(text == str(number) for number, text in enumerate(texts, start)) for start in (0, 1)
    )

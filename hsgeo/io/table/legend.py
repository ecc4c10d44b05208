"""Read a legend file: a CSV table with one row per class."""

import re

from hsgeo.core.legend import Legend, MapClass
from hsgeo.errors import DataError, FileFormatError
from hsgeo.io.table.reader import read_table
from hsgeo.io.table.text import normalize_name, normalize_text
from hsgeo.options.samples import LegendOptions
from hsgeo.options.types import PathLike

_HEADINGS = {
    "code": ("code", "value", "id", "代码", "编码"),
    "class": ("class", "name", "label", "类别", "名称"),
    "colour": ("colour", "color", "颜色"),
    "groups": ("groups", "group", "分组"),
    "aliases": ("aliases", "alias", "别名"),
}


def read_user_legend(options: LegendOptions) -> Legend | None:
    """Read the legend file `options.legend`, if it is set."""
    return read_legend(options.legend, options.encoding) if options.legend else None


def read_legend(path: PathLike, encoding: str | None = None) -> Legend:
    """Read a legend. Only ``class`` is required; without ``code``, codes count from 1."""
    key_by_heading = {heading: key for key, headings in _HEADINGS.items() for heading in headings}
    table = read_table(path, encoding).rename(
        columns=lambda name: key_by_heading.get(normalize_name(name), name)
    )
    if "class" not in table or table.columns[table.columns.isin(_HEADINGS)].has_duplicates:
        raise FileFormatError(
            t"{path} is not a legend. It needs one column named class, and may have one each of "
            t"code, colour, groups and aliases."
        )
    classes = []
    for number, (line, cells) in enumerate(table.iterrows(), start=1):
        row = {key: normalize_text(cells[key]) for key in _HEADINGS if key in cells}
        code = row.get("code", str(number))
        color = row.get("colour", "").lower().lstrip("#")
        if not row["class"] or not re.fullmatch(r"[-+]?\d+([.,]0*)?", code):
            raise DataError(
                t"{path}, line {line}: a class needs a name and an integer code. Correct that row."
            )
        try:
            value = int(re.split(r"[.,]", code)[0])
            groups = _split_list(row.get("groups", ""))
            aliases = _split_list(row.get("aliases", ""))
            classes.append(MapClass(value, row["class"], color and f"#{color}", groups, aliases))
            legend = Legend(tuple(classes))
        except ValueError as error:
            cause = error.args[0]
            raise DataError(t"{path}, line {line}: {cause}. Correct that row.") from error
    return legend


def _split_list(cell: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part.strip() for part in re.split("[;|]", cell) if part.strip()))

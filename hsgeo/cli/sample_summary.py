"""Show the summary of a sample file in the terminal."""

from collections.abc import Iterable, Iterator
from typing import Any

from rich import box
from rich.table import Table

from hsgeo.cli.options import format_message
from hsgeo.cli.results import Summary
from hsgeo.cli.tables import append_row, build_property_table
from hsgeo.messages import Text

_MAX_LISTED_ITEMS = 10


def format_samples(summary: Summary) -> Iterator[Text | Table]:
    """Yield the size of the file, the decisions taken in reading it, and its columns."""
    path, sample_count = summary["path"], summary["samples"]
    yield t"{path}: {sample_count:,} samples"
    yield build_property_table(_list_properties(summary))
    table = Table(format_message(t"column"), format_message(t"values"), box=box.SIMPLE)
    for name, counts in summary["columns"].items():
        if isinstance(counts, dict):
            listing = ", ".join(f"{value} ({count})" for value, count in counts.items())
            append_row(table, [name, listing or "-"])
        else:
            append_row(table, [name, t"{counts:,} distinct values"])
    yield table


def _list_properties(summary: Summary) -> list[tuple[Text | str, Any]]:
    from hsgeo.io.drop_reasons import format_drop_counts

    def format_items(key: str) -> str:
        return _format_list(summary.get(key, ()))

    has_no_header = summary.get("header_line", 0) is None
    codes = summary["missing_codes"]
    dropped = summary.get("dropped")
    return [
        (t"header line", t"none" if has_no_header else summary.get("header_line")),
        (t"skipped lines", format_items("skipped_lines")),
        (t"skipped files", format_items("skipped_files")),
        (t"summary rows", format_items("summary_rows")),
        (t"id column", summary["id_column"]),
        (t"join columns", " = ".join(summary.get("join_columns", ()))),
        (t"samples without a match", summary.get("unmatched_samples")),
        (t"missing-value codes", "; ".join(f"{key}: {_format_list(codes[key])}" for key in codes)),
        (t"geometry", summary["geometry"]),
        ("CRS", summary["crs"]),
        (t"layout", summary.get("spectra_in") and t"one spectrum in each column"),
        (t"averaged spectra", summary.get("averaged_spectra")),
        (t"bands", summary["bands"]),
        (t"band headings", " ... ".join(summary.get("band_columns", ()))),
        (t"unit of headings", summary.get("axis_unit")),
        (t"band ranges", summary.get("band_ranges")),
        (t"scale", "scale" in summary and f"{summary['scale']:g}"),
        (t"offset", summary.get("offset")),
        (t"rescaled spectra", format_items("rescaled_spectra")),
        (t"missing-value codes in spectra", format_items("spectrum_missing_codes")),
        (t"impossible values", summary.get("impossible_values")),
        (t"interpolated values", summary.get("interpolated_values")),
        (t"dropped bands", format_items("bad_bands")),
        (t"dropped samples", dropped and format_drop_counts(dropped)),
    ]


def _format_list(items: Iterable[object]) -> str:
    texts = [f"{item:.7g}" if isinstance(item, float) else str(item) for item in items]
    if len(texts) > _MAX_LISTED_ITEMS:
        texts[_MAX_LISTED_ITEMS - 1 : -1] = ["..."]
    return ", ".join(texts)

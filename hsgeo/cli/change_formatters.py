"""Format the summaries of 'hsgeo change' for the terminal."""

from collections.abc import Iterator

from rich.table import Table

from hsgeo.cli.results import Summary
from hsgeo.cli.tables import append_row, build_table
from hsgeo.language import translate_label
from hsgeo.messages import Text
from hsgeo.report.summaries import format_number

type _Blocks = Iterator[Text | str | Table]

_MAX_LISTED_ZONES = 20


def format_change(summary: Summary) -> _Blocks:
    """Yield the gains and losses of two class maps: mapped, by zone and corrected."""
    table = _build_change_table("km2", summary["class_changes"])
    table.add_section()
    for group in summary["group_changes"]:
        append_row(table, _format_net_change(group), "bold")
    yield table
    compared_km2, excluded_km2 = summary["area_km2"], summary["unseen_km2"]
    yield (
        t"{compared_km2:,.3f} km2 have valid data at both dates, and {excluded_km2:,.3f} km2 are "
        t"excluded. Classification errors in either map also appear as change."
    )
    if summary["zones"]:
        yield from _format_zone_changes(summary)
    if summary["adjusted_changes"]:
        yield from _format_adjusted_changes(summary["adjusted_changes"])


def format_content_change(summary: Summary) -> _Blocks:
    """Yield the mean change of each quantity, and the areas in which it exceeds the uncertainty."""

    def format_row(content: Summary) -> list[str]:
        name = f"{translate_label(content['target'])} {content['unit']}".rstrip()
        areas = (f"{row['area_km2']:,.3f}" for row in content["areas"])
        return [name, format_number(content["statistics"]["mean"], "+.3g"), *areas]

    yield build_table(
        ["", t"mean change", t"decreased", t"within uncertainty", t"increased"],
        map(format_row, summary["contents"]),
    )
    level = summary["level"]
    yield (
        t"Areas are in km2. Change is marked where it exceeds the uncertainty of both maps at "
        t"the {level:.0%} level."
    )


def _build_change_table(heading: Text | str, rows: list[Summary]) -> Table:
    headings = [heading, t"before", t"after", t"gained", t"lost", t"net"]
    return build_table(headings, map(_format_net_change, rows))


def _format_net_change(row: Summary) -> list[str]:
    areas = (f"{row[f'{key}_km2']:,.3f}" for key in ("before", "after", "gained", "lost"))
    return [translate_label(row["name"]), *areas, f"{row['net_km2']:+,.3f}"]


def _format_zone_changes(summary: Summary) -> _Blocks:
    """Yield each zone's change of the first group, or else of the class that changed most."""
    key, index = "group_changes", 0
    if not summary[key]:
        key = "class_changes"
        net_km2 = [abs(row["net_km2"]) for row in summary[key]]
        index = net_km2.index(max(net_km2))
    name, zones = translate_label(summary[key][index]["name"]), summary["zones"]
    yield t"Change of {name} by zone, in km2:"
    rows = [zone[key][index] | {"name": zone["zone"]} for zone in zones[:_MAX_LISTED_ZONES]]
    yield _build_change_table(t"zone", rows)
    if (zone_count := len(zones)) > _MAX_LISTED_ZONES:
        yield t"The zone tables list all {zone_count:,} zones."


def _format_adjusted_changes(estimates: list[Summary]) -> _Blocks:
    def format_row(row: Summary) -> list[Text | str]:
        is_net = row["quantity"] == "net"
        mapped, adjusted, lower, upper = (
            format(row[f"{key}_km2"], "+,.3f" if is_net else ",.3f")
            for key in ("mapped", "adjusted", "lower", "upper")
        )
        name = translate_label(row["name"]) if is_net else t"all change"
        return [name, mapped, adjusted, t"{lower} to {upper}"]

    yield t"Total and net change, corrected for map errors:"
    yield build_table(
        ["km2", t"mapped", t"corrected", t"95% interval"],
        (format_row(row) for row in estimates if row["quantity"] in ("changed", "net")),
    )

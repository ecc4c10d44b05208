"""The columns of result tables, as CSV headers and JSON keys, and their row builders.

Users' scripts read these names, so they never change. New columns are appended.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hsgeo.analysis.change_matrix import AdjustedChange, NetChange
    from hsgeo.analysis.zonal_statistics import ContentStatistics
    from hsgeo.stats.area_estimation import AdjustedArea

ADJUSTED_AREA_COLUMNS = (
    "name",
    "mapped_km2",
    "adjusted_km2",
    "lower_km2",
    "upper_km2",
    "users_accuracy",
    "users_margin",
    "producers_accuracy",
    "producers_margin",
    "counted_producers_accuracy",
    "points",
)
NET_CHANGE_COLUMNS = ("name", "before_km2", "after_km2", "gained_km2", "lost_km2", "net_km2")
ADJUSTED_CHANGE_COLUMNS = (
    "kind",
    "name",
    "quantity",
    "mapped_km2",
    "adjusted_km2",
    "lower_km2",
    "upper_km2",
)
STATISTICS_COLUMNS = ("pixels", "minimum", "maximum", "mean", "sd")


def build_adjusted_area_row(area: "AdjustedArea") -> tuple[Any, ...]:
    """Return the values of `ADJUSTED_AREA_COLUMNS`."""
    return (
        area.name,
        area.mapped_km2,
        area.adjusted_km2,
        area.lower_km2,
        area.upper_km2,
        area.users_accuracy,
        area.users_margin,
        area.producers_accuracy,
        area.producers_margin,
        area.counted_producers_accuracy,
        area.points,
    )


def build_net_change_row(change: "NetChange") -> tuple[Any, ...]:
    """Return the values of `NET_CHANGE_COLUMNS`."""
    return (
        change.name,
        change.before_km2,
        change.after_km2,
        change.gained_km2,
        change.lost_km2,
        change.net_km2,
    )


def build_adjusted_change_row(change: "AdjustedChange") -> tuple[Any, ...]:
    """Return the values of `ADJUSTED_CHANGE_COLUMNS`."""
    return (
        change.kind,
        change.name,
        change.quantity,
        change.mapped_km2,
        change.adjusted_km2,
        change.lower_km2,
        change.upper_km2,
    )


def build_statistics_row(statistics: "ContentStatistics") -> tuple[Any, ...]:
    """Return the values of `STATISTICS_COLUMNS`."""
    return (
        statistics.pixels,
        statistics.minimum,
        statistics.maximum,
        statistics.mean,
        statistics.sd,
    )

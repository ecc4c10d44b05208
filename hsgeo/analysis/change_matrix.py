"""The transition matrix of two class maps, and the gains and losses that follow from it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from hsgeo.analysis.areas import AreaTable
from hsgeo.core.legend import Legend
from hsgeo.runtime.array_types import Array
from hsgeo.runtime.notebook import TabularResult, build_dataframe

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class NetChange:
    """The area, gain and loss of a class or group, over pixels observed at both dates."""

    name: str
    before_km2: float
    after_km2: float
    gained_km2: float
    lost_km2: float
    net_km2: float


@dataclass(frozen=True)
class AdjustedChange:
    """An area of change that is corrected for map errors, with its 95% confidence interval.

    `kind` is total, class, group or transition. `quantity` is changed, gained, lost, net or area.
    """

    kind: str
    name: str
    quantity: str
    mapped_km2: float
    adjusted_km2: float
    lower_km2: float
    upper_km2: float


@dataclass(frozen=True)
class Changes(TabularResult):
    """`matrix_km2` has the classes of `names`: the earlier in rows, the later in columns."""

    names: tuple[str, ...]
    matrix_km2: tuple[tuple[float, ...], ...]
    classes: tuple[NetChange, ...]
    groups: tuple[NetChange, ...]
    unseen_km2: float
    areas: AreaTable
    zones: Mapping[str, Changes] = field(default_factory=dict)
    adjusted: tuple[AdjustedChange, ...] = ()

    def to_dataframe(self) -> pd.DataFrame:
        """Return the gain and loss of each class and group, in each zone if there are zones."""
        regions = [({"zone": name}, zone) for name, zone in self.zones.items()] or [({}, self)]
        return build_dataframe(
            zone_column | {"kind": kind} | asdict(net_change)
            for zone_column, region in regions
            for kind, net_changes in (("class", region.classes), ("group", region.groups))
            for net_change in net_changes
        )


def get_code_base(legend: Legend) -> int:
    """Return the factor of the earlier class in the code of a transition."""
    return 100 if len(legend.classes) < 100 else 1000


def compute_changes(legend: Legend, areas: AreaTable, unobserved_km2: float) -> Changes:
    """Tabulate the `areas` of transitions between the classes of `legend`, coded from 1."""
    matrix_km2 = np.zeros((len(legend.classes),) * 2)
    before_codes, after_codes = np.divmod(areas.legend.codes, get_code_base(legend))
    transitions = areas.classes[: len(before_codes)]
    matrix_km2[before_codes - 1, after_codes - 1] = [area.area_km2 for area in transitions]
    return Changes(
        names=tuple(legend.names),
        matrix_km2=tuple(map(tuple, matrix_km2.tolist())),
        classes=tuple(
            _compute_net_change(matrix_km2, map_class.name, [map_class.code])
            for map_class in legend.classes
        ),
        groups=tuple(
            _compute_net_change(matrix_km2, name, codes) for name, codes in legend.groups.items()
        ),
        unseen_km2=unobserved_km2,
        areas=areas,
        zones={
            name: compute_changes(legend, zone, zone.classes[-1].area_km2 or 0)
            for name, zone in areas.zones.items()
        },
    )


def _compute_net_change(matrix_km2: Array, name: str, codes: list[int]) -> NetChange:
    indices = np.array(codes) - 1
    before_km2, after_km2 = matrix_km2[indices].sum(), matrix_km2[:, indices].sum()
    stable_km2 = matrix_km2[indices][:, indices].sum()
    gained_km2, lost_km2 = after_km2 - stable_km2, before_km2 - stable_km2
    areas_km2 = [before_km2, after_km2, gained_km2, lost_km2, gained_km2 - lost_km2]
    return NetChange(name, *(np.round(areas_km2, 6) + 0.0).tolist())  # adding 0.0 converts -0.0

"""The held-out prediction of each sample. It locates samples, so a model file never contains it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from hsgeo.runtime.array_types import Array

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Suspect:
    """A sample whose `observed` label or value is far from its held-out prediction."""

    sample_id: str
    target: str
    observed: str
    predicted: str
    probability: float | None = None


@dataclass(frozen=True, eq=False)
class SampleReview:
    """The results with which users correct their samples.

    Attributes
    ----------
    table
        A row for each sample, with the columns of ``NAME.hsmodel.validation.csv``.
    suspects
        The most suspect samples, worst first.
    separability
        ``(class, class)``: the area under the ROC curve of each pair, or None for contents.
    coordinates, crs
        Each sample's x and y, or None if they are unknown.
    """

    table: pd.DataFrame
    suspects: tuple[Suspect, ...]
    separability: Array | None
    coordinates: Array | None
    crs: str | None

    @property
    def suspect_count(self) -> int:
        return int(self.table["suspect"].sum())

"""The results that training and mapping produce, and that reports read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hsgeo.analysis.areas import AreaTable
from hsgeo.analysis.quicklook import Quicklook
from hsgeo.analysis.zonal_statistics import ContentStatistics
from hsgeo.core.legend import Legend
from hsgeo.core.validation_split import ValidationSplit
from hsgeo.stats.metrics import ConfusionMatrix, RegressionMetrics

if TYPE_CHECKING:
    import pandas as pd

    from hsgeo.io.raster.normalization import Normalization


@dataclass(frozen=True)
class MappedContent:
    """One quantity of a map. `areas` lists its grades, then the excluded classes."""

    name: str
    unit: str
    statistics: ContentStatistics
    areas: AreaTable
    zones: Mapping[str, ContentStatistics]


def tabulate_contents(contents: Iterable[MappedContent]) -> pd.DataFrame:
    """Return the area tables of `contents` as one, with the column ``target``."""
    import pandas as pd

    tables = [content.areas.to_dataframe().assign(target=content.name) for content in contents]
    return pd.concat(tables, ignore_index=True)


@dataclass(frozen=True)
class MapResult:
    """The results from which a map's sidecars are written.

    `areas` has a table for each of the map's `legends`. A class map has no `contents`.
    """

    name: str
    simulated: bool
    is_true_color: bool
    quicklook: Quicklook
    legends: tuple[Legend, ...]
    areas: tuple[AreaTable, ...]
    contents: tuple[MappedContent, ...]
    normalizations: tuple[Normalization, ...]


@dataclass(frozen=True)
class Comparison:
    """One recipe's held-out scores: a confusion matrix, or regression metrics by target.

    Attributes
    ----------
    calibration
        The same scores on the samples that each fold's model was fitted to, without smoothing.
    bands
        The model's input band count, averaged over the folds.
    calibration_error
        For classes, the mean gap between held-out probabilities and accuracy.
    """

    recipe: str
    validation: ConfusionMatrix | dict[str, RegressionMetrics]
    calibration: ConfusionMatrix | dict[str, RegressionMetrics]
    bands: float
    folds: int
    split_design: ValidationSplit
    calibration_error: float | None = None

    @property
    def split(self) -> str:
        """`split_design` as a phrase."""
        return str(self.split_design)

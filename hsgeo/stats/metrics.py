"""Classification metrics, regression metrics and summary statistics."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np

from hsgeo.language import mark_label
from hsgeo.runtime.array_types import Array, Indices
from hsgeo.runtime.notebook import TabularResult, build_dataframe
from hsgeo.stats.score_intervals import Interval

if TYPE_CHECKING:
    import pandas as pd

_RPD_LIMITS = (1.0, 1.4, 1.8, 2.0, 2.5)
_RPD_RATINGS = (
    mark_label("very poor"),
    mark_label("poor"),
    mark_label("fair"),
    mark_label("good"),
    mark_label("very good"),
    mark_label("excellent"),
)
_RPIQ_LIMITS = (1.7, 2.2)
_RPIQ_RATINGS = (mark_label("low"), mark_label("average"), mark_label("good"))


@dataclass(frozen=True)
class ClassScore:
    """The scores of one class. A score whose denominator is zero is None."""

    samples: int
    producers_accuracy: float | None
    users_accuracy: float | None
    f1: float | None


@dataclass(frozen=True)
class ConfusionMatrix(TabularResult):
    """Sample counts, with true classes in rows and predicted classes in columns.

    Attributes
    ----------
    unrecognized_counts
        By true class, further samples that a map would leave unclassified. They count as errors.
    accuracy_interval
        The 95% confidence interval of `overall_accuracy`, if it is known.

    Examples
    --------
    >>> matrix = ConfusionMatrix(((20, 5), (10, 15)))
    >>> matrix.overall_accuracy, round(matrix.kappa, 3)
    (0.7, 0.4)
    """

    counts: tuple[tuple[int, ...], ...]
    unrecognized_counts: tuple[int, ...] = ()
    accuracy_interval: Interval | None = None

    @classmethod
    def from_labels(cls, true: Indices, predicted: Indices, class_count: int) -> ConfusionMatrix:
        """Count the pairs of `true` and `predicted` class indices, each below `class_count`."""
        cells = np.bincount(true * class_count + predicted, minlength=class_count**2)
        return cls(tuple(map(tuple, cells.reshape(class_count, class_count).tolist())))

    @property
    def overall_accuracy(self) -> float:
        """The fraction of samples that are classified correctly."""
        return float(np.trace(self._matrix) / self._matrix.sum())

    @property
    def kappa(self) -> float:
        """Cohen's kappa: 0 is chance agreement and 1 is perfect agreement."""
        proportions = self._matrix / self._matrix.sum()
        chance = float(proportions.sum(axis=0)[:-1] @ proportions.sum(axis=1))
        return (self.overall_accuracy - chance) / (1 - chance) if chance < 1 else 0.0

    @property
    def per_class(self) -> list[ClassScore]:
        """Producer's accuracy (recall), user's accuracy (precision) and their harmonic mean."""
        matrix = self._matrix
        predicted_counts = matrix.sum(axis=0)[:-1]
        class_counts = zip(matrix.diagonal(), matrix.sum(axis=1), predicted_counts, strict=True)
        return [
            ClassScore(
                samples=int(true_count),
                producers_accuracy=_compute_ratio(correct_count, true_count),
                users_accuracy=_compute_ratio(correct_count, predicted_count),
                f1=_compute_ratio(2 * correct_count, true_count + predicted_count),
            )
            for correct_count, true_count, predicted_count in class_counts
        ]

    @property
    def _matrix(self) -> Array:
        """`counts`, with a last column of the unrecognized samples."""
        return np.c_[np.array(self.counts), self.unrecognized_counts or [0] * len(self.counts)]

    def to_dataframe(self) -> pd.DataFrame:
        """Return `counts`, whose classes are numbered in the order of the model's legend."""
        import pandas as pd

        return pd.DataFrame(self.counts).rename_axis(index="true", columns="predicted")


@dataclass(frozen=True)
class RegressionMetrics(TabularResult):
    """Metrics of predicted against measured values. A ratio whose denominator is zero is None.

    Attributes
    ----------
    nrmse
        RMSE divided by the mean of the measurements.
    bias
        The mean of predicted minus measured.
    rpd, rpiq
        The measurements' standard deviation, and their interquartile range, divided by RMSE.
    rmse_interval
        The 95% confidence interval of `rmse`, if it is known.
    unrecognized_count
        Further samples, which are not scored because a map would leave them without a value.

    Examples
    --------
    >>> measured = np.array([1.0, 2, 3, 4, 5])
    >>> metrics = RegressionMetrics.from_predictions(measured, measured + 0.5)
    >>> metrics.r2, metrics.rmse, metrics.rpiq, metrics.rpd_rating
    (0.875, 0.5, 4.0, 'excellent')
    """

    samples: int
    r2: float | None
    rmse: float
    nrmse: float | None
    mae: float
    bias: float
    rpd: float | None
    rpiq: float | None
    rmse_interval: Interval | None = None
    unrecognized_count: int = 0

    @classmethod
    def from_predictions(cls, measured: Array, predicted: Array) -> RegressionMetrics:
        """Compute the metrics of two ``(sample,)`` arrays."""
        errors = predicted - measured
        sample_count = len(measured)
        mean_squared_error = np.mean(errors**2)
        rmse = float(np.sqrt(mean_squared_error))
        variance = measured.var()
        sample_sd = np.sqrt(variance * sample_count / max(sample_count - 1, 1))
        interquartile_range = np.ptp(np.percentile(measured, [25, 75]))
        return cls(
            samples=sample_count,
            r2=_compute_ratio(variance - mean_squared_error, variance),
            rmse=rmse,
            nrmse=_compute_ratio(rmse, abs(measured.mean())),
            mae=float(np.abs(errors).mean()),
            bias=float(errors.mean()),
            rpd=_compute_ratio(sample_sd, rmse),
            rpiq=_compute_ratio(interquartile_range, rmse),
        )

    @property
    def rpd_rating(self) -> str:
        """The rating on the plant paper's scale, which includes the carbon paper's 1.4 and 2."""
        rpd = np.inf if self.rpd is None else self.rpd
        return _RPD_RATINGS[np.searchsorted(_RPD_LIMITS, rpd)]

    @property
    def rpiq_rating(self) -> str:
        """The rating on the carbon paper's scale."""
        rpiq = np.inf if self.rpiq is None else self.rpiq
        return _RPIQ_RATINGS[np.searchsorted(_RPIQ_LIMITS, rpiq, side="right")]

    def to_dataframe(self) -> pd.DataFrame:
        """Return the metrics as one row."""
        return build_dataframe([asdict(self)])


@dataclass(frozen=True)
class SummaryStatistics:
    """Summary statistics of measurements. `kurtosis` is the excess kurtosis."""

    samples: int
    minimum: float
    median: float
    maximum: float
    mean: float
    sd: float
    cv_percent: float | None
    skewness: float
    kurtosis: float

    @classmethod
    def from_values(cls, values: Array) -> SummaryStatistics:
        """Compute the statistics of a ``(sample,)`` array."""
        mean = float(values.mean())
        sd = float(values.std(ddof=1))
        minimum, median, maximum = np.percentile(values, [0, 50, 100]).tolist()
        z_scores = (values - mean) / values.std()
        return cls(
            samples=len(values),
            minimum=minimum,
            median=median,
            maximum=maximum,
            mean=mean,
            sd=sd,
            cv_percent=_compute_ratio(100 * sd, abs(mean)),
            skewness=float(np.mean(z_scores**3)),
            kurtosis=float(np.mean(z_scores**4) - 3),
        )


def _compute_ratio(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None

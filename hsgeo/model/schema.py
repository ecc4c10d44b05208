"""The stored form of a model's ``model.json``, separate from the in-memory classes.

Each field name of these structs is a key of the file format. Users' files contain them, so they
never change. An unknown key is an error. Only keys that format 1 lacks have defaults.
"""

import re
from typing import Annotated, Literal, Self, cast

from msgspec import Meta, Struct

from hsgeo.core.bare_soil import BareSoilLimits
from hsgeo.core.figures import Figure, SearchScore, Series
from hsgeo.core.legend_schema import StoredLegend
from hsgeo.core.validation_split import DistanceUnit, SplitMethod, ValidationSplit
from hsgeo.model.band_schema import StoredBands
from hsgeo.model.op_schema import StoredOp
from hsgeo.model.spectra_schema import StoredSpectra
from hsgeo.model.types import Target, TrainingMetadata, TrainingOrigin
from hsgeo.stats.intervals import PredictionIntervals
from hsgeo.stats.metrics import ConfusionMatrix, RegressionMetrics, SummaryStatistics

_PositiveFloat = Annotated[float, Meta(gt=0)]


class _StoredStruct(Struct, forbid_unknown_fields=True):
    pass


class StoredSeries(_StoredStruct):
    name: str
    x: tuple[float, ...]
    y: tuple[float | None, ...]

    @classmethod
    def from_series(cls, series: Series) -> Self:
        return cls(name=series.name, x=series.x, y=series.y)

    def to_series(self) -> Series:
        return Series(name=self.name, x=self.x, y=self.y)


class StoredFigure(_StoredStruct):
    title: str
    x_label: str
    y_label: str
    series: tuple[StoredSeries, ...]
    style: Literal["lines", "stems", "points"]
    note: str
    diagonal: bool

    @classmethod
    def from_figure(cls, figure: Figure) -> Self:
        return cls(
            title=figure.title,
            x_label=figure.x_label,
            y_label=figure.y_label,
            series=tuple(map(StoredSeries.from_series, figure.series)),
            style=figure.style,
            note=figure.note,
            diagonal=figure.diagonal,
        )

    def to_figure(self) -> Figure:
        return Figure(
            title=self.title,
            x_label=self.x_label,
            y_label=self.y_label,
            series=tuple(stored.to_series() for stored in self.series),
            style=self.style,
            note=self.note,
            diagonal=self.diagonal,
        )


class StoredSearchScore(_StoredStruct):
    step: str
    optimiser: str
    evaluations: int
    measure: str
    score: float
    chosen: dict[str, str | int | float | bool]
    target: str

    @classmethod
    def from_search(cls, search: SearchScore) -> Self:
        return cls(
            step=search.step,
            optimiser=search.optimiser,
            evaluations=search.evaluations,
            measure=search.measure,
            score=search.score,
            chosen=search.chosen,
            target=search.target,
        )

    def to_search(self) -> SearchScore:
        return SearchScore(
            step=self.step,
            optimiser=self.optimiser,
            evaluations=self.evaluations,
            measure=self.measure,
            score=self.score,
            chosen=self.chosen,
            target=self.target,
        )


class StoredSplit(_StoredStruct):
    method: SplitMethod
    group_column: str
    distance: float
    map_distance: float
    unit: DistanceUnit

    @classmethod
    def from_split(cls, split: ValidationSplit) -> Self:
        return cls(
            method=split.method,
            group_column=split.group_column,
            distance=split.distance,
            map_distance=split.map_distance,
            unit=split.unit,
        )

    def to_split(self) -> ValidationSplit:
        return ValidationSplit(
            method=self.method,
            group_column=self.group_column,
            distance=self.distance,
            map_distance=self.map_distance,
            unit=self.unit,
        )


def _parse_format_1_split(phrase: str) -> ValidationSplit:
    """Return the split that format 1 stored as an English `phrase`."""
    if match := re.fullmatch(r'groups of "(.*)"', phrase, re.DOTALL):
        return ValidationSplit(SplitMethod.USER_GROUPS, group_column=match[1])
    if match := re.fullmatch(r"spatial blocks of (\S+) (m|pixels|map units)", phrase):
        block_size = float(match[1].replace(",", ""))
        unit = cast("DistanceUnit", match[2])
        return ValidationSplit(SplitMethod.SPATIAL_BLOCKS, distance=block_size, unit=unit)
    methods = {
        "random samples": SplitMethod.RANDOM_SAMPLES,
        "random polygons": SplitMethod.RANDOM_POLYGONS,
        "a Kennard-Stone third": SplitMethod.KENNARD_STONE,
        "an SPXY third": SplitMethod.SPXY,
    }
    return ValidationSplit(methods.get(phrase, SplitMethod.NONE))


class StoredTrainingMetadata(_StoredStruct):
    source: str
    simulated: bool
    laboratory: bool
    resampled: bool
    values: Literal["reflectance", "absorbance"]
    samples: int
    dropped: dict[str, int]
    recipe_name: str
    recipe: str
    seed: int
    versions: dict[str, str]
    folds: int
    split: str
    searches: tuple[StoredSearchScore, ...]
    figures: tuple[StoredFigure, ...]
    caveat: str
    origin: TrainingOrigin | None = None
    split_design: StoredSplit | None = None

    @classmethod
    def from_metadata(cls, metadata: TrainingMetadata) -> Self:
        return cls(
            source=metadata.source,
            simulated=metadata.simulated,
            laboratory=metadata.laboratory,
            resampled=metadata.resampled,
            values=metadata.values,
            samples=metadata.samples,
            dropped=metadata.dropped,
            recipe_name=metadata.recipe_name,
            recipe=metadata.recipe,
            seed=metadata.seed,
            versions=metadata.versions,
            folds=metadata.folds,
            split=metadata.split,
            searches=tuple(map(StoredSearchScore.from_search, metadata.searches)),
            figures=tuple(map(StoredFigure.from_figure, metadata.figures)),
            caveat=metadata.caveat,
            origin=metadata.origin,
            split_design=StoredSplit.from_split(metadata.split_design),
        )

    def to_metadata(self) -> TrainingMetadata:
        # Format 1 has no origin. Only its library models have a caveat.
        format_1_origin = TrainingOrigin.LIBRARY if self.caveat else TrainingOrigin.SAMPLES
        design = self.split_design
        split = design.to_split() if design else _parse_format_1_split(self.split)
        return TrainingMetadata(
            source=self.source,
            simulated=self.simulated,
            laboratory=self.laboratory,
            resampled=self.resampled,
            values=self.values,
            samples=self.samples,
            dropped=self.dropped,
            recipe_name=self.recipe_name,
            recipe=self.recipe,
            seed=self.seed,
            versions=self.versions,
            folds=self.folds,
            split_design=split,
            searches=tuple(stored.to_search() for stored in self.searches),
            figures=tuple(stored.to_figure() for stored in self.figures),
            caveat=self.caveat,
            origin=self.origin or format_1_origin,
        )


class StoredConfusionMatrix(_StoredStruct):
    counts: tuple[tuple[int, ...], ...]
    unrecognised: tuple[int, ...] = ()
    accuracy_interval: tuple[float, float] | None = None

    @classmethod
    def from_matrix(cls, matrix: ConfusionMatrix) -> Self:
        return cls(
            counts=matrix.counts,
            unrecognised=matrix.unrecognized_counts,
            accuracy_interval=matrix.accuracy_interval,
        )

    def to_matrix(self) -> ConfusionMatrix:
        return ConfusionMatrix(
            counts=self.counts,
            unrecognized_counts=self.unrecognised,
            accuracy_interval=self.accuracy_interval,
        )


class StoredSummaryStatistics(_StoredStruct):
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
    def from_statistics(cls, statistics: SummaryStatistics) -> Self:
        return cls(
            samples=statistics.samples,
            minimum=statistics.minimum,
            median=statistics.median,
            maximum=statistics.maximum,
            mean=statistics.mean,
            sd=statistics.sd,
            cv_percent=statistics.cv_percent,
            skewness=statistics.skewness,
            kurtosis=statistics.kurtosis,
        )

    def to_statistics(self) -> SummaryStatistics:
        return SummaryStatistics(
            samples=self.samples,
            minimum=self.minimum,
            median=self.median,
            maximum=self.maximum,
            mean=self.mean,
            sd=self.sd,
            cv_percent=self.cv_percent,
            skewness=self.skewness,
            kurtosis=self.kurtosis,
        )


class StoredRegressionMetrics(_StoredStruct):
    samples: int
    r2: float | None
    rmse: float
    nrmse: float | None
    mae: float
    bias: float
    rpd: float | None
    rpiq: float | None
    rmse_interval: tuple[float, float] | None = None
    unrecognised: int = 0

    @classmethod
    def from_metrics(cls, metrics: RegressionMetrics) -> Self:
        return cls(
            samples=metrics.samples,
            r2=metrics.r2,
            rmse=metrics.rmse,
            nrmse=metrics.nrmse,
            mae=metrics.mae,
            bias=metrics.bias,
            rpd=metrics.rpd,
            rpiq=metrics.rpiq,
            rmse_interval=metrics.rmse_interval,
            unrecognised=metrics.unrecognized_count,
        )

    def to_metrics(self) -> RegressionMetrics:
        return RegressionMetrics(
            samples=self.samples,
            r2=self.r2,
            rmse=self.rmse,
            nrmse=self.nrmse,
            mae=self.mae,
            bias=self.bias,
            rpd=self.rpd,
            rpiq=self.rpiq,
            rmse_interval=self.rmse_interval,
            unrecognized_count=self.unrecognised,
        )


class StoredIntervals(_StoredStruct):
    lowest: float
    highest: float
    unit: float
    powers: tuple[float, float]
    errors: tuple[float, ...]
    samples: int

    @classmethod
    def from_intervals(cls, intervals: PredictionIntervals) -> Self:
        return cls(
            lowest=intervals.min_measured,
            highest=intervals.max_measured,
            unit=intervals.magnitude_step,
            powers=intervals.exponents,
            errors=intervals.error_quantiles,
            samples=intervals.sample_count,
        )

    def to_intervals(self) -> PredictionIntervals:
        return PredictionIntervals(
            min_measured=self.lowest,
            max_measured=self.highest,
            magnitude_step=self.unit,
            exponents=self.powers,
            error_quantiles=self.errors,
            sample_count=self.samples,
        )


class StoredTarget(_StoredStruct):
    name: str
    unit: str
    measured: StoredSummaryStatistics
    breaks: tuple[float, ...]
    validation: StoredRegressionMetrics | None
    intervals: StoredIntervals

    @classmethod
    def from_target(cls, target: Target) -> Self:
        return cls(
            name=target.name,
            unit=target.unit,
            measured=StoredSummaryStatistics.from_statistics(target.measured),
            breaks=target.breaks,
            validation=StoredRegressionMetrics.from_metrics(target.validation)
            if target.validation
            else None,
            intervals=StoredIntervals.from_intervals(target.intervals),
        )

    def to_target(self) -> Target:
        return Target(
            name=self.name,
            unit=self.unit,
            measured=self.measured.to_statistics(),
            breaks=self.breaks,
            validation=self.validation.to_metrics() if self.validation else None,
            intervals=self.intervals.to_intervals(),
        )


class StoredBareSoilLimits(_StoredStruct):
    max_ndwi: float
    max_ndvi: float
    max_cai: float

    @classmethod
    def from_limits(cls, limits: BareSoilLimits) -> Self:
        return cls(max_ndwi=limits.max_ndwi, max_ndvi=limits.max_ndvi, max_cai=limits.max_cai)

    def to_limits(self) -> BareSoilLimits:
        return BareSoilLimits(max_ndwi=self.max_ndwi, max_ndvi=self.max_ndvi, max_cai=self.max_cai)


class StoredClassification(_StoredStruct, tag_field="task", tag="classification"):
    legend: StoredLegend
    class_samples: tuple[int, ...]
    validation: StoredConfusionMatrix | None
    smoothing: Annotated[float, Meta(ge=0, le=100)]


class StoredRegression(_StoredStruct, tag_field="task", tag="regression"):
    targets: tuple[StoredTarget, ...]
    bare_soil: StoredBareSoilLimits | None


class Manifest(_StoredStruct):
    format: int
    bands: StoredBands
    ops: list[StoredOp]
    novelty_ops: list[StoredOp]
    brightness: _PositiveFloat
    record: StoredTrainingMetadata
    outcome: StoredClassification | StoredRegression
    training_spectra: tuple[StoredSpectra, ...] = ()


class ManifestVersion(Struct):
    """The one key that the manifests of all format versions have."""

    format: int

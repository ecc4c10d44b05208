"""The `Step` base class, its input (`TrainingData`) and its output (`StepResult`)."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from hsgeo.core.bands import Bands
from hsgeo.core.bare_soil import BareSoilLimits
from hsgeo.core.figures import Figure, SearchScore
from hsgeo.language import mark_label
from hsgeo.messages import Message
from hsgeo.ops import Banded, Chain, Op
from hsgeo.ops.neighborhood import Neighborhood
from hsgeo.options.types import Task
from hsgeo.runtime.array_types import Array, Indices, Mask
from hsgeo.search.histogram_forest import QuickForest
from hsgeo.stats import folds, pls
from hsgeo.stats.metrics import ConfusionMatrix

ClassificationMetric = Literal["accuracy", "kappa"]

CLASSIFICATION_ONLY: tuple[Task, ...] = ("classification",)
REGRESSION_ONLY: tuple[Task, ...] = ("regression",)

# The desertification paper scores its searches on 30% of the samples.
_HOLDOUT_FRACTION = 0.3
_BASELINE_TREE_DEPTH = 32
_BASELINE_MAX_COMPONENTS = 15
_BASELINE_FOLD_COUNT = 5


class StepRole(StrEnum):
    """The function of a step in a recipe."""

    PREPROCESSING = "preprocessing"
    SCREENING = "screening"
    SELECTION = "selection"
    MODEL = "model"


class SpectralQuantity(StrEnum):
    """The quantity that spectra contain. The value is its axis label: compare members only."""

    REFLECTANCE = mark_label("Reflectance")
    ABSORBANCE = "log(1/R)"
    FIRST_DERIVATIVE = mark_label("First derivative")
    SECOND_DERIVATIVE = mark_label("Second derivative")
    STANDARD_NORMAL_VARIATE = "SNV"
    CONTINUUM_REMOVED = mark_label("Continuum removed")
    WAVELET_COEFFICIENTS = mark_label("Wavelet coefficients")


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The data that a step is fitted to: in validation, the training folds only.

    Attributes
    ----------
    spectra
        ``(sample, band)``, the output of the preceding steps.
    y
        Each sample's class, as an index into `names`, or its target value. For several targets
        the shape is ``(sample, target)``, with NaN for missing measurements.
    group_ids
        Equal for samples that must stay in one fold, such as those of one spatial cluster.
    names
        The class names or the target names.
    quantity
        The quantity that `spectra` contain after the preceding steps.
    is_laboratory
        Whether the spectra come from a laboratory or field spectrometer instead of an image.
    """

    spectra: Array
    bands: Bands
    y: Array
    group_ids: Indices
    names: tuple[str, ...]
    task: Task = field(kw_only=True)
    quantity: SpectralQuantity = SpectralQuantity.REFLECTANCE
    is_laboratory: bool = False
    neighborhood: Neighborhood | None = None
    workers: int | None = None
    device: str = "auto"

    @classmethod
    def from_unlabeled(cls, spectra: Array, bands: Bands) -> TrainingData:
        """Wrap `spectra` with placeholder labels, for unsupervised steps."""
        sample_count = len(spectra)
        y = np.zeros(sample_count, int)
        return cls(spectra, bands, y, np.arange(sample_count), ("",), task="classification")

    @property
    def strata(self) -> Indices:
        """Each sample's class or quintile, by which folds are balanced."""
        return folds.compute_quintiles(self.y) if self.task == "regression" else self.y

    @property
    def target_matrix(self) -> Array:
        """`y` as ``(sample, target)``, for any number of targets."""
        return self.y.reshape(len(self.y), -1)

    def select_samples(self, selection: Mask | Indices) -> TrainingData:
        """Return the samples at `selection`."""
        return replace(
            self,
            spectra=self.spectra[selection],
            y=self.y[selection],
            group_ids=self.group_ids[selection],
            neighborhood=self.neighborhood and self.neighborhood.select_samples(selection),
        )

    def split_by_target(self) -> list[TrainingData]:
        """Return one data set per target, with the samples in which that target was measured."""
        columns = zip(self.target_matrix.T, self.names, strict=True)
        return [
            replace(self, y=y, names=(name,)).select_samples(np.isfinite(y)) for y, name in columns
        ]

    def apply_step(self, result: StepResult) -> TrainingData:
        """Return the samples that `result` retains, transformed by its ops."""
        data = self if result.sample_mask is None else self.select_samples(result.sample_mask)
        return replace(
            data,
            spectra=Chain(result.ops).transform_table(data.spectra, self.workers),
            bands=result.bands,
            quantity=result.quantity or self.quantity,
            neighborhood=data.neighborhood and data.neighborhood.append_ops(result.ops),
        )

    def assign_inner_folds(self, fold_count: int, rng: np.random.Generator) -> Indices:
        """Return each sample's fold, numbered consecutively, for cross-validation inside a step."""
        group_ids = self.group_ids if len(np.unique(self.group_ids)) > 2 else np.arange(len(self.y))
        fold_ids = folds.assign_folds(self.strata, group_ids, fold_count, rng)
        return np.unique(fold_ids, return_inverse=True)[1]

    def split_holdout(self, rng: np.random.Generator) -> HoldoutSplit:
        """Split off a holdout set on which a search scores its candidates."""
        test_mask = folds.split_holdout(self.strata, self.group_ids, _HOLDOUT_FRACTION, rng)
        return HoldoutSplit(
            self.select_samples(~test_mask),
            self.select_samples(test_mask),
            int(rng.integers(2**31)),
        )


@dataclass(frozen=True, eq=False)
class HoldoutSplit:
    """A train/test split of the training data, and the seed common to all search candidates."""

    train: TrainingData
    test: TrainingData
    seed: int

    @cached_property
    def histogram_forest(self) -> QuickForest:
        return QuickForest(self.train.spectra, self.train.y, self.test.spectra, self.seed)

    def compute_error(self, predicted: Array, metric: ClassificationMetric = "accuracy") -> float:
        """Return 1 - `metric` for classification, and RMSE / SD of the target for regression."""
        if self.test.task == "regression":
            errors = predicted.reshape(self.test.y.shape) - self.test.y
            errors /= np.maximum(np.nanstd(self.train.y, axis=0), 1e-12)
            return float(np.sqrt(np.nanmean(errors**2)))
        confusion = ConfusionMatrix.from_labels(self.test.y, predicted, len(self.test.names))
        return 1 - (confusion.kappa if metric == "kappa" else confusion.overall_accuracy)

    def predict_baseline(self) -> Array:
        """Predict the test set with a decision tree or PLSR, to score a preprocessing step."""
        if self.train.task == "classification":
            return self.histogram_forest.predict_with_tree(_BASELINE_TREE_DEPTH)
        fold_ids = self.train.assign_inner_folds(
            _BASELINE_FOLD_COUNT, np.random.default_rng(self.seed)
        )
        model = pls.fit_regression(
            self.train.spectra, self.train.y, fold_ids, _BASELINE_MAX_COMPONENTS
        )
        return self.test.spectra @ model.coefficients + model.intercept


@dataclass(frozen=True)
class StepResult:
    """The ops of a fitted step, and their output bands.

    Attributes
    ----------
    quantity
        The quantity that the ops output, or None if they leave it unchanged.
    figures
        Builds the charts. Called for the final model only, to save time in the folds.
    sample_mask
        The training samples that later steps are fitted to, or None for all.
    held_out
        A model's cross-validated prediction of each training sample.
    smoothing
        The sigma, in pixels, of the Gaussian filter to apply to class probabilities.
    """

    ops: tuple[Op, ...]
    bands: Bands
    quantity: SpectralQuantity | None = None
    figures: Callable[[], list[Figure]] = field(default=list)
    searches: tuple[SearchScore, ...] = ()
    sample_mask: Mask | None = None
    held_out: Array | None = None
    smoothing: float = 0.0
    bare_soil: BareSoilLimits | None = None

    @classmethod
    def from_band_indices(cls, band_indices: Indices, bands: Bands, **fields: Any) -> StepResult:
        """Return the result of a step that only selects `band_indices` from `bands`."""
        return cls(
            (Banded.from_selection(band_indices, len(bands)),),
            bands.select_bands(band_indices),
            **fields,
        )

    @classmethod
    def from_model_ops(cls, *ops: Op, **fields: Any) -> StepResult:
        """Return the result of a model, whose `ops` output class probabilities or targets."""
        return cls(ops, Bands.from_count(ops[-1].n_out), **fields)


@dataclass(frozen=True, kw_only=True)
class Step:
    """A recipe step. Its fields are its settings, its TOML schema and its reference page."""

    role: ClassVar[StepRole] = StepRole.PREPROCESSING
    tasks: ClassVar[tuple[Task, ...]] = CLASSIFICATION_ONLY + REGRESSION_ONLY
    # Whether a model fits several targets jointly.
    is_multi_target: ClassVar[bool] = False

    @property
    def is_supervised(self) -> bool:
        return self.role != StepRole.PREPROCESSING

    @property
    def is_spatial(self) -> bool:
        return False

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        """Fit the step to `data`."""
        raise NotImplementedError

    def check_environment(self, device: str) -> None:
        """Raise an error, before any fitting, if a required library or `device` is unavailable."""

    def describe_workload(self) -> Message | None:
        """Describe the cost of one fit, or return None if it is negligible."""
        return None

    def predict_holdout(self, split: HoldoutSplit) -> Array:
        """Fit to `split.train` and predict `split.test`, to compare these settings with others."""
        result = self.fit(split.train, np.random.default_rng(split.seed))
        # The result's sample mask refers to the training samples, so it is omitted here.
        test = split.test.apply_step(StepResult(result.ops, result.bands, result.quantity))
        if self.role != StepRole.MODEL:
            return HoldoutSplit(split.train.apply_step(result), test, split.seed).predict_baseline()
        return test.spectra if test.task == "regression" else test.spectra.argmax(axis=1)

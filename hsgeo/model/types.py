"""Trained models and their training metadata."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hsgeo.core.bands import Bands
from hsgeo.core.bare_soil import BareSoilLimits
from hsgeo.core.figures import Figure, SearchScore
from hsgeo.core.legend import Legend, MapClass
from hsgeo.core.validation_split import ValidationSplit
from hsgeo.errors import CalibrationError, OptionError, suggest_choices
from hsgeo.io.raster.lattice import LatticeSample, SpectraSample
from hsgeo.messages import get_logger
from hsgeo.model.review import SampleReview
from hsgeo.ops import Banded, Branches, Chain, Op
from hsgeo.options.types import Values
from hsgeo.runtime.array_types import Array, PixelBatch
from hsgeo.runtime.notebook import TabularResult, build_dataframe
from hsgeo.stats.intervals import PredictionIntervals
from hsgeo.stats.metrics import ConfusionMatrix, RegressionMetrics, SummaryStatistics

if TYPE_CHECKING:
    import pandas as pd

log = get_logger(__name__)

# A wrong scale is a factor of 10 or more; season and land cover change brightness far less.
_MAX_BRIGHTNESS_RATIO = 6.0


class TrainingOrigin(StrEnum):
    """The source of a model's training spectra, which determines how a scene is checked."""

    SAMPLES = "samples"
    LIBRARY = "library"


@dataclass(frozen=True)
class TrainingMetadata:
    """The inputs, settings and diagnostics of a model's training.

    Attributes
    ----------
    laboratory
        Whether the spectra are laboratory or field measurements, not image pixels.
    resampled
        Whether the spectra were resampled to another sensor's bands.
    values
        The quantity in the table of spectra.
    samples, dropped
        The number of samples used, and the number excluded for each reason.
    recipe
        TOML with every default written out. With the seed and versions, it reproduces the model.
    folds, split_design
        The number of validation folds, and how they were assigned.
    caveat
        For a model trained without local samples, the warning that accompanies each of its maps.
    """

    source: str
    simulated: bool
    laboratory: bool
    resampled: bool
    values: Values
    samples: int
    dropped: dict[str, int]
    recipe_name: str
    recipe: str
    seed: int
    versions: dict[str, str]
    folds: int
    split_design: ValidationSplit = field(default_factory=ValidationSplit)
    searches: tuple[SearchScore, ...] = ()
    figures: tuple[Figure, ...] = ()
    caveat: str = ""
    origin: TrainingOrigin = TrainingOrigin.SAMPLES

    @property
    def split(self) -> str:
        """`split_design` as a phrase."""
        return str(self.split_design)


@dataclass(frozen=True, eq=False, repr=False)
class Model(TabularResult):
    """Ops whose input is reflectance in `bands`. A model is a `ClassModel` or a `ContentModel`.

    Attributes
    ----------
    bands
        Only the bands that the result depends on.
    source_band_count
        The number of bands in the training data.
    novelty_ops
        Compute one value for each spectrum, which exceeds 1 outside the training distribution.
    brightness
        `compute_brightness` of the training spectra, against which a scene's scale is checked.
    review
        Each sample's held-out prediction. None if the model was loaded, or was not validated.
    training_spectra
        A lattice of pixels from each training scene, or else some of the table's spectra, with
        which other scenes are compared. A model of format 1 has none.
    """

    bands: Bands
    source_band_count: int
    ops: tuple[Op, ...]
    novelty_ops: tuple[Op, ...]
    brightness: float
    record: TrainingMetadata
    review: SampleReview | None = field(default=None, kw_only=True)
    training_spectra: tuple[SpectraSample, ...] = field(default=(), kw_only=True)

    @property
    def lattice_samples(self) -> list[LatticeSample]:
        return [sample for sample in self.training_spectra if isinstance(sample, LatticeSample)]

    @cached_property
    def chain(self) -> Chain:
        return Chain(self.ops)

    @cached_property
    def chain_with_novelty(self) -> Chain:
        """The novelty as the first row, and then the rows of `chain`, from one pass."""
        return Chain([Branches((self.novelty_ops, self.ops))])

    def compute_novelty(self, batch: PixelBatch) -> Array:
        """Return the novelty of each pixel of a ``(band, pixel)`` batch."""
        return self._novelty_chain(batch)[0]

    def require_similar_scale(self, spectra: Array, name: str, has_explicit_scale: bool) -> None:
        """Reject `spectra` that are about ten times brighter or darker than the training spectra.

        With `has_explicit_scale`, only warn. `name` identifies the input in messages.
        """
        input_brightness = compute_brightness(spectra)
        ratio = input_brightness / self.brightness
        if np.isnan(ratio) or 1 / _MAX_BRIGHTNESS_RATIO < ratio < _MAX_BRIGHTNESS_RATIO:
            return
        training_brightness = self.brightness
        mismatch = (
            t"The brightest spectra of {name} have a reflectance of {input_brightness:.3g}, but "
            t"those of the model's training samples have {training_brightness:.3g}."
        )
        if not has_explicit_scale:
            raise CalibrationError(
                t"{mismatch} One of them has the wrong scale, or is radiance. Set `scale` to the "
                t"correct factor, such as 0.0001."
            )
        log.warning(t"{mismatch} Check `scale`.")

    @cached_property
    def _novelty_chain(self) -> Chain:
        return Chain(self.novelty_ops)


@dataclass(frozen=True, eq=False, repr=False)
class ClassModel(Model):
    """A model that predicts a probability for each class of `legend`.

    Attributes
    ----------
    validation
        The confusion matrix of the held-out predictions, or None if validation was skipped.
    smoothing
        The sigma in pixels of the Gaussian that smooths a map's probabilities, or 0.
    """

    legend: Legend
    class_sample_counts: tuple[int, ...]
    validation: ConfusionMatrix | None
    smoothing: float

    def __repr__(self) -> str:
        recipe_name = self.record.recipe_name
        class_count = len(self.legend.classes)
        return f"<ClassModel: {recipe_name}, {len(self.bands)} bands, {class_count} classes>"

    @cached_property
    def class_means(self) -> SpectraSample | None:
        """The mean spectrum of each class, from the first chart, which every format contains."""
        series = self.record.figures[0].series if self.record.figures else ()
        if len(series) != len(self.legend.classes) or self.bands.wavelength_nm is None:
            return None
        means = np.array([line.y for line in series], float)
        valid_mask = np.isfinite(means).all(axis=0)
        bands = Bands.from_wavelengths(np.array(series[0].x)[valid_mask])
        return SpectraSample(bands, means[:, valid_mask])

    def apply_legend(self, legend: Legend) -> ClassModel:
        """Return a copy whose classes have the names, colors and groups of `legend`."""
        classes = tuple(_restyle_class(map_class, legend) for map_class in self.legend.classes)
        return replace(self, legend=Legend(classes))

    def to_dataframe(self) -> pd.DataFrame:
        """Return a row for each class, with its held-out scores if the model was validated."""
        rows = [{"code": entry.code, "class": entry.name} for entry in self.legend.classes]
        for row, score in zip(
            rows, self.validation.per_class if self.validation else (), strict=False
        ):
            row.update(asdict(score))
        return build_dataframe(rows)


@dataclass(frozen=True)
class Target:
    """A content that a model predicts. `breaks` are the default limits of its grades."""

    name: str
    unit: str
    measured: SummaryStatistics
    breaks: tuple[float, ...]
    validation: RegressionMetrics | None
    intervals: PredictionIntervals


@dataclass(frozen=True, eq=False, repr=False)
class ContentModel(Model):
    """A model that predicts each of its `targets`: only on bare soil, if `bare_soil` is set."""

    targets: tuple[Target, ...]
    bare_soil: BareSoilLimits | None

    def __repr__(self) -> str:
        names = ", ".join(target.name for target in self.targets)
        return f"<ContentModel: {self.record.recipe_name}, {len(self.bands)} bands, {names}>"

    @property
    def validation(self) -> dict[str, RegressionMetrics]:
        """The held-out metrics by target name. Empty if validation was skipped."""
        return {target.name: target.validation for target in self.targets if target.validation}

    def add_intervals(self, values: Array, novelty: Array, level: float) -> None:
        """In ``(target, 3, pixel)`` `values`, set rows 1 and 2 to the bounds of row 0."""
        for target, rows in zip(self.targets, values, strict=True):
            rows[1], rows[2] = target.intervals.compute_bounds(rows[0], novelty, level)

    def select_targets(self, names: Sequence[str]) -> ContentModel:
        """Return a copy that predicts only the targets in `names`, in that order."""
        target_names = [target.name for target in self.targets]
        for name in names:
            if name not in target_names:
                hint = suggest_choices(name, target_names)
                raise OptionError(t'The model has no target "{name}". {hint}')
        indices = [target_names.index(name) for name in dict.fromkeys(names)]
        ops = (*self.ops, Banded.from_selection(np.array(indices), len(target_names)))
        return replace(self, ops=ops, targets=tuple(self.targets[index] for index in indices))

    def to_dataframe(self) -> pd.DataFrame:
        """Return a row for each target, with its held-out scores if the model was validated."""
        return build_dataframe(
            {"target": target.name, "unit": target.unit}
            | (asdict(target.validation) if target.validation else {})
            for target in self.targets
        )


def compute_brightness(spectra: Array) -> float:
    """Return the 95th percentile of the mean absolute reflectance of ``(sample, band)`` spectra.

    Spectra with missing values are ignored. If no spectrum is complete, return NaN.
    """
    means = np.abs(spectra).mean(axis=1, dtype=float)
    means = means[np.isfinite(means)]
    return float(np.percentile(means, 95)) if len(means) else float("nan")


def _restyle_class(map_class: MapClass, legend: Legend) -> MapClass:
    # A class that is named after its code was an integer label. Others are matched by name.
    name, code = map_class.name, map_class.code
    match = legend.find_class(code if name == str(code) else name)
    if match is None:
        log.warning(t'The legend does not list the class "{name}".')
        return map_class
    color = match.color or map_class.color
    return MapClass(code, match.name, color, match.groups, match.aliases, match.role)

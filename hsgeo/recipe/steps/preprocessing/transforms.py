"""Spectral transforms: derivatives, smoothing, absorbance and normalization."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from hsgeo.core.bands import Bands
from hsgeo.errors import RecipeError
from hsgeo.ops import Banded, Continuum, Msc, Op, Pointwise, Snv
from hsgeo.recipe.steps.base import SpectralQuantity, Step, StepResult, TrainingData
from hsgeo.runtime.array_types import Array

_QUANTITY_BY_DERIVATIVE_ORDER = {
    1: SpectralQuantity.FIRST_DERIVATIVE,
    2: SpectralQuantity.SECOND_DERIVATIVE,
}
# One count of reflectance x 10000. Lower values are noise, and may be negative.
_MIN_REFLECTANCE = 1e-4


@dataclass(frozen=True, kw_only=True)
class Derivative(Step):
    """First or second derivative with respect to wavelength, by central differences.

    Differences are one-sided at the ends of a segment. An isolated band has no derivative, and
    is dropped.
    """

    order: Annotated[int, Meta(ge=1, le=2, description="Derivative order.")] = 1

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        return _filter_segments(data.bands, self.order, self._build_matrix)

    def _build_matrix(self, axis: Array) -> Array:
        matrix: Any = np.eye(len(axis))
        for _ in range(self.order):
            matrix = np.gradient(matrix, axis, axis=0)
        return matrix


@dataclass(frozen=True, kw_only=True)
class SavitzkyGolay(Step):
    """Savitzky-Golay filter: the value or derivative of a polynomial fitted around each band.

    The ends of a segment use the first or last full window, so no band is lost.
    """

    window: Annotated[
        int, Meta(ge=3, le=501, description="Window length in bands, rounded up to an odd number.")
    ] = 11
    order: Annotated[int, Meta(ge=1, le=6, description="Polynomial degree.")] = 2
    derivative: Annotated[
        int, Meta(ge=0, le=2, description="Derivative order; 0 is smoothing only.")
    ] = 0

    def __post_init__(self) -> None:
        if not self.derivative <= self.order < self._odd_window:
            raise RecipeError(
                t"order ({self.order}) must be at least derivative ({self.derivative}) "
                t"and less than window ({self.window})."
            )

    @property
    def _odd_window(self) -> int:
        return self.window | 1

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        return _filter_segments(data.bands, self.derivative, self._build_matrix)

    def _build_matrix(self, axis: Array) -> Array:
        from scipy.signal import savgol_filter

        window = min(self._odd_window, len(axis))
        order = min(self.order, window - 1)
        matrix = savgol_filter(np.eye(len(axis)), window, order, self.derivative, axis=0)
        if not self.derivative:
            return matrix
        return matrix / np.gradient(axis)[:, None] ** self.derivative


@dataclass(frozen=True, kw_only=True)
class Absorbance(Step):
    """Apparent absorbance, log10(1/R). Reflectance is clipped to a minimum of 0.0001."""

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        band_count = len(data.bands)
        logarithm = Pointwise(band_count, "log", _MIN_REFLECTANCE)
        scaling = Banded.from_scale(np.full(band_count, -1 / np.log(10)))
        return StepResult((logarithm, scaling), data.bands, SpectralQuantity.ABSORBANCE)


@dataclass(frozen=True, kw_only=True)
class StandardNormalVariate(Step):
    """Standard normal variate (SNV): scale each spectrum to mean 0 and standard deviation 1."""

    detrend: Annotated[bool, Meta(description="Then subtract a fitted quadratic trend.")] = False

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        axis = data.bands.axis
        ops: list[Op] = [Snv(len(axis))]
        if self.detrend:
            basis = np.linalg.qr(np.vander(axis - axis.mean(), 3))[0]
            identity = np.eye(len(axis))
            ops += [
                Banded.from_matrix(np.r_[identity, basis.T]),
                Banded.from_matrix(np.c_[identity, -basis]),
            ]
        return StepResult(tuple(ops), data.bands, SpectralQuantity.STANDARD_NORMAL_VARIATE)


@dataclass(frozen=True, kw_only=True)
class ScatterCorrection(Step):
    """Multiplicative scatter correction (MSC), with the mean training spectrum as reference."""

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        return StepResult((Msc(data.spectra.mean(axis=0, dtype=float)),), data.bands)


@dataclass(frozen=True, kw_only=True)
class ContinuumRemoval(Step):
    """Divide each spectrum by its upper convex hull, to isolate its absorption features."""

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        if np.any(np.diff(data.bands.axis) <= 0):
            raise RecipeError(
                t"Wavelengths are not increasing, because the detectors overlap. "
                t"Add drop_bands before this step."
            )
        return StepResult(
            (Continuum(data.bands.axis),), data.bands, SpectralQuantity.CONTINUUM_REMOVED
        )


def _filter_segments(
    bands: Bands, derivative_order: int, build_matrix: Callable[[Array], Array]
) -> StepResult:
    """Filter each segment by ``build_matrix(wavelengths)``, dropping those that are too short."""
    from scipy import sparse

    min_length = derivative_order + 1
    segments = [
        segment
        for segment in bands.get_segment_slices()
        if segment.stop - segment.start >= min_length
    ]
    if not segments:
        raise RecipeError(
            t"The step requires at least {min_length} adjacent bands. "
            t"Move it before band selection."
        )
    band_indices = np.r_[tuple(segments)]
    blocks = [sparse.csr_array(build_matrix(bands.axis[segment])) for segment in segments]
    ops = (
        Banded.from_selection(band_indices, len(bands)),
        Banded.from_matrix(sparse.block_diag(blocks)),
    )
    quantity = _QUANTITY_BY_DERIVATIVE_ORDER.get(derivative_order)
    return StepResult(ops, bands.select_bands(band_indices), quantity)

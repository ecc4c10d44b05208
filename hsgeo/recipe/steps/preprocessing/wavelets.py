"""Wavelet denoising steps, and wavelet coefficients as features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from hsgeo.core.figures import Figure, SearchScore, build_spectra_figure
from hsgeo.language import mark_label
from hsgeo.ops import Banded, Branches, Chain, Eemd, Op
from hsgeo.recipe.steps.base import SpectralQuantity, Step, StepResult, TrainingData
from hsgeo.recipe.steps.preprocessing import wavelet_trees as trees
from hsgeo.runtime.array_types import Array
from hsgeo.stats.correlation import compute_pearson

Wavelet = Annotated[
    Literal[
        "bior1.1", "bior3.1", "coif1", "coif2", "db2", "db3", "db4", "db5", "haar", "rbio2.2",
        "sym2", "sym3", "sym5",
    ],
    Meta(description="Mother wavelet."),
]  # fmt: skip
Threshold = Annotated[float, Meta(ge=0, le=1e9, description="Soft threshold, in `unit`.")]

_MAX_ENTROPY_LEVEL = 6
_CLASSIFICATION_ENTROPY_LEVEL = 3
# An entropy packet's level is scored on this fraction of the bands: the most correlated ones.
_TOP_BAND_FRACTION = 0.1


@dataclass(frozen=True, kw_only=True)
class _ShrinkageStep(Step):
    wavelet: Wavelet = "sym3"
    level: Annotated[int, Meta(ge=1, le=8, description="Decomposition level.")] = 3
    threshold: Threshold = 1.0
    unit: Annotated[
        Literal["noise", "absolute"],
        Meta(description="The estimated standard deviation of the noise, or the spectra's unit."),
    ] = "noise"

    def _compute_absolute_threshold(self, data: TrainingData) -> float:
        if self.unit == "noise":
            return self.threshold * trees.estimate_noise_sd(data.spectra, data.bands)
        return self.threshold

    def _fit_shrinkage(self, data: TrainingData, tree: trees.Tree) -> StepResult:
        lengths = trees.get_segment_lengths(data.bands)
        threshold = self._compute_absolute_threshold(data)
        ops = trees.build_shrinkage_ops(self.wavelet, tree, lengths, threshold)
        return self._build_result(data, ops)

    def _build_result(self, data: TrainingData, ops: Sequence[Op]) -> StepResult:
        def build_figures() -> list[Figure]:
            original = data.spectra[len(data.spectra) // 2]
            spectra = {
                mark_label("before"): original,
                mark_label("after"): Chain(ops).transform_table(original[None])[0],
            }
            title = mark_label("Before and after denoising")
            figure = build_spectra_figure(title, data.quantity.value, data.bands, spectra)
            threshold = self._compute_absolute_threshold(data)
            note = mark_label(
                f"One sample; {self.wavelet}, level {self.level}, threshold {threshold:.3g}."
            )
            return [replace(figure, note=note)]

        return StepResult(tuple(ops), data.bands, figures=build_figures)


@dataclass(frozen=True, kw_only=True)
class WaveletPacket(_ShrinkageStep):
    """Denoise each segment by soft thresholding of its full wavelet packet decomposition.

    Every node of the last level is thresholded except the approximation, which contains the
    overall shape of the spectrum.
    """

    wavelet: Wavelet = "sym2"
    level: Annotated[int, Meta(ge=1, le=5, description="Decomposition level.")] = 4

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        return self._fit_shrinkage(data, trees.build_packet_tree(self.level))


@dataclass(frozen=True, kw_only=True)
class WaveletDenoise(_ShrinkageStep):
    """Denoise by soft thresholding of the detail coefficients of a discrete wavelet transform."""

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        return self._fit_shrinkage(data, trees.build_dwt_tree(self.level))


@dataclass(frozen=True, kw_only=True)
class EntropyPacket(_ShrinkageStep):
    """Soft-threshold the detail nodes of the wavelet packet basis with minimum Shannon entropy.

    `level = 0` selects the level, from 1 to 6, that maximises the mean absolute correlation with
    the target over the 10% most correlated bands. For classification it selects level 3.
    """

    wavelet: Wavelet = "db4"
    level: Annotated[
        int,
        Meta(ge=0, le=_MAX_ENTROPY_LEVEL, description="Maximum level; 0 selects it automatically."),
    ] = 0
    threshold: Threshold = 3.0

    @property
    def is_supervised(self) -> bool:
        return not self.level

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        if self.level or data.task == "classification":
            step = replace(self, level=self.level or _CLASSIFICATION_ENTROPY_LEVEL)
            tree = trees.build_entropy_tree(data.spectra, data.bands, step.wavelet, step.level)
            return step._fit_shrinkage(data, tree)

        levels = range(1, _MAX_ENTROPY_LEVEL + 1)
        results = [replace(self, level=level).fit(data, rng) for level in levels]
        scores = [_compute_top_correlation(data.apply_step(result)) for result in results]
        best_index = int(np.argmax(scores))
        search = SearchScore(
            "", "grid", len(levels), "correlation", scores[best_index], {"level": best_index + 1}
        )
        return replace(results[best_index], searches=(search,))


@dataclass(frozen=True, kw_only=True)
class EemdDenoise(_ShrinkageStep):
    """Ensemble empirical mode decomposition (EEMD), with wavelet denoising of the first modes.

    Trials are paired with noise of opposite sign, and every spectrum receives the same noise.
    """

    wavelet: Wavelet = "db3"
    trials: Annotated[int, Meta(ge=2, le=2000, description="Ensemble size.")] = 100
    noise: Annotated[
        float, Meta(gt=0, le=2, description="Added noise, in standard deviations of the spectrum.")
    ] = 0.05
    modes: Annotated[
        int, Meta(ge=1, le=16, description="Number of highest-frequency modes to denoise.")
    ] = 4

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        from scipy import sparse

        band_count = len(data.bands)
        lengths = trees.get_segment_lengths(data.bands)
        noise = rng.normal(0, self.noise, (band_count, self.trials // 2)).astype(np.float32)
        segment_bounds = np.cumsum([0, *lengths], dtype=np.int64)
        decomposition = Eemd(np.c_[noise, -noise], segment_bounds, self.modes)
        shrinkage = trees.build_shrinkage_ops(
            self.wavelet,
            trees.build_dwt_tree(self.level),
            lengths * self.modes,
            self._compute_absolute_threshold(data),
        )
        identity = sparse.eye_array(band_count)
        mode_sum = Banded.from_matrix(sparse.hstack([identity] * self.modes))
        difference = Banded.from_matrix(sparse.hstack([identity, -identity]))
        # output = spectrum - (sum of modes - sum of denoised modes)
        raw_and_denoised = Branches(((mode_sum,), (*shrinkage, mode_sum)))
        noise_estimate = (decomposition, raw_and_denoised, difference)
        spectrum_and_noise = Branches(((Banded.from_matrix(identity),), noise_estimate))
        return self._build_result(data, (spectrum_and_noise, difference))


@dataclass(frozen=True, kw_only=True)
class WaveletFeatures(Step):
    """Replace the spectrum by the detail or approximation coefficients of one level.

    The transform is stationary (undecimated), so each band retains its index and wavelength.
    """

    wavelet: Wavelet = "db2"
    level: Annotated[
        int, Meta(ge=1, le=6, description="Decomposition level; higher is a coarser scale.")
    ] = 4
    part: Annotated[
        Literal["detail", "approximation"],
        Meta(description="High-frequency or low-frequency coefficients."),
    ] = "detail"

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        from scipy import sparse

        lengths = trees.get_segment_lengths(data.bands)
        blocks = [sparse.csr_array(self._build_matrix(length)) for length in lengths]
        op = Banded.from_matrix(sparse.block_diag(blocks))
        return StepResult((op,), data.bands, SpectralQuantity.WAVELET_COEFFICIENTS)

    def _build_matrix(self, length: int) -> Array:
        import pywt

        # PyWavelets extends periodically, so pad symmetrically by the filter length first.
        margin = pywt.Wavelet(self.wavelet).dec_len * 2**self.level
        end_margin = margin + -length % 2**self.level
        identity = np.eye(length, dtype=np.float32)
        padded = np.pad(identity, ((0, 0), (margin, end_margin)), "symmetric")
        approximation, detail, *_ = pywt.swt(padded, self.wavelet, self.level, trim_approx=True)
        coefficients = detail if self.part == "detail" else approximation
        return coefficients[:, margin : margin + length].T


def _compute_top_correlation(data: TrainingData) -> float:
    """Return the mean absolute correlation with the target over the most correlated bands."""
    correlations = np.sort(np.abs(compute_pearson(data.spectra, data.y)))
    start = int((1 - _TOP_BAND_FRACTION) * len(correlations))
    return float(correlations[start:].mean())

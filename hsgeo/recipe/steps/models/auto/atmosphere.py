"""Train on spectra with simulated atmospheric errors, if that costs little accuracy."""

from dataclasses import replace

import numpy as np

from hsgeo.core.haze import compute_haze_spectrum
from hsgeo.ops import Chain
from hsgeo.recipe.steps.base import SpectralQuantity, TrainingData
from hsgeo.recipe.steps.models.auto.learners import Learner, draw_balanced_sample
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Mask

# The standard deviations at strength 1: of each band's gain, and of haze relative to the mean.
_GAIN_SD = 0.015
_RELATIVE_HAZE_SD = 0.1
_STRENGTHS = (1.0, 0.3)
_MAX_ACCURACY_LOSS = 0.005
# With fewer samples, validation cannot show that the loss is this small.
_MIN_SAMPLES = 500
_MAX_SAMPLES = 2400
_FOLD_COUNT = 3
_CENTER_COUNT = 320
_LEARNERS = (Learner("kernel classifier", 0), Learner("LDA", 0))


def add_atmospheric_errors(data: TrainingData, strength: float, seed: int) -> TrainingData:
    """Give each spectrum of `data` its own haze and band gains."""
    if not strength:
        return data
    rng = np.random.default_rng(seed)
    gains = 1 + strength * _GAIN_SD * rng.standard_normal(data.spectra.shape, np.float32)
    haze_sd = strength * _RELATIVE_HAZE_SD * np.abs(data.spectra).mean()
    haze = rng.normal(0, haze_sd, (len(gains), 1)) * compute_haze_spectrum(data.bands.axis)
    return replace(data, spectra=data.spectra * gains + haze.astype(np.float32))


def select_error_strength(data: TrainingData, seed: int) -> float:
    """Return the largest strength that keeps the accuracy on undisturbed held-out samples, or 0."""
    is_image_reflectance = (
        data.bands.wavelength_nm is not None
        and not data.is_laboratory
        and data.quantity is SpectralQuantity.REFLECTANCE
    )
    if not is_image_reflectance or len(data.y) < _MIN_SAMPLES:
        return 0.0
    rng = np.random.default_rng(seed)
    data = data.select_samples(draw_balanced_sample(data.y, _MAX_SAMPLES, rng))
    fold_ids = data.assign_inner_folds(_FOLD_COUNT, rng)

    def compute_correct_mask(strength: float) -> Mask:
        """Return which held-out samples the most accurate chain classifies correctly."""
        disturbed = add_atmospheric_errors(data, strength, seed)

        def evaluate_fold(fold: int) -> list[Mask]:
            train, test = disturbed.select_samples(fold_ids != fold), fold_ids == fold
            return [
                Chain(ops).transform_table(data.spectra[test]).argmax(axis=1) == data.y[test]
                for learner in _LEARNERS
                for ops in learner.fit(train, _CENTER_COUNT, np.random.default_rng(seed))
            ]

        with parallel.limit_library_threads():
            fold_masks = parallel.map_items(evaluate_fold, range(fold_ids.max() + 1), data.workers)
        chain_masks = np.concatenate(fold_masks, axis=1)
        return np.asarray(chain_masks[chain_masks.sum(axis=1).argmax()])

    undisturbed_mask = compute_correct_mask(0.0)
    for strength in _STRENGTHS:
        losses = undisturbed_mask.astype(int) - compute_correct_mask(strength)
        # The upper limit of the paired loss, since a small estimate alone can be chance.
        if losses.sum() + 2 * np.linalg.norm(losses) <= _MAX_ACCURACY_LOSS * len(losses):
            return strength
    return 0.0

import numpy as np

from hsgeo.recipe.steps.models.auto.atmosphere import select_error_strength


def make_classes(make_training_data, rng, sample_count, difference):
    y = np.arange(sample_count) % 2
    spectra = rng.normal(0.3, 0.0005, (sample_count, 20)) + y[:, None] * difference
    return make_training_data(spectra, y)


def test_errors_are_simulated_only_if_validation_shows_a_small_loss(make_training_data, rng):
    absorption = np.where(np.arange(20) > 14, 0.1, 0)
    assert select_error_strength(make_classes(make_training_data, rng, 600, absorption), 0) == 1
    assert select_error_strength(make_classes(make_training_data, rng, 100, absorption), 0) == 0
    faint_haze = 0.0005 * (np.arange(400, 600, 10) / 550) ** -1.3
    assert select_error_strength(make_classes(make_training_data, rng, 600, faint_haze), 0) == 0

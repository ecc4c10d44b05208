import numpy as np
import pytest
from scipy.ndimage import gaussian_filter


@pytest.fixture
def smooth_field():
    """A 120 x 120 random surface with a standard deviation of 1, and patches of about 8 pixels."""
    field = gaussian_filter(np.random.default_rng(0).normal(size=(120, 120)), 2)
    return field / field.std()

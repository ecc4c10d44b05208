"""Grade desertification by the desertification difference index."""

from dataclasses import dataclass

import numpy as np

from hsgeo.ops.base import require_array, require_condition, require_row_count
from hsgeo.runtime.array_types import Array, PixelBatch


def compute_msavi(red: Array, infrared: Array) -> Array:
    """Return the modified soil-adjusted vegetation index (Qi et al. 1994).

    >>> compute_msavi(np.array([0.2, 0.0]), np.array([0.2, 0.5])).tolist()
    [0.0, 1.0]
    """
    return infrared + 0.5 - np.sqrt(np.maximum((infrared - 0.5) ** 2 + 2 * red, 0))


@dataclass(frozen=True, eq=False)
class IndexGrades:
    """Maps red, near infrared, albedo and `others` class probabilities to a one-hot class.

    The class is the interval of `breaks` that contains ``MSAVI + slope * albedo``. If the other
    classes' probabilities sum to more than 0.5, it is the most probable of those instead.
    """

    slope: float
    breaks: Array
    others: int

    def __post_init__(self) -> None:
        require_array(self.breaks, np.float64, None)
        require_condition(self.others > 0, "at least one other class")

    @property
    def n_in(self) -> int:
        return 3 + self.others

    @property
    def n_out(self) -> int:
        return len(self.breaks) + 1 + self.others

    def __call__(self, batch: PixelBatch) -> PixelBatch:
        require_row_count(batch, self.n_in)
        red, infrared, albedo = batch[:3]
        probabilities = batch[3:]
        grade = np.searchsorted(self.breaks, compute_msavi(red, infrared) + self.slope * albedo)
        other_class = len(self.breaks) + 1 + probabilities.argmax(axis=0)
        class_index = np.where(sum(probabilities) > 0.5, other_class, grade)
        return (class_index == np.arange(self.n_out)[:, None]).astype(np.float32)

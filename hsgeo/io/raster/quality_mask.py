"""The pixels that a product's own quality layers flag."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import reduce

import numpy as np
from rasterio.windows import Window

from hsgeo.runtime.array_types import Array, Mask


class QualityFlag(Enum):
    CLOUD = auto()
    SHADOW = auto()
    DEFECT = auto()


@dataclass(frozen=True, eq=False)
class QualityMask:
    """The pixels of a scene that have each flag, at one bit each."""

    packed_rows: Mapping[QualityFlag, Array]

    @classmethod
    def from_masks(cls, masks: Mapping[QualityFlag, Mask]) -> QualityMask:
        return cls({flag: np.packbits(mask, axis=1) for flag, mask in masks.items()})

    @property
    def pixel_count(self) -> int:
        return int(np.bitwise_count(reduce(np.bitwise_or, self.packed_rows.values())).sum())

    def unpack_window(self, window: Window, flag: QualityFlag | None = None) -> Mask:
        """Return the mask of `flag`, by default of any flag, in `window` in row-major order."""
        rows, columns = window.toslices()
        parts = [packed[rows] for key, packed in self.packed_rows.items() if flag in (key, None)]
        if not parts:
            return np.zeros(window.height * window.width, bool)
        return np.unpackbits(reduce(np.bitwise_or, parts), axis=1)[:, columns].ravel().view(bool)

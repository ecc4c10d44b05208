"""The types of the arrays that pass between modules, and the size of a batch.

Tables are ``(sample, band)``, cubes ``(band, y, x)`` and batches ``(band, pixel)``.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
PixelBatch = NDArray[np.float32]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

# Not a power of two: rows 4,096 bytes apart would compete for the same cache lines.
BATCH_PIXELS = 1984

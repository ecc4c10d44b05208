"""The storage format of reflectance: 16-bit integers, scaled by 10,000."""

import numpy as np

from hsgeo.io.raster.calibration import Calibration
from hsgeo.runtime.array_types import Array, Mask
from hsgeo.runtime.jit import compile_kernel

DTYPE = "int16"
NODATA = -32768
SCALE_FACTOR = 10_000


def create_calibration(band_count: int) -> Calibration:
    """Return the calibration that converts packed values to reflectance."""
    return Calibration(
        scale=np.full(band_count, 1 / SCALE_FACTOR),
        offset=np.zeros(band_count),
        nodata=NODATA,
        zero_is_fill=False,
    )


@compile_kernel
def pack_reflectance(
    values: Array, valid_mask: Mask, gain: float, offset: float, spherical_albedo: float, out: Array
) -> None:
    """Pack ``y / (1 + spherical_albedo * y)`` into `out`, with ``y = values * gain + offset``."""
    gain32 = np.float32(gain)
    offset32 = np.float32(offset)
    albedo32 = np.float32(spherical_albedo)
    max_value = np.float32(-NODATA - 1)
    for index in range(len(values)):
        y = np.float32(values[index]) * gain32 + offset32
        scaled = np.rint(np.float32(SCALE_FACTOR) * y / (np.float32(1) + albedo32 * y))
        is_valid = valid_mask[index] & (scaled == scaled)  # false for NaN
        scaled = min(max(scaled, -max_value), max_value) if is_valid else np.float32(NODATA)
        out[index] = np.int32(scaled)

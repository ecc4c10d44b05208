"""Report the cloud and shadow that a product flags as surfaces, instead of as nodata."""

from collections.abc import Container

from hsgeo.io.raster.cube import Block
from hsgeo.io.raster.quality_mask import QualityFlag
from hsgeo.model.pretrained.surface import Surface
from hsgeo.runtime.array_types import Array

# The last flag of a pixel counts.
_FLAG_SURFACES = {QualityFlag.SHADOW: Surface.SHADOW, QualityFlag.CLOUD: Surface.CLOUD}


def mark_flagged_surfaces(block: Block, layer: Array, surfaces: Container[Surface]) -> None:
    """Set the ``(pixel,)`` `layer` to each of `surfaces` where the product of `block` flags it."""
    if block.quality_mask is None:
        return
    for flag, surface in _FLAG_SURFACES.items():
        if surface in surfaces:
            layer[block.quality_mask.unpack_window(block.window, flag)] = surface

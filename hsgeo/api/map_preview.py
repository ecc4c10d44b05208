"""Show a written map as a picture in a notebook."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np

from hsgeo.core.grades import COLOR_RAMP
from hsgeo.core.legend import Legend, MapClass
from hsgeo.io.raster.dataset import open_raster
from hsgeo.io.raster.overview import read_overview
from hsgeo.language import translate_label
from hsgeo.runtime.array_types import Array
from hsgeo.runtime.notebook import TabularResult

_MAX_SIDE_PIXELS = 480

type Preview = tuple[Array, Sequence[MapClass]]


class DisplayedMap(TabularResult):
    """A map that a notebook shows as a picture with its key, above its table."""

    path: Path

    def _render_preview(self) -> Preview:
        """Return the map as ``(4, y, x)`` bytes, and the entries of its key."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        from hsgeo.report.page import encode_png_uri

        table = super()._repr_html_()
        if not self.path.exists():
            return table
        rgba, key_entries = self._render_preview()
        key = " &emsp;".join(
            f'<span style="color:{entry.color}">■</span>&nbsp;{escape(translate_label(entry.name))}'
            for entry in key_entries
        )
        width = _MAX_SIDE_PIXELS * rgba.shape[2] // max(rgba.shape[1:])
        return (
            f'<img src="{encode_png_uri(rgba)}" alt="{escape(self.path.name)}" width="{width}" '
            f'style="image-rendering:pixelated"><p class="tex2jax_ignore mathjax_ignore">{key}</p>'
            f"{table}"
        )


def render_classes(path: Path, legend: Legend, band_number: int = 1) -> Preview:
    """Render one band of class codes. The key lists the classes that are visible."""
    (codes,) = _read_preview(path, [band_number])
    rgba = np.zeros((4, *codes.shape), np.uint8)
    present_codes = set(np.unique(codes).tolist())
    classes = [entry for entry in legend.classes if entry.code in present_codes]
    for map_class in classes:
        rgba[:, codes == map_class.code] = np.array([*map_class.rgb, 255])[:, None]
    return rgba, classes


def render_ramp(path: Path, unit: str) -> Preview:
    """Render the first band with `COLOR_RAMP`, from its 2nd to its 98th percentile."""
    (values,) = _read_preview(path, [1])
    valid_mask = np.isfinite(values)
    low, high = np.percentile(values[valid_mask], [2, 98]) if valid_mask.any() else (0, 1)
    stops = np.linspace(low, high, len(COLOR_RAMP))
    entries = [
        MapClass(index, f"{stop:.4g} {unit}", color)
        for index, (stop, color) in enumerate(zip(stops, COLOR_RAMP, strict=True))
    ]
    channels = np.transpose([entry.rgb for entry in entries])
    rgb = [np.interp(np.nan_to_num(values), stops, channel) for channel in channels]
    return np.array([*rgb, 255 * valid_mask]).astype(np.uint8), entries


def render_composite(path: Path, band_numbers: Sequence[int], names: Sequence[str]) -> Preview:
    """Render three bands of fractions, called `names`, in red, green and blue."""
    fractions = _read_preview(path, band_numbers)
    rgba = 255 * np.concatenate([np.nan_to_num(fractions), np.isfinite(fractions[:1])])
    colors = "#ff0000", "#00ff00", "#0000ff"
    entries = [MapClass(0, name, color) for name, color in zip(names, colors, strict=True)]
    return rgba.astype(np.uint8), entries


def _read_preview(path: Path, band_numbers: Sequence[int]) -> Array:
    with open_raster(str(path)) as dataset:
        step = -(-max(dataset.shape) // _MAX_SIDE_PIXELS)
    return read_overview(path, band_numbers, step)

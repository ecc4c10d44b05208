"""The material mixtures that define each simulated land cover class."""

from dataclasses import dataclass

import numpy as np

from hsgeo.runtime.array_types import Array, Mask
from hsgeo.simulation.materials import WAVELENGTH_NM, Materials

_MIN_LUSH_NDVI = 0.6
_MIN_WHITE_SAND_BLUE = 0.22
_PURE_MARGIN = 0.25


@dataclass(frozen=True, eq=False)
class Mixer:
    """A generator of `count` reflectance spectra per class, as ``(pixel, band)``."""

    materials: Materials
    count: int
    rng: np.random.Generator

    def draw_class_spectra(self, name: str) -> Array:
        """Draw spectra of the class `name`. Only lush vegetation has NDVI above 0.6."""
        draw_spectra = {
            "lush vegetation": self._draw_lush_vegetation,
            "yellow sand": lambda: self._add_vegetation(
                self._draw_sand(white=False), 0, 0.2, max_litter=0.1
            ),
            "white sand": lambda: self._add_vegetation(
                self._draw_sand(white=True), 0, 0.2, max_litter=0.1
            ),
            "saline soil": lambda: self._add_vegetation(
                self._draw_saline_soil(), 0, 0.15, max_litter=0.15
            ),
            "salt crust": lambda: self._mix_spectra(
                self._draw_bare_soil(), self._draw_salt(), 0.5, 1
            ),
            "saline soil with salt-tolerant vegetation": self._draw_halophytes,
            "sandy soil": self._draw_sandy_soil,
        }[name]
        pixels = draw_spectra()
        if name == "lush vegetation":
            return pixels
        return self._resample_pixels(pixels, _compute_ndvi(pixels) <= _MIN_LUSH_NDVI)

    def _draw_lush_vegetation(self) -> Array:
        background = self._choose_pixels(
            self._draw_bare_soil(), self._draw_material("litter"), self._draw_material("built")
        )
        dense = self._mix_spectra(background, self._draw_foliage(), 0.5, 1)
        sparse = self._mix_spectra(background, self._draw_foliage(), 0.25, 0.5)
        return np.where(
            _compute_ndvi(sparse)[:, None] > _MIN_LUSH_NDVI, sparse, dense
        ) * self._draw_uniform(0.45, 1.1)

    def _draw_sandy_soil(self) -> Array:
        soil = self._draw_material("soil")
        soil = self._add_moisture(self._resample_pixels(soil, ~is_sand(soil)))
        fixed_dunes = self._add_vegetation(self._draw_sand(white=False), 0.2, 0.5, max_litter=0.3)
        return self._choose_pixels(
            soil, soil, self._add_vegetation(soil, 0, 0.5, max_litter=0.4), fixed_dunes
        )

    def _draw_sand(self, white: bool) -> Array:
        grains = self._mix_spectra(self._draw_material("sand"), self._draw_material("soil"), 0, 0.7)
        iron = np.exp(-(self._draw_uniform(0, 1) ** 2) / (1 + np.exp((WAVELENGTH_NM - 540) / 40)))
        sand = self._choose_pixels(
            self._draw_material("sand"), grains * iron, grains * iron, self._draw_material("soil")
        )
        sand = sand * self._draw_uniform(0.9, 1.2)
        return self._resample_pixels(
            sand, is_sand(sand) & ((_get_band(sand, 480) >= _MIN_WHITE_SAND_BLUE) == white)
        )

    def _draw_saline_soil(self) -> Array:
        crusted = self._mix_spectra(
            self._add_moisture(self._draw_material("soil")), self._draw_salt(), 0.2, 0.5
        )
        return self._choose_pixels(
            crusted,
            self._add_moisture(self._mix_spectra(self._draw_material("playa"), crusted, 0, 0.5)),
        )

    def _draw_halophytes(self) -> Array:
        return self._add_vegetation(self._draw_saline_soil(), 0.15, 0.5, max_litter=0.2)

    def _draw_salt(self) -> Array:
        return self._add_moisture(
            self._mix_spectra(self._draw_material("salt"), self._draw_material("salt"), 0, 0.5)
        )

    def _draw_foliage(self) -> Array:
        return self._draw_material("green") * self._draw_uniform(0.65, 1.15)

    def _draw_bare_soil(self) -> Array:
        return self._choose_pixels(
            self._add_moisture(self._draw_material("soil")),
            self._draw_material("sand"),
            self._draw_material("playa"),
        )

    def _add_vegetation(
        self, spectra: Array, min_fraction: float, max_fraction: float, max_litter: float
    ) -> Array:
        with_litter = self._mix_spectra(spectra, self._draw_material("litter"), 0, max_litter)
        return self._mix_spectra(with_litter, self._draw_foliage(), min_fraction, max_fraction)

    def _add_moisture(self, spectra: Array) -> Array:
        """Add moisture, usually little. It darkens all bands, and water absorption bands most."""
        water = 0.6 + _sum_gaussians((1440, 90, 0.45), (1940, 130, 1), (2700, 550, 0.8))
        return spectra * np.exp(-1.1 * self._draw_uniform(0, 1) ** 4 * water)

    def _mix_spectra(
        self, first: Array, second: Array, min_fraction: float, max_fraction: float
    ) -> Array:
        """Mix in a random fraction of `second`. A bound of 0 or 1 yields many pure pixels."""
        margin = _PURE_MARGIN * (max_fraction - min_fraction)
        low = -margin if min_fraction == 0 else min_fraction
        high = 1 + margin if max_fraction == 1 else max_fraction
        return first + (second - first) * self._draw_uniform(low, high).clip(0, 1)

    def _choose_pixels(self, *candidates: Array) -> Array:
        """Take each pixel from one of `candidates` at random."""
        choices = self.rng.integers(len(candidates), size=self.count)
        return np.array(candidates)[choices, range(self.count)]

    def _resample_pixels(self, pixels: Array, keep_mask: Mask) -> Array:
        """Draw `count` of the pixels in `keep_mask`, with replacement."""
        return pixels[self.rng.choice(np.flatnonzero(keep_mask), self.count)]

    def _draw_material(self, material: str) -> Array:
        return self.materials[material].draw_spectra(self.count, self.rng)

    def _draw_uniform(self, low: float, high: float) -> Array:
        return self.rng.uniform(low, high, (self.count, 1))


def is_sand(spectra: Array) -> Mask:
    """Return which bare surfaces are bright, spectrally flat, and nearly free of clay and water."""
    red, infrared, shoulder = (_get_band(spectra, nm) for nm in (660, 1680, 2130))
    clay_depth = 1 - _get_band(spectra, 2200) / (
        0.55 * shoulder + 0.45 * _get_band(spectra, 2280) + 1e-6
    )
    is_bright = (red > 0.22) & (infrared > 0.32) & (red > 0.55 * infrared)
    is_flat = (shoulder > 0.9 * infrared) & (_get_band(spectra, 2370) > 0.85 * shoulder)
    return is_bright & is_flat & (clay_depth < 0.07)


def _compute_ndvi(pixels: Array) -> Array:
    red, infrared = _get_band(pixels, 660), _get_band(pixels, 840)
    return (infrared - red) / (infrared + red + 1e-6)


def _get_band(pixels: Array, wavelength_nm: float) -> Array:
    return pixels[:, np.searchsorted(WAVELENGTH_NM, wavelength_nm)]


def _sum_gaussians(*peaks: tuple[float, float, float]) -> Array:
    """Return a sum of Gaussians, each specified as ``(center_nm, width_nm, height)``."""
    curves = [
        height * np.exp(-(((WAVELENGTH_NM - center) / width) ** 2))
        for center, width, height in peaks
    ]
    return np.sum(curves, axis=0)

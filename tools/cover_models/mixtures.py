"""Simulate pixels of known composition from library spectra and simple optical models."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cover_models.libraries import WAVELENGTH_NM, Library
from hsgeo.model.pretrained.surface import Surface

type Spectra = np.ndarray  # float32 reflectance as (pixel, band), at WAVELENGTH_NM

_RELATIVE_WAVELENGTH = WAVELENGTH_NM / 550
_COSINES = np.float32(np.cos(np.pi * np.outer(np.arange(1, 41), (WAVELENGTH_NM - 420) / 1970)))
# Dirichlet concentrations of (green, dry, bare), and the weight of each. Near 0 means absent.
_COMPOSITIONS = (
    ((1.0, 1.0, 1.0), 0.56),
    ((0.3, 0.7, 1.6), 0.16),
    ((1e-3, 1e-3, 1.0), 0.10),
    ((1e-3, 1.0, 1.0), 0.06),
    ((1.0, 1e-3, 1.0), 0.04),
    ((0.5, 0.5, 0.1), 0.08),
)
# Land darker than this in the near infrared is shadow. Basalt and conifers are near the limit.
_MIN_LAND_INFRARED = 0.06
_MIN_VEGETATED_INFRARED = 0.13
# A darker spectrum has no signal left by which to tell shadow from water, which is more common.
_MIN_SHADOW_INFRARED = 0.02


def _sum_gaussians(*peaks: tuple[float, float, float]) -> np.ndarray:
    """Return a sum of Gaussians, each as (center_nm, width_nm, height)."""
    return sum(
        height * np.exp(-(((WAVELENGTH_NM - center_nm) / width_nm) ** 2))
        for center_nm, width_nm, height in peaks
    )


_WATER_VAPOR = _sum_gaussians(
    (720, 12, 0.2), (820, 15, 0.2), (940, 30, 1), (1135, 35, 1), (1400, 80, 2), (1880, 100, 2),
    (2550, 150, 2),
)  # fmt: skip
_CARBON_DIOXIDE = _sum_gaussians((2010, 15, 1), (2060, 18, 0.6), (1590, 25, 0.1))
_NEAR_INFRARED_GASES = _sum_gaussians((720, 12, 0.8), (760, 8, 1), (820, 12, 0.7))
_METHANE = _sum_gaussians((2340, 70, 1))


@dataclass(frozen=True, eq=False)
class Simulator:
    """Draws `pixel_count` pixels at a time."""

    library: Library
    water_absorption_per_mm: np.ndarray
    ice_absorption_per_mm: np.ndarray
    rng: np.random.Generator
    pixel_count: int = 2000

    def draw_land(self) -> tuple[Spectra, np.ndarray]:
        """Return land pixels, and their green, dry and bare fractions as ``(pixel, 3)``."""
        ground = self._choose(
            (self.draw_ground(), 0.95), (self._draw_salt(), 0.02), (self._draw("built"), 0.03)
        )
        return self._cover_ground(ground)

    def draw_surface(self, surface: Surface) -> Spectra:
        """Return pixels of one surface type."""
        draw_functions: dict[Surface, Callable[[], Spectra]] = {
            Surface.LAND: self._draw_natural_land,
            Surface.WATER: self._draw_water,
            Surface.CLOUD: self._draw_cloud,
            Surface.SNOW: self._draw_snow,
            Surface.SHADOW: self._draw_shadow,
            Surface.UNRECOGNIZED: self._draw_invalid,
            Surface.BUILT: self._draw_town,
            Surface.SALT: self._draw_salt_crust,
        }
        return draw_functions[surface]()

    def add_image_errors(self, spectra: Spectra) -> Spectra:
        """Add the errors of calibration, atmospheric correction and noise that an image has."""
        severity = self._draw_uniform(0, 1.6)
        log_gain = (
            self._draw_ripple(0.02, 40, decay=0.9)
            + self._draw_normal(0.015) * (WAVELENGTH_NM > 1000)
            + self._draw_normal(0.04) * _WATER_VAPOR
            + self._draw_normal(0.04) * _CARBON_DIOXIDE
            + self._draw_normal(0.02) * _METHANE
        )
        haze = (0.003 + self._draw_normal(0.01)) * _RELATIVE_WAVELENGTH**-2
        offset = haze + self._draw_normal(0.002)
        noise = self.rng.standard_normal(spectra.shape, np.float32) * self._draw_normal(0.003)
        noise *= 1 + 3 * np.abs(spectra)
        return spectra * np.exp(severity * log_gain) + severity * (offset + noise)

    def _cover_ground(self, ground: Spectra) -> tuple[Spectra, np.ndarray]:
        concentrations, weights = zip(*_COMPOSITIONS, strict=True)
        chosen = self.rng.choice(concentrations, self.pixel_count, p=weights)
        fractions = self.rng.gamma(chosen) + 1e-12
        fractions = np.float32(fractions / fractions.sum(axis=1, keepdims=True))
        green, dry, bare = fractions.T[:, :, None]
        leaves = self._draw_plants("green")
        spectra = green * leaves + dry * self._draw_plants("dry") + bare * ground
        # Light that is scattered between leaves and ground, and the shade that plants cast.
        spectra += self._draw_sometimes(0.3, 0, 1) * green * bare * leaves * ground
        spectra *= 1 - self._draw_sometimes(0.4, 0, 0.6) * (1 - bare)
        return spectra * np.exp(self._draw_normal(0.12) - 0.03), fractions

    def _draw_plants(self, material: str) -> Spectra:
        spectra = self._blend(self._draw(material), self._draw(material), 0.6, -0.25, 0.5)
        spectra *= np.exp(self._draw_normal(0.09) - 0.04 + self._draw_ripple(0.05, 5))
        # Wax, hairs and weathering add a gray component.
        return self._mix(spectra, self._draw_uniform(0.1, 0.4), self._draw_sometimes(0.25, 0, 0.25))

    def draw_ground(self) -> Spectra:
        """Return bare soil, sand and rock, dry or wet."""
        soil = self._blend(self._draw("soil"), self._draw("soil"), 0.5, -0.2, 0.5)
        mineral = self._blend(self._draw("mineral"), self._draw("rock"), 0.6, 0, 1)
        stony = self._blend(soil, mineral, 1, 0, 0.8)
        rock = self._blend(self._draw("rock"), soil, 0.8, 0, 0.6)
        ground = self._choose((soil, 0.58), (stony, 0.3), (rock, 0.12))
        # Fine grains are brighter and have weaker absorptions; rough or varnished ground is darker.
        ground = ground ** np.exp(self._draw_normal(0.12)) * np.exp(self._draw_ripple(0.04, 5))
        return self._wet(ground * (1 - self._draw_sometimes(0.2, 0, 0.55)), probability=0.1)

    def _draw_salt(self) -> Spectra:
        salt = self._blend(self._draw("salt"), self._draw("salt"), 0.6, 0, 0.5)
        dusty = self._blend(salt, self._draw("soil"), 0.7, 0, 0.3)
        return self._wet(dusty * self._draw_uniform(0.7, 1), probability=0.4)

    def _wet(self, spectra: Spectra, probability: float) -> Spectra:
        """Cover part of the ground with a water film: MARMIT (Bablet et al. 2018)."""
        thickness_mm = 10 ** self._draw_uniform(-2.3, -0.5)
        transmitted = spectra.clip(0, 1) * np.exp(-2 * thickness_mm * self.water_absorption_per_mm)
        wet = 0.52 * transmitted / (1 - 0.47 * transmitted) + self._draw_uniform(0, 0.02)
        wet_fraction = self._draw_sometimes(probability, 0.1, 1.4).clip(max=1)
        return self._mix(spectra, wet, wet_fraction)

    def _draw_natural_land(self) -> Spectra:
        ground = self.draw_ground()
        vegetated, fractions = self._cover_ground(ground)
        canopy = self._draw_plants("green") * self._draw_uniform(0.35, 1.1)
        # Dark gravel and lava resemble asphalt, and pale mud resembles concrete.
        gray = self._blend(ground, self._draw_uniform(0.06, 0.5), 1, 0.3, 0.9)
        # White sand and playa mud, often wet, are not evidence of salt, cloud or snow.
        pale = self._blend(self._draw("soil"), self._draw_uniform(0.5, 0.85), 1, 0.3, 0.9)
        pale = self._wet(pale, probability=0.5)
        vegetated = self._brighten(vegetated, _MIN_VEGETATED_INFRARED * (1 - fractions[:, 2:]))
        canopy = self._brighten(canopy, _MIN_VEGETATED_INFRARED)
        land = self._choose(
            (vegetated, 0.48), (ground, 0.26), (canopy, 0.1), (gray, 0.1), (pale, 0.06)
        )
        return self._brighten(land, _MIN_LAND_INFRARED)

    def _brighten(self, spectra: Spectra, min_infrared: float | np.ndarray) -> Spectra:
        infrared = spectra[:, np.searchsorted(WAVELENGTH_NM, [840])]
        return spectra * np.maximum(1, min_infrared / infrared)

    def _draw_salt_crust(self) -> Spectra:
        return self._mix(self.draw_ground(), self._draw_salt(), self._draw_dominant(0.6))

    def _draw_town(self) -> Spectra:
        roofs = self._mix(self._draw("built"), self._draw("built"), self._draw_uniform(0, 0.5))
        roofs = self._mix(roofs, self._draw("built"), self._draw_sometimes(0.6, 0, 0.4))
        town = self._mix(roofs, self._draw_plants("green"), self._draw_sometimes(0.6, 0, 0.35))
        return town * self._draw_uniform(0.6, 1.15)

    def _draw_water(self) -> Spectra:
        """Return backscattering over attenuation (Gordon et al. 1988), with bottom and glint."""
        backscatter_per_m = 10 ** self._draw_uniform(-2.3, 1.1)
        backscatter_per_m = backscatter_per_m * _RELATIVE_WAVELENGTH ** -self._draw_uniform(0, 1)
        stain_per_m = 10 ** self._draw_uniform(-1.7, 0.5)
        stain_per_m = stain_per_m + backscatter_per_m * 10 ** self._draw_uniform(-0.7, 0.6)
        algae = 10 ** self._draw_uniform(-2, 0.5) * _sum_gaussians((440, 50, 1), (672, 18, 0.6))
        attenuation_per_m = (
            1000 * self.water_absorption_per_mm
            + stain_per_m * np.exp((440 - WAVELENGTH_NM) / 90)
            + algae
            + backscatter_per_m
        )
        deep = self._draw_uniform(0.15, 0.35) * backscatter_per_m / attenuation_per_m
        bottom_weight = np.exp(-2 * attenuation_per_m * 10 ** self._draw_uniform(-1, 1.5))
        modeled = self._mix(deep, 0.6 * self._draw("soil"), bottom_weight)
        measured = self._draw("water") * self._draw_uniform(0.4, 1.2)
        glint = self._draw_uniform(0, 0.2) ** 2 * _RELATIVE_WAVELENGTH ** -self._draw_uniform(0, 1)
        water = self._choose((modeled, 0.85), (measured, 0.15)) + glint
        # Products often overcorrect dark water for the atmosphere, and clip it at zero.
        overcorrected = water * self._draw_uniform(0.2, 1) - self._draw_uniform(0, 0.015)
        water = self._choose((water, 0.7), (overcorrected.clip(min=0), 0.3))
        # The shore adds light, within the pixel or through the atmosphere.
        shore = self._choose((self._draw_natural_land(), 0.4), (self._draw_plants("green"), 0.6))
        water = self._mix(water, shore, self._draw_sometimes(0.6, 0, 0.5) ** 2)
        # EnMAP's correction for water leaves peaks at gas absorptions, and zeros beyond 900 nm.
        with_peaks = water + self._draw_uniform(0, 0.25) ** 2 * _NEAR_INFRARED_GASES
        return self._choose((water, 0.85), (with_peaks * (WAVELENGTH_NM < 900), 0.15))

    def _draw_cloud(self) -> Spectra:
        """Return a two-stream layer of droplets or ice crystals above land."""
        droplets = self.water_absorption_per_mm * self._draw_uniform(0.005, 0.02)
        crystals = self.ice_absorption_per_mm * self._draw_uniform(0.012, 0.04)
        coalbedo = (0.85 * self._choose((droplets, 0.8), (crystals, 0.2))).clip(1e-6, 0.4)
        scaled_extinction = 1 - 0.85 * (1 - coalbedo)
        similarity = np.sqrt(coalbedo / scaled_extinction)
        thick_albedo = (1 - similarity) / (1 + similarity)
        optical_depth = 10 ** self._draw_uniform(0.6, 1.8)
        decay = np.exp(-np.sqrt(3 * coalbedo * scaled_extinction) * optical_depth)
        denominator = 1 - (thick_albedo * decay) ** 2
        reflectance = thick_albedo * (1 - decay**2) / denominator
        transmittance = decay * (1 - thick_albedo**2) / denominator
        reflectance = self._vary_absorptions(reflectance)
        land = self._draw_natural_land().clip(0, 0.9)
        cloud = reflectance + transmittance**2 * land / (1 - reflectance * land)
        # A cloud is above much of the gas that the atmospheric correction compensated for.
        cloud *= np.exp(self._draw_uniform(0, 0.5) * (_WATER_VAPOR + 0.3 * _CARBON_DIOXIDE))
        return cloud * self._draw_uniform(0.8, 1.2)

    def _draw_snow(self) -> Spectra:
        """Return the asymptotic albedo of snow (Kokhanovsky and Zege 2004), with dust."""
        path_length_mm = 10 ** self._draw_uniform(0, 1.4)
        dust_per_mm = 10 ** self._draw_uniform(-5, -2) * _RELATIVE_WAVELENGTH**-4
        modeled = np.exp(-np.sqrt(path_length_mm * (self.ice_absorption_per_mm + dust_per_mm)))
        snow = self._vary_absorptions(self._choose((modeled, 0.75), (self._draw("snow"), 0.25)))
        snow *= self._draw_uniform(0.6, 1.15)
        return self._mix(self._draw_natural_land(), snow, self._draw_dominant(0.45))

    def _vary_absorptions(self, spectra: Spectra) -> Spectra:
        """Scale absorption depths by a smooth random factor, for what a simple model omits."""
        peak = spectra.max(axis=1, keepdims=True)
        ripple = self._draw_ripple(0.25, 30, decay=0.5) * self._draw_uniform(0, 1.3)
        return peak * (spectra / peak) ** np.exp(ripple)

    def _draw_shadow(self) -> Spectra:
        """Return land under skylight, which is blue, and gray light from clouds or slopes."""
        skylight = self._draw_uniform(0.06, 0.25) * _RELATIVE_WAVELENGTH ** -self._draw_uniform(
            1.5, 3.5
        )
        land = self._choose((self._draw_natural_land(), 0.9), (self._draw_town(), 0.1))
        shadow = land * (skylight + self._draw_uniform(0.05, 0.27))
        return self._brighten(shadow, _MIN_SHADOW_INFRARED)

    def _draw_invalid(self) -> Spectra:
        """Return what no surface reflects: saturated, negative or erratic values."""
        land = self._draw_natural_land()
        flat = np.ones_like(land)
        return self._choose(
            (flat * self._draw_uniform(1.5, 6) * np.exp(self._draw_ripple(0.2, 10)), 0.2),
            (land + self._draw_uniform(1.3, 4), 0.1),
            (flat * self._draw_uniform(0.02, 0.8) * np.exp(self._draw_ripple(0.5, 40, 0.3)), 0.5),
            (land * np.exp(self._draw_ripple(0.4, 40, 0.3)), 0.2),
        )

    def _draw(self, material: str) -> Spectra:
        """Draw library spectra. A collection's weight grows with the fourth root of its size."""
        indices = np.flatnonzero(self.library.materials == material)
        _, collection_index, sizes = np.unique(
            self.library.collections[indices], return_inverse=True, return_counts=True
        )
        weights = sizes[collection_index] ** -0.75
        chosen = self.rng.choice(indices, self.pixel_count, p=weights / weights.sum())
        return self.library.spectra[chosen]

    def _blend(
        self, first: Spectra, second: Spectra, probability: float, low: float, high: float
    ) -> Spectra:
        """Return a weighted geometric mean, which approximates an intimate mixture."""
        ratio = (second + 0.01) / (first + 0.01)
        blended = (first + 0.01) * ratio ** self._draw_sometimes(probability, low, high) - 0.01
        return blended.clip(0.002, 1)

    def _mix(self, first: Spectra, second: Spectra, second_fraction: np.ndarray) -> Spectra:
        return first + (second - first) * second_fraction

    def _choose(self, *weighted_options: tuple[Spectra, float]) -> Spectra:
        options, weights = zip(*weighted_options, strict=True)
        chosen = self.rng.choice(len(options), self.pixel_count, p=weights)
        return np.array(options)[chosen, np.arange(self.pixel_count)]

    def _draw_ripple(self, amplitude: float, term_count: int, decay: float = 1.0) -> Spectra:
        """Return random cosine series whose term k has the deviation `amplitude` / k**`decay`."""
        deviations = amplitude / np.arange(1, term_count + 1) ** decay
        coefficients = self.rng.normal(0, deviations, (self.pixel_count, term_count))
        return np.float32(coefficients) @ _COSINES[:term_count]

    def _draw_dominant(self, low: float) -> np.ndarray:
        """Return fractions from `low` to 1, of which many are exactly 1."""
        return self._draw_uniform(low, 1.3).clip(max=1)

    def _draw_sometimes(self, probability: float, low: float, high: float) -> np.ndarray:
        """Return uniform values with the given `probability`, and otherwise 0."""
        return self._draw_uniform(low, high) * (self._draw_uniform(0, 1) < probability)

    def _draw_uniform(self, low: float, high: float) -> np.ndarray:
        return np.float32(self.rng.uniform(low, high, (self.pixel_count, 1)))

    def _draw_normal(self, deviation: float) -> np.ndarray:
        return np.float32(self.rng.normal(0, deviation, (self.pixel_count, 1)))

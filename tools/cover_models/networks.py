"""Assemble the training data of the four networks, and fit them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from cover_models.libraries import WAVELENGTH_NM, Library, read_absorption_per_mm
from cover_models.mixtures import Simulator
from cover_models.training import (
    Schedule,
    compute_fraction_loss,
    compute_squared_fraction_loss,
    fit_perceptron,
)
from hsgeo.core.bands import Bands
from hsgeo.model.pretrained.fractions import FRACTION_NAMES
from hsgeo.model.pretrained.inputs import HYPERSPECTRAL_BANDS
from hsgeo.model.pretrained.perceptron import Perceptron
from hsgeo.model.pretrained.surface import Surface
from hsgeo.ops.band_match import compute_resampling_matrix

SIMULATED_BANDS = Bands.from_wavelengths(WAVELENGTH_NM)
TO_HYPERSPECTRAL = np.float32(compute_resampling_matrix(SIMULATED_BANDS, HYPERSPECTRAL_BANDS).T)
_CENTERS_NM = HYPERSPECTRAL_BANDS.axis

# The passbands of Landsat's TM and ETM+, and those of OLI, which Sentinel-2's resemble.
TM_NM = ((450, 520), (520, 600), (630, 690), (770, 900), (1550, 1750), (2080, 2350))
OLI_NM = ((450, 510), (530, 590), (640, 670), (850, 880), (1570, 1650), (2110, 2290))
# The prior of each surface type, in batches of pixels. Salt weighs more than its area on Earth
# so that a spectrum which could be either salt or cloud is not masked.
_SURFACE_BATCH_COUNTS = {
    Surface.LAND: 90,
    Surface.WATER: 24,
    Surface.CLOUD: 16,
    Surface.SNOW: 12,
    Surface.SHADOW: 12,
    Surface.UNRECOGNIZED: 4,
    Surface.BUILT: 14,
    Surface.SALT: 22,
}
_LAND_BATCH_COUNT = 300
_FIELD_PIXEL_COUNT = 100_000


@dataclass(frozen=True, eq=False)
class FieldSites:
    """Visits to field sites: six Landsat bands, and fractions as ``(visit, 3)``."""

    reflectance: np.ndarray
    fractions: np.ndarray
    product_fractions: np.ndarray
    cell_ids: np.ndarray

    def select(self, index: np.ndarray) -> FieldSites:
        """Return the visits at `index`."""
        return FieldSites(*(array[index] for array in vars(self).values()))


def read_field_sites(data_directory: Path) -> FieldSites:
    """Read drylands/field_sites.csv. Visits in one 1-degree cell have the same cell id."""
    table = pd.read_csv(data_directory / "drylands/field_sites.csv")
    return FieldSites(
        reflectance=table[["485", "560", "660", "835", "1650", "2215"]].to_numpy(np.float32),
        fractions=table[list(FRACTION_NAMES)].to_numpy(np.float32),
        product_fractions=table[[f"product_{name}" for name in FRACTION_NAMES]].to_numpy(),
        cell_ids=table.groupby([table["lon"] // 1, table["lat"] // 1]).ngroup().to_numpy(),
    )


def create_simulator(library: Library) -> Simulator:
    """Return a simulator with a fixed seed."""
    return Simulator(library, *read_absorption_per_mm(), np.random.default_rng(0))


def average_passbands(spectra: np.ndarray, passbands_nm: tuple[tuple[int, int], ...]) -> np.ndarray:
    """Return the mean of ``(pixel, band)`` spectra within each passband."""
    low_nm, high_nm = np.transpose(passbands_nm)[:, :, None]
    inside_mask = (low_nm <= WAVELENGTH_NM) & (high_nm >= WAVELENGTH_NM)
    return spectra @ np.float32(inside_mask / inside_mask.sum(axis=1, keepdims=True)).T


def fit_hyperspectral_fractions(library: Library) -> Perceptron:
    """Fit the fraction network to simulated mixtures of `library`."""
    simulator = create_simulator(library)
    reflectance, fractions = [], []
    for _ in range(_LAND_BATCH_COUNT):
        spectra, batch_fractions = simulator.draw_land()
        reflectance.append(simulator.add_image_errors(spectra) @ TO_HYPERSPECTRAL)
        fractions.append(batch_fractions)
    return fit_perceptron(
        np.concatenate(reflectance),
        np.concatenate(fractions),
        compute_fraction_loss,
        Schedule((48, 32, 24, 4), step_count=20_000),
        _draw_present_mask,
    )


def fit_multispectral_fractions(library: Library, sites: FieldSites) -> Perceptron:
    """Fit the fraction network to field sites.

    A tenth of the pixels are simulated. They decide where the sites say nothing: on pale sand,
    salt and dark rock, which Australian rangelands mostly lack.
    """
    simulator = create_simulator(library)
    rng = simulator.rng
    batches = [simulator.draw_land() for _ in range(4)]
    bare_fractions = np.tile(np.float32([0, 0, 1]), (simulator.pixel_count, 1))
    batches += [(simulator.draw_ground(), bare_fractions) for _ in range(2)]
    simulated = [_convert_to_landsat(simulator.add_image_errors(spectra)) for spectra, _ in batches]

    visits = sites.select(rng.integers(len(sites.fractions), size=_FIELD_PIXEL_COUNT))
    band_errors = rng.normal(0, 0.005, visits.reflectance.shape)
    brightness_errors = rng.normal(0, 0.03, (_FIELD_PIXEL_COUNT, 1))
    measured = visits.reflectance * np.exp(np.float32(band_errors + brightness_errors))
    return fit_perceptron(
        np.concatenate([measured, *simulated]),
        np.concatenate([visits.fractions, *(fractions for _, fractions in batches)]),
        compute_squared_fraction_loss,
        Schedule((32, 32, 4), step_count=1000, weight_decay=0.6),
    )


def fit_surface_types(library: Library, sites: FieldSites) -> tuple[Perceptron, Perceptron]:
    """Fit the hyperspectral and the multispectral surface type networks."""
    simulator = create_simulator(library)
    narrow_bands, broad_bands, labels = [], [], []
    for surface, batch_count in _SURFACE_BATCH_COUNTS.items():
        for _ in range(batch_count):
            spectra = simulator.add_image_errors(simulator.draw_surface(surface))
            narrow_bands.append(spectra @ TO_HYPERSPECTRAL)
            broad_bands.append(_convert_to_landsat(spectra))
            labels.append(np.full(len(spectra), surface.value))
    schedule = Schedule((32, 24, len(Surface)), step_count=14_000)
    compute_loss = torch.nn.functional.cross_entropy
    hyperspectral = fit_perceptron(
        np.concatenate(narrow_bands),
        np.concatenate(labels),
        compute_loss,
        schedule,
        _draw_present_mask_with_vnir_only,
    )
    real_land = np.tile(sites.reflectance, (8, 1))
    multispectral = fit_perceptron(
        np.concatenate([*broad_bands, real_land]),
        np.concatenate([*labels, np.full(len(real_land), Surface.LAND.value)]),
        compute_loss,
        schedule,
    )
    return hyperspectral, multispectral


def _convert_to_landsat(spectra: np.ndarray) -> np.ndarray:
    """Return six bands: TM's for even rows, and OLI's for odd rows."""
    reflectance = average_passbands(spectra, TM_NM)
    reflectance[1::2] = average_passbands(spectra[1::2], OLI_NM)
    return reflectance


def _draw_present_mask(rng: np.random.Generator) -> np.ndarray:
    """Return which bands a random scene has: all, or all but its ends and a few runs."""
    present_mask = np.ones(len(_CENTERS_NM), bool)
    if rng.random() < 0.45:
        return present_mask
    if rng.random() < 0.4:
        present_mask[rng.uniform(2250, 2340) < _CENTERS_NM] = False
    if rng.random() < 0.2:
        present_mask[rng.uniform(450, 560) > _CENTERS_NM] = False
    if rng.random() < 0.3:
        present_mask[(_CENTERS_NM > 2000) & (rng.uniform(2030, 2100) > _CENTERS_NM)] = False
    if rng.random() < 0.1:
        present_mask[rng.random(len(_CENTERS_NM)) < 0.3] = False
    for _ in range(rng.integers(4)):
        start = rng.integers(len(_CENTERS_NM))
        present_mask[start : start + min(rng.geometric(0.3), 10)] = False
    return present_mask


def _draw_present_mask_with_vnir_only(rng: np.random.Generator) -> np.ndarray:
    """Add sensors that end in the near infrared or before 2000 nm, which need masks too."""
    if rng.random() < 0.12:
        return rng.choice([900, 1010, 1050, 1700, 1800]) > _CENTERS_NM
    return _draw_present_mask(rng)

"""Score the fraction networks on held-out libraries and field sites."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from sklearn.model_selection import GroupKFold

from cover_models.libraries import WAVELENGTH_NM, Library, interpolate_spectra
from cover_models.networks import (
    SIMULATED_BANDS,
    TO_HYPERSPECTRAL,
    FieldSites,
    create_simulator,
    fit_hyperspectral_fractions,
    fit_multispectral_fractions,
)
from hsgeo.core.bands import Bands
from hsgeo.model.pretrained.fractions import CoverEstimator
from hsgeo.model.pretrained.perceptron import Perceptron

_MATERIALS = ("green", "dry", "soil")
_MIXTURE_COUNT = 2000
_FOLD_COUNT = 10
_TM_BANDS = Bands.from_wavelengths([485, 560, 660, 835, 1650, 2215])
_DRAW_COUNT = 20
_ENDMEMBERS_PER_MATERIAL = 10


def print_field_scores(library: Library, sites: FieldSites) -> None:
    """Print the RMSE at field sites, of which whole 1-degree cells are held out."""
    fractions = np.empty_like(sites.fractions)
    uncertainty = np.empty(len(fractions))
    for training, held_out in GroupKFold(_FOLD_COUNT).split(fractions, groups=sites.cell_ids):
        network = fit_multispectral_fractions(library, sites.select(training))
        estimate = _estimate_cover(network, sites.reflectance[held_out], _TM_BANDS)
        fractions[held_out], uncertainty[held_out] = estimate
    for name, estimated in (("hsgeo", fractions), ("product", sites.product_fractions)):
        rmse = np.sqrt(np.mean((estimated - sites.fractions) ** 2, axis=0))
        print(f"Field sites, {name}: RMSE {_format_triple(rmse)}")
    print(f"Field sites: {_format_coverage(fractions - sites.fractions, uncertainty)}", flush=True)


def print_mixture_scores(library: Library, data_directory: Path) -> None:
    """Print the mean absolute error on mixtures of each source, after training without it."""
    for source in np.unique(library.sources):
        held_out_mask = (library.sources == source) & np.isin(library.materials, _MATERIALS)
        training = library.select(~held_out_mask)
        # A forest's spectrum is not a pure material.
        held_out = library.select(held_out_mask & (library.collections != "usgs forest"))
        endmembers = [held_out.get_spectra(material) for material in _MATERIALS]
        if source == "usgs":  # it has only three soils
            endmembers[-1] = _read_independent_soils(data_directory)
        rng = np.random.default_rng(1)
        spectra, expected = _mix_linearly(endmembers, rng)
        network = fit_hyperspectral_fractions(training)
        gap_mask = (np.abs(WAVELENGTH_NM - 1000) < 120) | (WAVELENGTH_NM > 2290)
        gap_mask |= (WAVELENGTH_NM < 500) | (np.abs(WAVELENGTH_NM - 2030) < 45)
        cases = {
            "clean": (spectra, SIMULATED_BANDS),
            "image errors": (create_simulator(training).add_image_errors(spectra), SIMULATED_BANDS),
            "gaps": (spectra, SIMULATED_BANDS.mark_unusable(gap_mask)),
        }
        for case, (case_spectra, bands) in cases.items():
            fractions, uncertainty = _estimate_cover(network, case_spectra, bands)
            errors = fractions - expected
            mean_errors = _format_triple(np.abs(errors).mean(axis=0))
            print(f"{source}, {case}: MAE {mean_errors}; {_format_coverage(errors, uncertainty)}")
            if case != "gaps":
                errors = unmix_monte_carlo(training, case_spectra, rng) - expected
                print(
                    f"  Monte Carlo: MAE {_format_triple(np.abs(errors).mean(axis=0))}", flush=True
                )


def unmix_monte_carlo(
    library: Library, spectra: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the mean of non-negative unmixings with random endmembers, normalized in brightness.

    This is our implementation of the method of NASA's EMIT product, on the networks' bands.
    """

    def normalize_brightness(values: np.ndarray) -> np.ndarray:
        values = values @ TO_HYPERSPECTRAL
        return values / np.linalg.norm(values, axis=1, keepdims=True)

    pools = [normalize_brightness(library.get_spectra(material)) for material in _MATERIALS]
    fractions = np.zeros((len(spectra), len(_MATERIALS)))
    for index, spectrum in enumerate(normalize_brightness(spectra)):
        for _ in range(_DRAW_COUNT):
            rows = [pool[rng.integers(len(pool), size=_ENDMEMBERS_PER_MATERIAL)] for pool in pools]
            weights, _ = nnls(np.concatenate(rows).T, spectrum)
            totals = weights.reshape(len(_MATERIALS), -1).sum(axis=1)
            fractions[index] += totals / totals.sum()
    return fractions / _DRAW_COUNT


def _read_independent_soils(data_directory: Path) -> np.ndarray:
    paths = (data_directory / f"spectra/{name}.csv" for name in ("geeves", "australia"))
    return np.concatenate([interpolate_spectra(pd.read_csv(path)) for path in paths])


def _mix_linearly(
    endmembers: list[np.ndarray], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return mixtures with uniform fractions, a gain within 15% and noise, and their fractions."""
    fractions = rng.dirichlet(np.ones(len(endmembers)), _MIXTURE_COUNT)
    pure = np.array([rng.choice(pool, _MIXTURE_COUNT) for pool in endmembers])
    spectra = np.einsum("pm,mpb->pb", fractions, pure) * rng.uniform(
        0.85, 1.15, (len(fractions), 1)
    )
    return np.float32(spectra + rng.normal(0, 0.003, spectra.shape)), fractions


def _estimate_cover(
    network: Perceptron, spectra: np.ndarray, bands: Bands
) -> tuple[np.ndarray, np.ndarray]:
    estimator = CoverEstimator.from_bands(bands, "the held-out spectra", network)
    estimate = estimator(spectra[:, estimator.band_indices].T)
    return estimate.fractions.T, estimate.uncertainty


def _format_triple(values: np.ndarray) -> str:
    return "green {:.4f}, dry {:.4f}, bare {:.4f}".format(*values)


def _format_coverage(errors: np.ndarray, uncertainty: np.ndarray) -> str:
    ratios = np.abs(errors[:, 2]) / uncertainty
    return f"within 1 uncertainty {np.mean(ratios <= 1):.0%}, within 2 {np.mean(ratios <= 2):.0%}"

"""Schematic spectra of a few surfaces, independent of the shipped networks and their data."""

import numpy as np

_NODES_NM = (
    400, 480, 550, 670, 700, 750, 860, 970, 1030, 1100, 1200, 1290, 1450, 1650, 1780, 1950, 2030,
    2100, 2200, 2300, 2500,
)  # fmt: skip
_PERCENT = {
    "sand": (12, 19, 28, 38, 39, 41, 44, 47, 48, 50, 52, 53, 53, 57, 57, 54, 57, 58, 55, 56, 52),
    "grass": (3, 4, 9, 4, 11, 42, 47, 45, 47, 48, 42, 43, 11, 26, 21, 3, 6, 9, 12, 9, 3),
    "straw": (7, 13, 19, 28, 30, 34, 41, 47, 50, 52, 51, 54, 41, 49, 46, 32, 34, 28, 32, 26, 21),
    "water": (3, 4, 5, 3, 3, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0),
    "cloud": (78, 78, 78, 78, 78, 78, 78, 79, 76, 76, 73, 72, 45, 58, 54, 22, 29, 36, 40, 36, 24),
    "snow": (93, 94, 94, 92, 91, 89, 84, 74, 62, 69, 51, 42, 8, 8, 14, 1, 1, 3, 9, 7, 2),
}


def compute_surface_spectrum(name, wavelength_nm):
    """Return the reflectance of sand, grass, straw, water, cloud, snow or shadow (on grass)."""
    wavelength_nm = np.asarray(wavelength_nm, float)
    if name == "shadow":
        skylight = 0.12 + 0.25 * (wavelength_nm / 450) ** -3
        return compute_surface_spectrum("grass", wavelength_nm) * skylight
    return np.interp(wavelength_nm, _NODES_NM, _PERCENT[name]) / 100


def mix_surfaces(wavelength_nm, **fractions):
    """Return a linear mixture of the named surfaces, of which sand is the remainder."""
    fractions["sand"] = 1 - sum(fractions.values())
    return sum(
        fraction * compute_surface_spectrum(name, wavelength_nm)
        for name, fraction in fractions.items()
    )

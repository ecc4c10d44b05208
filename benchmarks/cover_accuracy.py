"""Check vegetation cover on real soils and scenes, with all bands and with Landsat's six.

None of these data trained the networks. tools/make_cover_models.py --validate has the held-out
scores.
"""

import logging

import numpy as np
import pandas as pd
from harness import REAL_DATA

import hsgeo

OLI_PASSBANDS_NM = ((450, 510), (530, 590), (640, 670), (850, 880), (1570, 1650), (2110, 2290))
FRACTIONS = ["green_vegetation", "dry_vegetation", "bare"]
SOIL_TABLES = ("spectra/geeves", "spectra/australia", "drylands/moist_sands")


def read_pixels(path):
    """Return a scene's pixels with data, in a table with a column for each usable band."""
    cube = hsgeo.open_cube(path)
    cube = cube[cube["usable"].values]
    spectra = cube.values.reshape(len(cube), -1).T
    return pd.DataFrame(spectra, columns=cube["wavelength"].values).dropna()


def average_bands(spectra, low_nm, high_nm):
    wavelength_nm = pd.to_numeric(spectra.columns, errors="coerce")
    return spectra.loc[:, (wavelength_nm >= low_nm) & (wavelength_nm <= high_nm)].mean(axis=1)


def estimate_with_both_models(spectra):
    landsat = {np.mean(limits): average_bands(spectra, *limits) for limits in OLI_PASSBANDS_NM}
    return {"all bands": hsgeo.cover(spectra), "six bands": hsgeo.cover(pd.DataFrame(landsat))}


def format_classes(classes):
    fractions = classes.str.replace(r" \(.*", "", regex=True).value_counts(normalize=True)
    return ", ".join(f"{name} {fraction:.1%}" for name, fraction in fractions.items())


def print_agreement(name, results):
    first, second = results.values()
    land_mask = (first["flag"] == "") & (second["flag"] == "")
    first, second = first[land_mask], second[land_mask]
    for model, result in zip(results, (first, second), strict=True):
        print(f"{name}, {model}: mean fractions {result[FRACTIONS].mean().round(2).tolist()}")
    differences = (first[FRACTIONS] - second[FRACTIONS]).abs().mean().round(2).tolist()
    correlation = first["bare"].corr(second["bare"])
    same_class = (first["predicted_class"] == second["predicted_class"]).mean()
    print(
        f"{name}: mean absolute difference {differences}, correlation of total cover "
        f"{correlation:.2f}, same class {same_class:.0%}"
    )


def print_soils():
    for name in SOIL_TABLES:
        results = estimate_with_both_models(pd.read_csv(REAL_DATA / f"{name}.csv"))
        for model, result in results.items():
            bare_fraction = ((result["bare"] >= 0.75) & (result["flag"] == "")).mean()
            salt_fraction = (result["predicted_class"] == "salt crust").mean()
            print(
                f"{name}, {model}: {bare_fraction:.1%} of {len(result)} are at least 75% bare, "
                f"{salt_fraction:.1%} salt crust"
            )


def print_cuprite():
    results = estimate_with_both_models(read_pixels(REAL_DATA / "drylands/cuprite.tif"))
    for model, result in results.items():
        print(f"Cuprite, {model}: {format_classes(result['predicted_class'])}")
    print_agreement("Cuprite", results)


def print_potsdam():
    spectra = read_pixels(REAL_DATA / "potsdam/scene.tif")
    green, red, infrared = (average_bands(spectra, nm - 5, nm + 5) for nm in (560, 660, 860))
    masks = {
        "NDVI above 0.7": infrared - red > 0.7 * (infrared + red),
        "open water": (green > infrared) & (infrared < 0.05),
        "all": red.notna(),
    }
    results = estimate_with_both_models(spectra)
    for model, result in results.items():
        for name, mask in masks.items():
            classes = format_classes(result["predicted_class"][mask.to_numpy()])
            print(f"Potsdam, {name}, {model}: {classes}")
    print_agreement("Potsdam", results)


def print_onaqui():
    paths = sorted((REAL_DATA / "drylands/onaqui").glob("ONAQ_???.tif"))
    plots = [read_pixels(path) for path in paths]
    for path, spectra in zip(paths, plots, strict=True):
        print_agreement(path.stem, estimate_with_both_models(spectra))
    print_agreement("Onaqui", estimate_with_both_models(pd.concat(plots, ignore_index=True)))


logging.getLogger("hsgeo").setLevel(logging.ERROR)
print_soils()
print_cuprite()
print_potsdam()
print_onaqui()

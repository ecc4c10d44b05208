"""Measure what training `auto` with simulated atmospheric errors costs and gains.

On Potsdam, the western half of the labels trains a model that the eastern half scores, and the
reverse. Indian Pines has its own training and test labels.
"""

import time
from unittest.mock import patch

import numpy as np
import pandas as pd
from harness import REAL_DATA

import hsgeo
from hsgeo.recipe.steps.models.auto import classes


def iterate_splits():
    """Yield each site's name, and a table of training spectra and one of test spectra."""
    table = hsgeo.extract(REAL_DATA / "potsdam/labels.tif", scene=REAL_DATA / "potsdam/scene.tif")
    is_west = table["lon"] < table["lon"].median()
    yield "Potsdam, west", table[is_west], table[~is_west]
    yield "Potsdam, east", table[~is_west], table[is_west]
    directory = REAL_DATA / "indian_pines"
    train, test = (
        hsgeo.extract(directory / name, scene=directory / "scene.tif")
        for name in ("train.tif", "test.tif")
    )
    yield "Indian Pines", train, test


def score_model(train, test):
    """Return the accuracy, the classes that haze and gain errors change, and the training time."""
    columns = [name for name in test.dropna(axis=1) if str(name).replace(".", "").isdigit()]
    label = next(name for name in test if name in ("label", "class"))
    start_s = time.process_time()
    model = hsgeo.train(train[[label, *columns]], target=label, folds=0, task="classification")
    elapsed_s = time.process_time() - start_s
    rng = np.random.default_rng(1)
    haze = 0.015 * (np.array(columns, float) / 550) ** -1.3
    disturbed = test[columns] * rng.normal(1, 0.015, (len(test), len(columns))) + haze
    clear, hazy = (
        pd.to_numeric(hsgeo.predict(values, model=model)["predicted_class"]).to_numpy()
        for values in (test[columns], disturbed)
    )
    return f"{np.mean(clear == test[label]):.1%} | {np.mean(clear != hazy):.1%} | {elapsed_s:.0f}"


print("| Site | Training | Accuracy | Changed by haze | CPU seconds |\n|---|---|---|---|---|")
for site, train, test in iterate_splits():
    with patch.object(classes, "select_error_strength", return_value=0.0):
        print(f"| {site} | undisturbed | {score_model(train, test)} |", flush=True)
    print(f"| {site} | default | {score_model(train, test)} |", flush=True)

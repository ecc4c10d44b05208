"""Compare the score that validation prints with the true score of the map.

Each run trains on 400 samples. The truth is the score on all other labels. Random samples are
spread over all labels. Clustered samples are 40 sites, each with 10 of the 40 labels nearest to it.
"""

import argparse
import logging
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from harness import REAL_DATA
from rasterio.warp import reproject

import hsgeo

SAMPLE_COUNT = 400
CANDIDATES_PER_SAMPLE = 4
FIELD_TARGET = "bare"


def draw_training_mask(position, design, seed):
    """Return the mask of the training samples among the ``(label, 2)`` positions."""
    rng = np.random.default_rng(seed)
    if design == "random":
        return rng.permutation(len(position)) < SAMPLE_COUNT
    training_mask = np.zeros(len(position), bool)
    site_size = SAMPLE_COUNT // arguments.sites
    for center in rng.choice(position, arguments.sites, replace=False):
        distances = np.where(training_mask, np.inf, np.linalg.norm(position - center, axis=1))
        candidates = np.argsort(distances, kind="stable")[: CANDIDATES_PER_SAMPLE * site_size]
        training_mask[rng.choice(candidates, site_size, replace=False)] = True
    return training_mask


def read_labels(path):
    with rasterio.open(path) as dataset:
        return dataset.read(1, masked=True).filled(0)


def load_scene_labels(scene):
    """Return all labels on the valid pixels of `scene`, and 0 elsewhere."""
    if scene.parent.name == "indian_pines":
        return read_labels(scene.with_name("train.tif")) + read_labels(scene.with_name("test.tif"))
    with rasterio.open(scene) as grid, rasterio.open(scene.with_name("labels.tif")) as source:
        labels = np.zeros(grid.shape, np.uint8)
        reproject(rasterio.band(source, 1), labels, dst_transform=grid.transform, dst_crs=grid.crs)
        return labels * (grid.read_masks(50) > 0)


def score_scene(name, design, seed):
    """Return the printed accuracy, its interval, and the true accuracy."""
    scene = REAL_DATA / name / "scene.tif"
    labels = load_scene_labels(scene)
    pixels = np.argwhere(labels)
    training_mask = draw_training_mask(pixels, design, seed)
    test_pixels = tuple(pixels[~training_mask].T)
    training_labels = labels.copy()
    training_labels[test_pixels] = 0
    with rasterio.open(scene) as source:
        profile = source.meta | {"count": 1, "dtype": "uint8", "nodata": 0}
    with tempfile.TemporaryDirectory() as directory:
        samples = Path(directory, "labels.tif")
        with rasterio.open(samples, "w", **profile) as target:
            target.write(training_labels, 1)
        result = hsgeo.classify(
            scene, samples=samples, output=Path(directory, "map.tif"), **options
        )
        true_accuracy = np.mean(read_labels(result.path)[test_pixels] == labels[test_pixels])
    validation = result.model.validation
    return validation.overall_accuracy, validation.accuracy_interval, true_accuracy


def score_field_sites(_, design, seed):
    """Return the printed RMSE, its interval, and the RMSE at the sites that training lacks."""
    table = pd.read_csv(REAL_DATA / "drylands" / "field_sites.csv")
    training = table[draw_training_mask(table[["lon", "lat"]].to_numpy(), design, seed)]
    model = hsgeo.train(training, target=FIELD_TARGET, **options)
    result = hsgeo.predict(table[~table["site"].isin(training["site"])], model=model)
    true_rmse = np.sqrt(np.mean((result[f"{FIELD_TARGET}_predicted"] - result[FIELD_TARGET]) ** 2))
    validation = model.validation[FIELD_TARGET]
    return validation.rmse, validation.rmse_interval, true_rmse


def print_study(names, score_run):
    print("| Data | Samples | Seed | Printed | 95% interval | True |")
    differences, coverage = [], []
    for seed in arguments.seeds:
        for name in names:
            for design in ("random", "clustered"):
                printed, (lower, upper), true = score_run(name, design, seed)
                differences.append(printed - true)
                coverage.append(lower <= true <= upper)
                scores = f"{printed:.3f} | {lower:.3f} to {upper:.3f} | {true:.3f}"
                print(f"| {name} | {design} | {seed} | {scores} |", flush=True)
    print(
        f"Printed minus true: mean absolute {np.abs(differences).mean():.4f}, mean "
        f"{np.mean(differences):+.4f}. {sum(coverage)} of {len(coverage)} intervals hold the truth."
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("studies", nargs="+", choices=["classes", "contents"])
parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
parser.add_argument("--sites", type=int, default=40)
parser.add_argument("--split", default="auto")
parser.add_argument("--workers", type=int)
arguments = parser.parse_args()
options = {"split": arguments.split, "workers": arguments.workers, "report": False}
warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
logging.getLogger("hsgeo").setLevel(logging.ERROR)
if "classes" in arguments.studies:
    print_study(["indian_pines", "potsdam"], score_scene)
if "contents" in arguments.studies:
    print_study(["field_sites"], score_field_sites)

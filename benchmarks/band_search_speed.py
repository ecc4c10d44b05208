"""Time the paper's band search against the same search scored by scikit-learn's forests.

The samples are 1,962 pixels of Indian Pines (200 bands) for the ranking, and the 1,962 points of
the simulated GF-5B scene (283 bands) for the timing.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from harness import REAL_DATA, prepare_inputs
from joblib import Parallel, delayed
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestClassifier

from hsgeo.io.raster.cube import open_file
from hsgeo.options import Options
from hsgeo.recipe.steps.preprocessing.band_lists import DropBands
from hsgeo.recipe.steps.selection.band_search import SelectBands, unpack_band_indices
from hsgeo.samples.targets import load_samples
from hsgeo.search.minimization import minimize_cost
from hsgeo.search.optimizers import Genetic
from hsgeo.training.splits import build_split_plan

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--thin", type=int, default=1, help="time the peer on every nth candidate")
arguments = parser.parse_args()


def load_training_data(samples, scene, target=()):
    rng = np.random.default_rng(0)
    options = Options()
    data = build_split_plan(
        load_samples(samples, [open_file(scene, options)], target, options), None, options
    ).data
    data = data.select_samples(rng.permutation(len(data.y)) < 1962)
    return data.apply_step(DropBands().fit(data, rng))


def compute_baseline_error(split, bands, seed=0):
    forest = RandomForestClassifier(28, max_depth=10, random_state=seed)
    forest.fit(split.train.spectra[:, bands], split.train.y)
    return 1 - forest.score(split.test.spectra[:, bands], split.test.y)


def compare_rankings(name, data):
    """Compare subset rankings with scikit-learn's, and its own across seeds as a noise floor."""
    rng = np.random.default_rng(0)
    band_count = len(data.bands)
    split = data.split_holdout(rng)
    for max_band_count in (band_count, 10):
        subsets = [
            rng.choice(band_count, rng.integers(1, max_band_count + 1), replace=False)
            for _ in range(100)
        ]
        hsgeo_errors = [
            split.compute_error(split.histogram_forest.predict_with_forest(subset, 28, 10))
            for subset in subsets
        ]
        baseline_errors, reseeded_errors = (
            [compute_baseline_error(split, subset, seed) for subset in subsets] for seed in (0, 1)
        )
        size_penalty = (
            0.25 * np.array([len(subset) for subset in subsets]) / band_count
        )  # 0.2 against 0.8
        cost_rho = spearmanr(hsgeo_errors + size_penalty, baseline_errors + size_penalty)[0]
        error_rho = spearmanr(hsgeo_errors, baseline_errors)[0]
        reseeded_rho = spearmanr(reseeded_errors, baseline_errors)[0]
        print(
            f"{name}, 1-{max_band_count} bands: Spearman {cost_rho:.3f} for costs, {error_rho:.3f} "
            f"for errors alone (scikit-learn with another seed: {reseeded_rho:.3f}). "
            f"Mean error {np.mean(hsgeo_errors):.3f} against {np.mean(baseline_errors):.3f}."
        )


def time_search(problem, generations):
    start = time.perf_counter()
    outcome = minimize_cost(problem, Genetic(generations=generations), np.random.default_rng(0), 2)
    return time.perf_counter() - start, outcome


pines, potsdam = REAL_DATA / "indian_pines", REAL_DATA / "potsdam"
compare_rankings("Indian Pines", load_training_data(pines / "train.tif", pines / "scene.tif"))
compare_rankings("Potsdam", load_training_data(potsdam / "labels.tif", potsdam / "scene.tif"))

directory = prepare_inputs(2000)
data = load_training_data(directory / "samples.gpkg", directory / "band.tif", ["cover"])
split = data.split_holdout(np.random.default_rng(0))
search_problem = SelectBands().build_problem(data, np.random.default_rng(0))
candidates = []


def record_cost(candidate):
    candidates.append(candidate)
    return search_problem.cost(candidate)


recording_problem = replace(search_problem, cost=record_cost)
seconds, outcome = time_search(recording_problem, 1000)
print(f"hsgeo: {seconds:.1f} s for {outcome.evaluation_count:,} forests")

# The baseline scores an even subsample of the search's candidates, one on each core.
sampled_candidates = candidates[:: arguments.thin]
with Parallel(2) as pool:
    pool(
        delayed(compute_baseline_error)(split, unpack_band_indices(candidate))
        for candidate in sampled_candidates[:4]
    )  # starts the processes
    start = time.perf_counter()
    pool(
        delayed(compute_baseline_error)(split, unpack_band_indices(candidate))
        for candidate in sampled_candidates
    )
    baseline_s = (time.perf_counter() - start) * len(candidates) / len(sampled_candidates)
print(
    f"scikit-learn: {baseline_s:.0f} s, from {len(sampled_candidates):,} of them: "
    f"{baseline_s / seconds:.1f} times as long"
)

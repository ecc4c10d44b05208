from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.ensemble import RandomForestClassifier

from hsgeo.recipe import parse_recipe
from hsgeo.recipe.steps.selection.band_search import SelectBands
from hsgeo.recipe.steps.selection.pls_selection import (
    Cars,
    Correlation,
    RecursiveElimination,
    SuccessiveProjections,
)
from hsgeo.recipe.steps.selection.screening import ScreenOutliers
from hsgeo.search.histogram_forest import QuickForest
from hsgeo.search.minimization import Problem, minimize_cost
from hsgeo.search.optimizers import OPTIMIZERS, Genetic
from hsgeo.stats.correlation import compute_p_values, compute_pearson, compute_spearman

POPULATION_OPTIMIZERS = [name for name in OPTIMIZERS if name != "bayes"]
INFORMATIVE_BANDS = [4, 17, 29]


def make_quadratic_problem(name="Quadratic", calls=None):
    def compute_cost(point):
        if calls is not None:
            calls.append(point)
        return float(np.sum((np.array(point) - [0.7, 0.35]) ** 2))

    return Problem(name, 2, lambda point: tuple(point.round(3)), compute_cost)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizer_finds_known_optimum(name, rng):
    optimizer = OPTIMIZERS[name](generations=20 if name == "bayes" else 300)
    outcome = minimize_cost(make_quadratic_problem(), optimizer, rng, workers=1)
    assert outcome.best == pytest.approx((0.7, 0.35), abs=0.03)
    assert outcome.history == sorted(outcome.history, reverse=True)


def test_search_is_deterministic_and_evaluates_each_candidate_once():
    calls = []
    serial, parallel = (
        minimize_cost(
            make_quadratic_problem(calls=call_log),
            Genetic(generations=40),
            np.random.default_rng(3),
            workers,
        )
        for call_log, workers in ((calls, 1), (None, 3))
    )
    assert serial == parallel
    assert len(calls) == len(set(calls)) == serial.evaluation_count


@pytest.mark.parametrize("name", POPULATION_OPTIMIZERS)
def test_optimizer_recovers_informative_bands(name, make_training_data, rng):
    spectra = rng.normal(size=(600, 32))
    y = (spectra[:, INFORMATIVE_BANDS] > 0) @ [1, 2, 4]
    step = SelectBands(search=OPTIMIZERS[name](generations=120), trees=8, depth=6)
    selected_indices = step.fit(make_training_data(spectra, y), rng).bands.number - 1
    assert set(INFORMATIVE_BANDS) <= set(selected_indices)
    assert len(selected_indices) < 16


@pytest.mark.parametrize(
    "step",
    [
        Correlation(p=0.001),
        Correlation(method="spearman", keep="extremes", most=3),
        Cars(),
        Cars(runs=5),
        RecursiveElimination(count=3),
        SelectBands(search=OPTIMIZERS["sma"](generations=60), start="spearman"),
        SelectBands(search=OPTIMIZERS["aco"](generations=60)),
    ],
    ids=lambda step: type(step).__name__,
)
def test_selector_recovers_informative_bands_for_regression(step, make_training_data, rng):
    spectra = rng.normal(size=(200, 32))
    y = spectra[:, INFORMATIVE_BANDS] @ [1, -1, 1] + rng.normal(0, 0.1, 200)
    selected_indices = step.fit(make_training_data(spectra, y), rng).bands.number - 1
    assert set(INFORMATIVE_BANDS) <= set(selected_indices)
    assert len(selected_indices) <= 12


def test_spa_selects_one_band_per_collinear_group(make_training_data, rng):
    sources = rng.normal(size=(90, 3))
    spectra = np.repeat(sources, 8, axis=1) + rng.normal(0, 1e-3, (90, 24))
    y = sources.sum(axis=1) + rng.normal(0, 0.1, 90)
    selected_indices = (
        SuccessiveProjections(most=3).fit(make_training_data(spectra, y), rng).bands.number - 1
    )
    assert (selected_indices // 8).tolist() == [0, 1, 2]


def test_cars_selects_water_bands_of_corn(real_data, make_training_data, rng):
    corn = pd.read_csv(real_data / "spectra" / "corn.csv")
    spectra = corn.filter(regex=r"^\d+$")
    data = make_training_data(spectra, corn["moisture"].to_numpy(), spectra.columns.astype(float))
    assert Cars().fit(data, rng).bands.axis.tolist() == [1908, 2108]


def test_screening_excludes_target_outlier(make_training_data, rng):
    spectra = rng.normal(size=(80, 10))
    y = spectra[:, 0] + rng.normal(0, 0.1, 80)
    y[13] += 5
    keep_mask = ScreenOutliers().fit(make_training_data(spectra, y), rng).sample_mask
    assert not keep_mask[13]
    assert keep_mask.sum() >= 76


def test_correlations_equal_scipy(rng):
    spectra, y = rng.random((30, 1)), rng.random(30)
    expected = stats.pearsonr(spectra[:, 0], y)
    assert_allclose(
        [compute_pearson(spectra, y)[0], compute_p_values(compute_pearson(spectra, y), 30)[0]],
        expected,
    )
    assert_allclose(compute_spearman(spectra, y), stats.spearmanr(spectra[:, 0], y)[0])


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_histogram_forest_accuracy_matches_scikit_learn(criterion, rng):
    y = rng.integers(4, size=3000)
    spectra = rng.normal(size=(4, 20))[y] * 0.5 + rng.normal(size=(3000, 20))
    train_rows, test_rows = np.s_[:1500], np.s_[1500:]
    histogram_forest = QuickForest(spectra[train_rows], y[train_rows], spectra[test_rows], 0)
    actual = np.mean(
        histogram_forest.predict_with_forest(np.arange(20), 28, 10, criterion == "entropy")
        == y[test_rows]
    )
    reference_model = RandomForestClassifier(28, max_depth=10, criterion=criterion, random_state=0)
    expected = reference_model.fit(spectra[train_rows], y[train_rows]).score(
        spectra[test_rows], y[test_rows]
    )
    assert actual == pytest.approx(expected, abs=0.03)


def test_recipe_setting_accepts_search_range(make_training_data, rng):
    text = '[[steps]]\nstep = "plsr"\nchoose = false\ncomponents = { min = 1, max = 4 }'
    step = parse_recipe("mine", text).steps["plsr"]
    spectra = rng.normal(size=(90, 4)) * [30, 10, 3, 1]
    fitted = step.fit(replace(make_training_data(spectra, spectra[:, 3].copy()), workers=2), rng)
    assert fitted.searches[0].chosen == {"components": 4}

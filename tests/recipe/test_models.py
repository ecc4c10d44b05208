import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge as LibraryRidge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.preprocessing import scale
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from hsgeo import SpectralClassifier, SpectralRegressor
from hsgeo.ops import Chain, Forest, Kernel, Nearest, Network
from hsgeo.recipe.steps.models.auto import Auto
from hsgeo.recipe.steps.models.forest import convert_sklearn_forest
from hsgeo.recipe.steps.models.linear import Plsr, SingleBand, Stepwise
from hsgeo.recipe.steps.models.networks import Cnn, ResidualCnn, ResNetTransformer
from hsgeo.recipe.steps.models.support_vectors import Lssvr, Svr
from hsgeo.stats import pls
from hsgeo.stats.intervals import PredictionIntervals
from hsgeo.stats.metrics import ConfusionMatrix, RegressionMetrics
from hsgeo.stats.ridge import Ridge


def test_compiled_forest_equals_scikit_learn(rng):
    spectra, test_spectra = rng.random((2, 700, 12), np.float32).round(
        2
    )  # many ties with thresholds
    y = rng.integers(5, size=700)
    classifier = RandomForestClassifier(28, max_depth=10, random_state=0).fit(spectra, y)
    regressor = RandomForestRegressor(5, random_state=0).fit(spectra, y)
    actual = Chain([convert_sklearn_forest(classifier, 5, np.ones(12))]).transform_table(
        test_spectra
    )
    assert_allclose(actual, classifier.predict_proba(test_spectra), atol=1e-6)
    actual = Chain([convert_sklearn_forest(regressor, 1, np.ones(12))]).transform_table(
        test_spectra
    )
    assert_allclose(actual[:, 0], regressor.predict(test_spectra), atol=1e-6)


@pytest.mark.parametrize("band_count", [12, 300])
def test_plsr_and_its_cross_validation_equal_scikit_learn(band_count, apply_step, rng):
    spectra, y = rng.random((60, band_count), np.float32), rng.random(60)
    fold = np.arange(60) % 5
    reference_model = PLSRegression(6, scale=False)
    spectra_float64 = spectra.astype(float)
    actual = apply_step(Plsr(components=6, choose=False), spectra, y)[:, 0]
    assert_allclose(
        actual, reference_model.fit(spectra_float64, y).predict(spectra_float64), atol=1e-5
    )
    expected = cross_val_predict(
        reference_model, spectra_float64, y, groups=fold, cv=LeaveOneGroupOut()
    )
    assert_allclose(
        pls.fit_regression(spectra, y, fold, 6, choose=False).held_out_predictions,
        expected,
        atol=1e-8,
    )


@pytest.mark.parametrize("feature_count", [5, 80])
def test_closed_form_ridge_residuals_equal_refitting(feature_count, rng):
    x, y, groups = rng.random((40, feature_count)), rng.random(40), rng.integers(25, size=40)
    refitted = cross_val_predict(LibraryRidge(0.3), x, y, groups=groups, cv=LeaveOneGroupOut())
    actual = Ridge(x).compute_held_out_residuals(y[:, None], groups, np.array([0.3]))
    assert_allclose(actual[0, :, 0], y - refitted, atol=1e-7)


def test_svr_equals_scikit_learn(apply_step, rng):
    spectra = rng.random((80, 6))
    y = np.sin(5 * spectra[:, 0])
    reference_model = SVR(C=10, gamma=0.3 / 6, epsilon=0.1).fit(scale(spectra), scale(y))
    expected = reference_model.predict(scale(spectra)) * y.std() + y.mean()
    assert_allclose(apply_step(Svr(), spectra, y)[:, 0], expected, atol=2e-3)


def test_lssvr_equals_linear_system_solution(apply_step, rng):
    spectra, y = rng.random((40, 6)), rng.random(40)
    kernel = metrics.pairwise.rbf_kernel(scale(spectra), gamma=0.3 / 6)
    system = np.block([[0, np.ones(40)], [np.ones((40, 1)), kernel + np.eye(40) / 10]])
    bias, *weights = np.linalg.solve(system, np.r_[0, y])
    assert_allclose(apply_step(Lssvr(), spectra, y)[:, 0], kernel @ weights + bias, atol=1e-4)


def test_stepwise_regression_recovers_sparse_coefficients(make_training_data, rng):
    spectra = rng.random((100, 30))
    y = 3 * spectra[:, 4] - 2 * spectra[:, 20] + 1 + rng.normal(0, 0.01, 100)
    (linear_op,) = Stepwise(p_enter=0.001).fit(make_training_data(spectra, y), rng).ops
    assert linear_op.columns.tolist() == [4, 20]
    assert_allclose([*linear_op.weights, *linear_op.bias], [3, -2, 1], atol=0.02)


@pytest.mark.parametrize(
    ("form", "curve"),
    [
        ("linear", lambda x: 2 - 3 * x),
        ("parabolic", lambda x: 1 + x + 4 * x**2),
        ("exponential", lambda x: 2 * np.exp(3 * x)),
        ("logarithmic", lambda x: 1 - 2 * np.log(x)),
    ],
)
def test_single_band_regression_recovers_curve(form, curve, apply_step, rng):
    spectra = rng.uniform(0.1, 0.9, (40, 5))
    y = curve(spectra[:, 3])
    for form_setting in (form, "best"):
        assert_allclose(apply_step(SingleBand(form=form_setting), spectra, y)[:, 0], y, atol=1e-4)


@pytest.mark.parametrize("band_count", [2, 40])
@pytest.mark.parametrize("step", [Cnn(epochs=100), ResidualCnn(epochs=40)], ids=["cnn", "residual"])
def test_network_fits_target_for_any_band_count(step, band_count, make_training_data, rng):
    pytest.importorskip("torch")
    spectra = rng.random((260, band_count))
    data = make_training_data(spectra, 10 + 5 * spectra[:, 1])
    fitted = step.fit(data.select_samples(np.arange(200)), rng)
    assert metrics.r2_score(data.y[200:], data.apply_step(fitted).spectra[200:]) > 0.5
    importance = fitted.figures()[-1].series[0]
    assert importance.x[np.argmax(importance.y)] == 410


def test_resnet_transformer_fits_nonlinear_boundary(make_training_data, rng):
    pytest.importorskip("torch")
    levels = rng.normal(size=(1400, 2))
    spectra = np.repeat(levels, 8, axis=1)  # wider than the step's smoothing window
    data = make_training_data(spectra, (levels.prod(axis=1) > 0).astype(int))
    step = ResNetTransformer(epochs=60, learning_rate=0.005, noise=0)
    actual = data.apply_step(step.fit(data.select_samples(np.arange(400)), rng)).spectra.argmax(
        axis=1
    )
    assert np.mean(actual[400:] == data.y[400:]) > 0.95


def test_auto_predicts_rare_class(make_training_data, rng):
    y = np.repeat([0, 1, 2], [300, 300, 4])
    means = rng.uniform(0.1, 0.6, (3, 40))
    fitted = Auto().fit(make_training_data(means[y] + rng.normal(0, 0.03, (604, 40)), y), rng)
    assert Chain(fitted.ops).transform_table(means).argmax(axis=1).tolist() == [0, 1, 2]


def draw_rings(y, rng):
    angles = rng.uniform(0, 2 * np.pi, len(y))
    return (1 + y + rng.normal(0, 0.02, len(y)))[:, None] * np.c_[np.cos(angles), np.sin(angles)]


def draw_many_clusters(y, rng):
    cluster_means = rng.normal(0, 1, (216, 12))
    return cluster_means[np.arange(len(y)) % 216] + rng.normal(0, 0.1, (len(y), 12))


@pytest.mark.parametrize(
    ("draw_points", "center_count"), [(draw_rings, 192), (draw_many_clusters, 900)]
)
def test_auto_uses_few_centers_only_if_they_suffice(
    make_training_data, rng, draw_points, center_count
):
    y = np.arange(900) % 3
    points = draw_points(y, rng)
    spectra = 0.4 + 0.05 * points @ rng.uniform(-1, 1, (points.shape[1], 12))
    branches = Auto().fit(make_training_data(spectra, y), rng).ops[0].branches
    (kernel,) = [op for branch in branches for op in branch if isinstance(op, Kernel)]
    assert len(kernel.centres) == center_count


def test_auto_outperforms_plsr_on_nonlinear_target(make_training_data, rng):
    abundances = rng.uniform(0, 1, (400, 3))
    spectra = np.exp(-0.5 - abundances @ rng.random((3, 50))) + rng.normal(0, 0.002, (400, 50))
    data = make_training_data(spectra, np.exp(3 * abundances[:, 0]))
    auto_error, plsr_error = (
        np.std(
            data.apply_step(step.fit(data.select_samples(np.arange(300)), rng)).spectra[300:, 0]
            - data.y[300:]
        )
        for step in (Auto(), Plsr())
    )
    assert auto_error < plsr_error / 2


@pytest.mark.parametrize("op_type", [Forest, Kernel, Nearest, Network])
def test_prediction_is_independent_of_batch(op_type, make_training_data, rng):
    spectra = rng.random((2100, 24), np.float32)  # more than one batch, with a partial last tile
    data = make_training_data(spectra[:80], np.sin(5.0 * spectra[:80, 0].astype(float)))
    if op_type is Forest:
        regressor = RandomForestRegressor(5, random_state=0).fit(data.spectra, data.y)
        ops = [convert_sklearn_forest(regressor, 1, np.ones(24))]
    elif op_type is Kernel:
        ops = Lssvr().fit(data, rng).ops
    elif op_type is Nearest:
        ops = [Nearest(spectra[100:130].copy())]
    else:
        pytest.importorskip("torch")
        ops = Cnn(epochs=3).fit(data, rng).ops
    assert any(isinstance(op, op_type) for op in ops)

    chain = Chain(ops)
    expected = chain.transform_table(spectra)
    assert expected.std() > 1e-4
    # Matrix products round differently for different batch sizes.
    tolerance = 1e-5 if op_type in (Kernel, Network) else 0
    for indices in ([0], [131], [2099], rng.permutation(2100)[:77]):
        assert_allclose(
            chain.transform_table(spectra[indices]), expected[indices], rtol=0, atol=tolerance
        )


def test_prediction_intervals_have_nominal_coverage_and_scale_with_error(rng):
    predicted, novelty = rng.uniform(1, 20, 6000), rng.uniform(0.1, 1, 6000)
    measured = predicted + rng.normal(0, 0.1 * predicted * novelty)
    intervals = PredictionIntervals.from_residuals(
        measured[:3000], predicted[:3000], novelty[:3000]
    )
    lower, upper = intervals.compute_bounds(predicted, novelty, 0.9)
    assert np.mean(((lower <= measured) & (measured <= upper))[3000:]) == pytest.approx(0.9, 0.025)
    assert np.corrcoef(upper - lower, predicted * novelty)[0, 1] > 0.95


def test_metrics_equal_scikit_learn(rng):
    true, predicted = rng.integers(4, size=(2, 200))
    confusion, agreement = (
        ConfusionMatrix.from_labels(true, predicted, 4),
        RegressionMetrics.from_predictions(true, predicted),
    )
    assert confusion.kappa == pytest.approx(metrics.cohen_kappa_score(true, predicted))
    actual = [
        (scores.users_accuracy, scores.producers_accuracy, scores.f1, scores.samples)
        for scores in confusion.per_class
    ]
    assert_allclose(
        np.transpose(actual), metrics.precision_recall_fscore_support(true, predicted, average=None)
    )
    assert agreement.r2 == pytest.approx(metrics.r2_score(true, predicted))
    rmse = metrics.root_mean_squared_error(true, predicted)
    assert agreement.rpd == pytest.approx(true.std(ddof=1) / rmse)


@parametrize_with_checks([SpectralClassifier(n_jobs=1), SpectralRegressor(n_jobs=1)])
def test_estimators_pass_scikit_learn_checks(estimator, check):
    check(estimator)


def test_network_training_restores_torch_thread_count(make_training_data, rng):
    torch = pytest.importorskip("torch")
    spectra = rng.random((20, 16))
    data = make_training_data(spectra, spectra[:, 0].copy())
    original_thread_count = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        Cnn(epochs=1).fit(data, rng)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(original_thread_count)

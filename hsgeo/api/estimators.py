"""Recipes as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from hsgeo.api.signatures.shared import DEFAULT_RECIPE
from hsgeo.core.bands import Bands
from hsgeo.io.raster.band_metadata import build_bands_nm
from hsgeo.model.content_limits import get_min_content
from hsgeo.ops import Chain, simplify_ops
from hsgeo.options.types import PathLike, Task
from hsgeo.recipe import load_recipe
from hsgeo.recipe.steps import TrainingData
from hsgeo.runtime.array_types import Array
from hsgeo.training.pipeline import fit_steps


class _SpectralEstimator(BaseEstimator):
    def __init__(
        self,
        wavelengths: ArrayLike | None = None,
        recipe: PathLike = DEFAULT_RECIPE,
        settings: dict[str, Any] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.wavelengths = wavelengths
        self.recipe = recipe
        self.settings = settings
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit_recipe(
        self, X: Array, y: Array, names: tuple[str, ...], task: Task, groups: ArrayLike | None
    ) -> Self:
        bands = Bands.from_count(X.shape[1])
        if self.wavelengths is not None:
            bands = build_bands_nm(np.asarray(self.wavelengths, float), None, "wavelengths")
        if len(bands) != X.shape[1]:
            raise ValueError(f"X has {X.shape[1]} bands, but there are {len(bands)} wavelengths.")
        band_indices = bands.get_usable_indices()
        group_ids = (
            np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        )
        workers = self.n_jobs if self.n_jobs and self.n_jobs > 0 else None
        spectra = X[:, band_indices].astype(np.float32)
        data = TrainingData(
            spectra,
            bands.select_bands(band_indices),
            y,
            group_ids,
            names,
            task=task,
            is_laboratory=True,
            workers=workers,
        )
        recipe = load_recipe(self.recipe, self.settings or {})
        if data.task not in recipe.tasks or not recipe.has_model:
            raise ValueError(f"The recipe {recipe.name} has no model for {data.task}.")
        seed = check_random_state(self.random_state).randint(2**31)
        used_indices, self.ops_ = simplify_ops(fit_steps(recipe, data, (seed,), {}).ops)
        self.bands_used_ = band_indices[used_indices]
        return self

    def _apply_ops(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        spectra = validate_data(self, X, reset=False)
        return Chain(self.ops_).transform_table(spectra[:, self.bands_used_]).astype(float)


class SpectralClassifier(ClassifierMixin, _SpectralEstimator):
    """A recipe as a classifier of reflectance spectra, ``(sample, band)`` from 0 to 1.

    Like other estimators, it predicts every spectrum, even outside the training distribution.

    Parameters
    ----------
    wavelengths
        Each band's centre, in nm or micrometres.
    recipe, settings
        As for `hsgeo.train`.
    n_jobs
        The number of threads. By default one for each core, up to 8.

    Examples
    --------
    >>> dark, bright = np.random.default_rng(0).normal([[[0.1]], [[0.5]]], 0.02, (2, 20, 5))
    >>> model = SpectralClassifier().fit(np.r_[dark, bright], ["soil"] * 20 + ["salt"] * 20)
    >>> model.predict([[0.48] * 5]).tolist()
    ['salt']
    """

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit to the classes `y`. Inner folds keep samples of equal `groups` together."""
        spectra, labels = validate_data(self, X, y, ensure_min_samples=2)
        check_classification_targets(labels)
        self.classes_, class_indices = np.unique(labels, return_inverse=True)
        names = tuple(map(str, self.classes_))
        return self._fit_recipe(spectra, class_indices, names, "classification", groups)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return each spectrum's probability of each of `classes_`."""
        probabilities = self._apply_ops(X)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike) -> Array:
        """Return each spectrum's most probable class."""
        class_indices = self._apply_ops(X).argmax(axis=1)
        return self.classes_[class_indices]


class SpectralRegressor(RegressorMixin, _SpectralEstimator):
    """A recipe as a regressor of one content. The parameters are those of `SpectralClassifier`.

    Examples
    --------
    >>> spectra = np.random.default_rng(0).uniform(0.1, 0.5, (60, 5))
    >>> model = SpectralRegressor(recipe="plsr").fit(spectra, 10 * spectra[:, 2])
    >>> model.predict([[0.3] * 5]).round(3).tolist()
    [3.0]
    """

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit to the measurements `y`. Inner folds keep samples of equal `groups` together."""
        spectra, contents = validate_data(self, X, y, y_numeric=True, ensure_min_samples=3)
        self.min_content_ = get_min_content(contents.min())
        return self._fit_recipe(spectra, contents.astype(float), ("content",), "regression", groups)

    def predict(self, X: ArrayLike) -> Array:
        """Return each spectrum's predicted content, which is at least 0 if all of `y` was."""
        return np.maximum(self._apply_ops(X)[:, 0], self.min_content_)

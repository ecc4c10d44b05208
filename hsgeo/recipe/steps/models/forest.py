"""The random forest step: fitted by scikit-learn, applied by the `Forest` op."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from hsgeo.core.figures import Figure, build_band_figure
from hsgeo.language import mark_label
from hsgeo.ops import Forest
from hsgeo.recipe.steps.base import HoldoutSplit, Step, StepResult, StepRole, TrainingData
from hsgeo.runtime import parallel
from hsgeo.runtime.array_types import Array
from hsgeo.runtime.library_warnings import suppress_library_warnings

TreeCount = Annotated[int, Meta(ge=1, le=5000, description="Number of trees.")]
TreeDepth = Annotated[int, Meta(ge=1, le=100, description="Maximum tree depth.")]


@dataclass(frozen=True, kw_only=True)
class RandomForest(Step):
    """Random forest: the mean of the trees' class probabilities or predicted values."""

    role = StepRole.MODEL

    trees: TreeCount = 100
    depth: TreeDepth = 25
    criterion: Annotated[
        Literal["gini", "entropy"], Meta(description="Split criterion for classification.")
    ] = "gini"
    band_share: Annotated[
        float,
        Meta(ge=0, le=1, description="Fraction of bands tried per split; 0 uses the square root."),
    ] = 0.0
    leaf: Annotated[int, Meta(ge=1, description="Minimum number of samples in a leaf.")] = 1

    def fit(self, data: TrainingData, rng: np.random.Generator) -> StepResult:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        # scikit-learn treats values within 1e-7 as equal, and derivatives are not much larger.
        # Scaling by a power of two separates them, and is exactly invertible.
        band_scales = 2.0 ** -np.frexp(data.spectra.std(axis=0))[1].clip(-60, 0)
        is_regression = data.task == "regression"
        estimator_type = RandomForestRegressor if is_regression else RandomForestClassifier
        forest = estimator_type(
            n_estimators=self.trees,
            max_depth=self.depth,
            criterion="squared_error" if is_regression else self.criterion,
            max_features=self.band_share or "sqrt",
            min_samples_leaf=self.leaf,
            n_jobs=parallel.resolve_worker_count(data.workers),
            random_state=int(rng.integers(2**31)),
        )
        # scikit-learn's threads reset one another's warning filters, and then warn of that.
        with suppress_library_warnings():
            forest.fit(data.spectra * band_scales.astype(np.float32), data.y)

        def build_figures() -> list[Figure]:
            label = (
                "Importance"
                if is_regression
                else mark_label(f"{self.criterion.title()} importance")
            )
            with suppress_library_warnings():
                importances = forest.feature_importances_
            return [build_band_figure("Band importance", label, data.bands, importances)]

        op = convert_sklearn_forest(forest, len(data.names), band_scales)
        return StepResult.from_model_ops(op, figures=build_figures)

    def predict_holdout(self, split: HoldoutSplit) -> Array:
        if split.train.task == "regression" or self.band_share or self.leaf > 1:
            return super().predict_holdout(split)
        band_indices = np.arange(len(split.train.bands))
        use_entropy = self.criterion == "entropy"
        return split.histogram_forest.predict_with_forest(
            band_indices, self.trees, self.depth, use_entropy
        )


def convert_sklearn_forest(forest: Any, output_count: int, band_scales: Array) -> Forest:
    """Convert a `forest` fitted to bands times `band_scales` into an op on unscaled bands."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    node_counts = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *node_counts[:-1]])

    def concatenate_nodes(attribute: str) -> Array:
        return np.concatenate([getattr(tree, attribute) for tree in trees])

    children = np.stack(
        [concatenate_nodes("children_left"), concatenate_nodes("children_right")], axis=1
    )
    split_mask = children[:, 0] >= 0
    children += np.repeat(roots, node_counts)[:, None]
    # The op numbers all split nodes first, then all leaves.
    node_ids = np.argsort(np.argsort(~split_mask, kind="stable")).astype(np.uint32)

    split_bands = concatenate_nodes("feature")[split_mask]
    exact_thresholds = concatenate_nodes("threshold")[split_mask] / band_scales[split_bands]
    # Rounding down leaves every float32 value on its original side of the threshold.
    thresholds = exact_thresholds.astype(np.float32)
    thresholds = np.where(
        thresholds > exact_thresholds, np.nextafter(thresholds, -np.inf), thresholds
    )

    leaves = np.zeros((int(np.sum(~split_mask)), output_count), np.float32)
    columns = getattr(forest, "classes_", [0])
    leaves[:, columns] = np.concatenate([tree.value[tree.children_left < 0, 0] for tree in trees])
    return Forest(
        len(band_scales),
        node_ids[roots],
        split_bands.astype(np.uint32),
        thresholds,
        node_ids[children[split_mask]],
        leaves,
    )

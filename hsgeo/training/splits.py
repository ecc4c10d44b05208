"""Encode the classes and assign the samples to folds, before any step is fitted."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hsgeo.core.legend import DESERTIFICATION_LEGEND, Legend, assign_classes
from hsgeo.core.validation_split import SplitMethod, ValidationSplit
from hsgeo.errors import DataError, OptionError
from hsgeo.language import translate_label
from hsgeo.messages import get_logger
from hsgeo.options.training import TrainingOptions
from hsgeo.recipe.steps import TrainingData
from hsgeo.runtime.array_types import Array, Indices
from hsgeo.samples.dataset import Locations, Samples
from hsgeo.stats import distance_matching, folds

log = get_logger(__name__)

_MIN_VALUE_COUNT = 8
_SPECTRAL_SPLITS = ("kennard-stone", "spxy")
_INNER_FOLD_COUNT = 3
# Held-out samples this much nearer to training samples than the map is do not represent the map.
_MIN_DISTANCE_RATIO = 0.25
_MAX_DISTANCE_SPLIT_SAMPLES = 8000


@dataclass(frozen=True, eq=False)
class SplitPlan:
    """The samples ready for fitting.

    Attributes
    ----------
    legend
        The classes, or None for regression.
    source_band_indices
        The index of each band of `data` among the samples' bands.
    fold_ids
        Each sample's fold, or -1 if it is never held out. None skips validation.
    cluster_ids
        Equal for samples that are held out together, and so are not independent tests.
    """

    data: TrainingData
    legend: Legend | None
    source_band_indices: Indices
    fold_ids: Indices | None
    cluster_ids: Indices
    split: ValidationSplit

    @property
    def fold_count(self) -> int:
        return 0 if self.fold_ids is None else int(self.fold_ids.max()) + 1


@dataclass(frozen=True, eq=False)
class _Grouping:
    """Group ids for validation and for the steps' inner folds, and any folds that they imply."""

    outer_ids: Indices
    inner_ids: Indices
    split: ValidationSplit
    fold_ids: Indices | None = None


def build_split_plan(
    samples: Samples, legend: Legend | None, options: TrainingOptions
) -> SplitPlan:
    """Prepare `samples`, naming their classes from the user's `legend` if there is one."""
    if samples.task == "regression":
        legend = None
        y = _validate_contents(samples)
        names = samples.targets
    else:
        legend, y = _encode_classes(samples, legend)
        names = tuple(legend.names)
    band_indices = samples.bands.get_usable_indices()
    if samples.bands.wavelength_nm is None:
        log.warning(
            t"The bands have no wavelengths, so no water vapour band is excluded, and the model "
            t"applies only to scenes with the same bands. Set `sensor` or `wavelengths`."
        )
    data = TrainingData(
        samples.spectra[:, band_indices],
        samples.bands.select_bands(band_indices),
        y,
        samples.group_ids,
        names,
        task=samples.task,
        is_laboratory=samples.laboratory,
        neighborhood=samples.neighborhood,
        workers=options.workers,
        device=options.device,
    )
    grouping = _assign_groups(samples, data.strata, options)
    data = replace(data, group_ids=grouping.inner_ids)
    if options.folds and options.split in _SPECTRAL_SPLITS:
        split = ValidationSplit(SplitMethod(options.split))
        fold_ids: Indices | None = _split_by_distance(data, samples.group_ids, options)
    else:
        split = grouping.split
        fold_ids = _assign_validation_folds(data, grouping, samples.name, options)
    return SplitPlan(data, legend, band_indices, fold_ids, grouping.outer_ids, split)


def _validate_contents(samples: Samples) -> Array:
    for target, column in zip(samples.targets, samples.labels.T, strict=True):
        values = column[np.isfinite(column)]
        value_count = len(values)
        if value_count < _MIN_VALUE_COUNT:
            raise DataError(
                t'"{target}" in {samples.name} has {value_count} usable values, and a model needs '
                t"at least {_MIN_VALUE_COUNT}. Check `target`."
            )
        if not np.ptp(values):
            value = values[0]
            raise DataError(
                t'"{target}" in {samples.name} is {value:g} in every sample, so no model can be '
                t"fitted. Check `target`."
            )
    return samples.labels[:, 0] if len(samples.targets) == 1 else samples.labels


def _encode_classes(samples: Samples, user_legend: Legend | None) -> tuple[Legend, Indices]:
    unique_labels, label_indices = np.unique(samples.labels, return_inverse=True)
    labels = unique_labels.tolist()
    if user_legend and (
        unknown_labels := [str(label) for label in labels if not user_legend.find_class(label)]
    ):
        label_names = ", ".join(unknown_labels)
        log.warning(t"The legend does not list these classes: {label_names}.")
    # Text labels can identify the paper's classes; numeric labels cannot.
    default_legend = DESERTIFICATION_LEGEND if unique_labels.dtype.kind == "U" else None
    classes = assign_classes(labels, user_legend or default_legend)
    if not user_legend:
        classes = [
            replace(map_class, color=samples.class_colors.get(map_class.name, map_class.color))
            for map_class in classes
        ]
    legend = Legend(
        tuple(sorted(set(classes), key=lambda map_class: map_class.code))
    ).assign_colors()
    if len(legend.classes) < 2:
        class_name = legend.names[0]
        raise DataError(
            t'Every usable sample in {samples.name} is of the class "{class_name}". A model needs '
            t"at least two classes. Check `target`."
        )
    class_indices = np.searchsorted(legend.codes, [map_class.code for map_class in classes])
    return legend, class_indices[label_indices]


def _assign_groups(samples: Samples, strata: Indices, options: TrainingOptions) -> _Grouping:
    """Return the groups of samples that must not be split between folds."""
    group_ids, locations = samples.group_ids, samples.locations
    if options.group:
        split = ValidationSplit(SplitMethod.USER_GROUPS, group_column=options.group)
        return _Grouping(group_ids, group_ids, split)
    if locations and np.ptp(locations.position, axis=0).any():
        if options.split == "blocks" or options.block_size:
            return _assign_blocks(locations, group_ids, options)
        if options.matches_distances and group_ids.max() >= (options.folds or _INNER_FOLD_COUNT):
            return _assign_matched_clusters(samples, locations, strata, options)
    return _Grouping(group_ids, group_ids, ValidationSplit(_get_random_method(samples)))


def _get_random_method(samples: Samples) -> SplitMethod:
    if samples.feature_ids.max() + 1 < len(samples):
        return SplitMethod.RANDOM_POLYGONS
    has_repeats = samples.group_ids.max() + 1 < len(samples)
    return SplitMethod.RANDOM_REPEATS if has_repeats else SplitMethod.RANDOM_SAMPLES


def _assign_blocks(locations: Locations, group_ids: Indices, options: TrainingOptions) -> _Grouping:
    position, fold_count = locations.position, options.folds or 5
    block_ids, block_size = folds.assign_spatial_blocks(
        position, group_ids, fold_count, options.block_size
    )
    # Full-size blocks remove entire classes from a step's three folds, and bias its selection.
    inner_ids = folds.assign_spatial_blocks(position, group_ids, fold_count, block_size / 2)[0]
    split = ValidationSplit(SplitMethod.SPATIAL_BLOCKS, distance=block_size, unit=locations.unit)
    return _Grouping(block_ids, inner_ids, split)


def _assign_matched_clusters(
    samples: Samples, locations: Locations, strata: Indices, options: TrainingOptions
) -> _Grouping:
    """Match the folds to the scenes or, without any, to the area that the samples enclose."""
    map_position = samples.map_position
    if map_position is None or not len(map_position):
        map_position = distance_matching.sample_convex_hull(locations.position)

    match_folds = partial(
        distance_matching.match_folds, locations.position, map_position, strata, samples.group_ids
    )
    inner = match_folds(_INNER_FOLD_COUNT, np.random.default_rng(options.seed))
    outer = (
        match_folds(options.folds, np.random.default_rng(options.seed)) if options.folds else inner
    )
    is_clustered = outer.cluster_ids.max() < samples.group_ids.max()
    split = ValidationSplit(
        SplitMethod.MATCHED_CLUSTERS if is_clustered else _get_random_method(samples),
        distance=float(f"{outer.held_out_distance:.2g}"),
        map_distance=float(f"{outer.map_distance:.2g}"),
        unit=locations.unit,
    )
    if options.folds and split.distance < _MIN_DISTANCE_RATIO * split.map_distance:
        distance = translate_label(split.format_distance(split.distance))
        map_distance = translate_label(split.format_distance(split.map_distance))
        log.warning(
            t"Held-out samples are typically {distance} from a training sample, but the mapped "
            t"area is {map_distance} from one. The scores apply only near the samples. Add samples "
            t"in the rest of the area."
        )
    return _Grouping(outer.cluster_ids, inner.cluster_ids, split, outer.fold_ids)


def _split_by_distance(data: TrainingData, group_ids: Indices, options: TrainingOptions) -> Indices:
    """Train on the two thirds that span the data best, and hold out the rest."""
    if len(data.y) > _MAX_DISTANCE_SPLIT_SAMPLES or options.group:
        raise OptionError(
            t"`split={options.split}` supports up to {_MAX_DISTANCE_SPLIT_SAMPLES:,} samples, "
            t"and no `group`. Use the default split."
        )
    if group_ids.max() < 2:
        raise DataError(t"`split={options.split}` needs at least 3 separate samples or polygons.")
    if options.split == "spxy" and (data.task == "classification" or np.isnan(data.y).any()):
        raise OptionError(
            t"`split=spxy` needs a numeric value of every target for every sample. Set "
            t"`split=kennard-stone`."
        )
    log.warning(
        t"`split={options.split}` holds out the samples closest to the training samples, so its "
        t"scores are optimistically biased for new locations."
    )
    y = data.target_matrix / data.target_matrix.std(axis=0) if options.split == "spxy" else None
    # The first row of each group represents it, so that its other rows follow it.
    _, first_rows, group_index = np.unique(group_ids, return_index=True, return_inverse=True)
    selected_groups = folds.select_kennard_stone(
        data.spectra[first_rows], 2 * len(first_rows) // 3, None if y is None else y[first_rows]
    )
    return np.where(np.isin(group_index, selected_groups), -1, 0)


def _assign_validation_folds(
    data: TrainingData, grouping: _Grouping, source_name: str, options: TrainingOptions
) -> Indices | None:
    if not options.folds:
        return None
    sample_count = len(data.y)
    group_count = len(np.unique(grouping.outer_ids))
    if group_count < options.folds:
        raise DataError(
            t"{source_name} has {sample_count} usable samples in {group_count} separate groups, "
            t"polygons or blocks: too few for {options.folds} folds. Reduce `folds`, or set "
            t"`folds=0` to skip validation."
        )
    fold_ids = grouping.fold_ids
    if fold_ids is None:
        rng = np.random.default_rng(options.seed)
        fold_ids = folds.assign_folds(data.strata, grouping.outer_ids, options.folds, rng)
    class_names = data.names if data.task == "classification" else ()
    single_fold_names = ", ".join(
        class_name
        for class_index, class_name in enumerate(class_names)
        if not np.ptp(fold_ids[data.y == class_index])
    )
    if single_fold_names:
        log.warning(
            t"Each of these classes has only one sample, polygon or cluster, so validation cannot "
            t"both train on it and test it, and counts it as misclassified: {single_fold_names}. "
            t"Add samples of it at other locations."
        )
    return np.unique(fold_ids, return_inverse=True)[1]

"""Normalize the scenes of one run to a reference, and to each other where they overlap."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hsgeo.io.raster.cube import Cube
from hsgeo.io.raster.lattice import LatticeSample, find_overlap, sample_lattice
from hsgeo.io.raster.normalization import Normalization, NormalizationStatus, fit_normalization
from hsgeo.messages import get_logger

log = get_logger(__name__)

# Another scene replaces the first as the reference if it has this much less haze in the blue.
_MIN_HAZE_DIFFERENCE = 0.002
_BLUE_NM = 480


@dataclass(frozen=True, eq=False)
class SceneMatcher:
    """Normalizes scenes to the `reference` scene if there is one, or else to `samples`.

    `fallback` may correct a scene that has no unchanged ground in common with either.
    """

    reference: Cube | None
    samples: Sequence[LatticeSample]
    workers: int | None
    fallback: Callable[[Cube, Normalization], Normalization] | None = None

    def fit_normalizations(self, cubes: Sequence[Cube]) -> list[Normalization]:
        """Return the normalization of each of `cubes`.

        Scenes that do not match the reference are matched to a neighbor that does. Each remaining
        group of overlapping scenes is matched to its clearest scene.
        """
        results = dict(enumerate(map(self._fit_to_reference, cubes)))
        matched = {index: result for index, result in results.items() if result.is_matched}
        matched |= self._propagate_matches(cubes, matched, results)
        for index in range(len(cubes)):
            if index in matched:
                continue
            matched |= self._match_group(cubes, index, results, set(matched))
        normalizations = [matched[index] for index in range(len(cubes))]
        for normalization in normalizations:
            _log_normalization(normalization)
        return normalizations

    def _match_group(
        self,
        cubes: Sequence[Cube],
        first_index: int,
        results: dict[int, Normalization],
        excluded: set[int],
    ) -> dict[int, Normalization]:
        """Match the scenes that are connected to the one at `first_index` to the clearest."""
        first = results[first_index]
        group = self._propagate_matches(cubes, {first_index: first}, results, excluded)
        if first.status is NormalizationStatus.SURFACE_CHANGE:
            return group
        index = max(group, key=lambda member: _get_blue_offset(group[member]))
        if _get_blue_offset(group[index]) < _MIN_HAZE_DIFFERENCE:
            index = first_index
        anchor = self.fallback(cubes[index], results[index]) if self.fallback else results[index]
        if anchor is first:
            return group
        unmatched = {member: results[member] for member in group}
        return unmatched | self._propagate_matches(cubes, {index: anchor}, results, excluded)

    def _fit_to_reference(self, cube: Cube) -> Normalization:
        if self.reference:
            return self._fit_to_cube(cube, self.reference)
        return fit_normalization(cube, self.samples, "", self.workers)

    def _fit_to_cube(self, cube: Cube, reference: Cube) -> Normalization:
        window = find_overlap(reference.grid, cube.grid)
        samples = (
            [sample_lattice(reference, window, self.workers, limit_reads=True)] if window else []
        )
        return fit_normalization(cube, samples, reference.name, self.workers)

    def _propagate_matches(
        self,
        cubes: Sequence[Cube],
        anchors: dict[int, Normalization],
        results: dict[int, Normalization],
        excluded: set[int] | None = None,
    ) -> dict[int, Normalization]:
        """Return `anchors` and the scenes that match them, directly or through other scenes."""
        group, queue = dict(anchors), list(anchors)
        for anchor_index in queue:
            anchor = group[anchor_index].correct_cube(cubes[anchor_index])
            for index in self._iterate_candidates(results, {*group, *(excluded or ())}):
                result = self._fit_to_cube(cubes[index], anchor)
                if result.is_matched:
                    group[index] = result
                    queue.append(index)
        return group

    @staticmethod
    def _iterate_candidates(results: dict[int, Normalization], excluded: set[int]) -> Iterator[int]:
        # A neighbor must not undo a change of the surface that the reference has revealed.
        for index, result in results.items():
            if index not in excluded and result.status is not NormalizationStatus.SURFACE_CHANGE:
                yield index


def _log_normalization(result: Normalization) -> None:
    name, reference = result.scene, result.reference
    min_gain, max_gain = result.gain_range
    min_offset, max_offset = result.offset_range
    offsets = t"Offsets: {min_offset:+.4f} to {max_offset:+.4f}."
    subject = (
        t"Compared {name} with {reference}."
        if reference
        else t"Compared {name} with the training scene."
    )
    match result.status:
        case NormalizationStatus.APPLIED:
            log.info(
                t"{subject} Normalised it on {result.pixel_count:,} unchanged pixels of "
                t"{result.common_count:,}. Gains: {min_gain:.3f} to {max_gain:.3f}. {offsets}"
            )
        case NormalizationStatus.SURFACE_CHANGE if result.is_applied:
            log.warning(
                t"{subject} The surface has changed throughout, so only haze is removed. {offsets}"
            )
        case NormalizationStatus.SURFACE_CHANGE:
            log.warning(
                t"{subject} The difference is like a change of the surface, not of the atmosphere, "
                t"so the scene is not normalised."
            )
        case NormalizationStatus.NO_INVARIANT_PIXELS:
            log.warning(
                t"{subject} Too few pixels are unchanged, so the scene is not normalised. Check "
                t"that the two are aligned."
            )
        case NormalizationStatus.HAZE_ESTIMATED:
            log.warning(
                t"{name} has haze or an offset that the training scene does not have. It is "
                t"removed, but only approximately, since they share no unchanged ground. {offsets} "
                t"To keep it, set `normalize=none`."
            )
        case NormalizationStatus.NO_OVERLAP if reference:
            log.warning(
                t"{name} is not normalised to {reference}. That requires overlapping scenes with "
                t"wavelengths and similar pixel sizes."
            )


def _get_blue_offset(normalization: Normalization) -> float:
    return float(normalization.offset[np.abs(normalization.bands.axis - _BLUE_NM).argmin()])

"""Spectral band metadata: numbers, wavelengths, widths and contiguous segments."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from hsgeo.language import mark_label
from hsgeo.messages import Message
from hsgeo.runtime.array_types import Array, Indices, Mask

MAX_BANDS = 5000
# Two centers this close are the same band: some headers round them to integer nanometers.
WAVELENGTH_TOLERANCE_NM = 0.51

# A wavelength step this many times longer than both adjacent steps is a gap.
_GAP_RATIO = 1.6
# Only spectrometers have detectors that overlap, and they overlap in few of their bands.
_MIN_SPECTROMETER_BANDS = 32
_MAX_OVERLAP_FRACTION = 0.2


@dataclass(frozen=True, eq=False)
class Bands:
    """The bands of a spectrum, in the order of its values.

    Attributes
    ----------
    number
        Each band's number in its source, from 1.
    wavelength_nm, fwhm_nm
        Centers and full widths at half maximum, if available. Centers may be in any order.
    usable
        False for a band that its file flags as bad, or that contains no data.
    segment
        Equal for adjacent bands with no gap or change of detector between them. Filters never
        cross a segment boundary.

    Examples
    --------
    >>> bands = Bands.from_wavelengths([400, 410, 420, 430, 500, 510, 520])
    >>> str(bands.format_ranges())
    '400-430, 500-520 nm'
    >>> str(bands.select_bands([0, 2, 3]).format_ranges())
    '400, 420-430 nm'
    """

    number: Indices
    wavelength_nm: Array | None
    fwhm_nm: Array | None
    usable: Mask
    segment: Indices

    @classmethod
    def from_wavelengths(cls, wavelength_nm: ArrayLike, fwhm_nm: ArrayLike | None = None) -> Bands:
        """Return bands with these centers, split into segments at gaps and overlaps."""
        centers = np.asarray(wavelength_nm, dtype=float)
        widths = None if fwhm_nm is None else np.asarray(fwhm_nm, dtype=float)
        bands = replace(cls.from_count(len(centers)), wavelength_nm=centers, fwhm_nm=widths)
        return replace(bands, segment=_find_segments(centers[bands.order])[bands._rank])

    @classmethod
    def from_count(cls, band_count: int) -> Bands:
        """Return `band_count` bands without wavelengths."""
        return cls(
            number=np.arange(1, band_count + 1),
            wavelength_nm=None,
            fwhm_nm=None,
            usable=np.ones(band_count, bool),
            segment=np.zeros(band_count, int),
        )

    def __len__(self) -> int:
        return len(self.number)

    @property
    def axis(self) -> Array:
        """The spectral coordinate of each band: its wavelength in nm, or else its number."""
        return self.number.astype(float) if self.wavelength_nm is None else self.wavelength_nm

    @cached_property
    def order(self) -> Indices:
        """The indices from the short-wave end to the long-wave end, detector by detector.

        >>> Bands.from_wavelengths([490, 560, 665, 842, 705, 740, 783]).order.tolist()
        [0, 1, 2, 4, 5, 6, 3]
        """
        return _compute_spectral_order(self.axis)

    @cached_property
    def _rank(self) -> Indices:
        return np.argsort(self.order)

    @property
    def axis_label(self) -> str:
        """The chart label of `axis`."""
        return mark_label("Band") if self.wavelength_nm is None else mark_label("Wavelength (nm)")

    def select_bands(self, index: ArrayLike) -> Bands:
        """Return the bands at `index`. A skipped band starts a new segment."""
        index = np.asarray(index, dtype=int)
        breaks = (np.abs(np.diff(self._rank[index])) != 1) | (np.diff(self.segment[index]) != 0)
        return Bands(
            number=self.number[index],
            wavelength_nm=None if self.wavelength_nm is None else self.wavelength_nm[index],
            fwhm_nm=None if self.fwhm_nm is None else self.fwhm_nm[index],
            usable=self.usable[index],
            segment=np.cumsum(np.r_[0, breaks])[: len(index)],
        )

    def mark_unusable(self, bad_mask: Mask) -> Bands:
        """Return a copy in which the bands in `bad_mask` are also unusable."""
        return replace(self, usable=self.usable & ~bad_mask)

    def get_usable_indices(self) -> Indices:
        """Return the indices of the usable bands, from the short-wave end to the long-wave end."""
        return self.order[self.usable[self.order]]

    def get_segment_slices(self) -> list[slice]:
        """Return the index range of each segment."""
        edges = np.r_[0, np.flatnonzero(np.diff(self.segment)) + 1, len(self)]
        return [slice(int(start), int(stop)) for start, stop in pairwise(edges)]

    def format_ranges(self, max_count: int = 8) -> Message:
        """Format the ranges of the segments for a message, listing at most `max_count`."""
        ends = [
            (self.axis[segment][0], self.axis[segment][-1]) for segment in self.get_segment_slices()
        ]
        spans = [
            f"{first:.0f}" if first == last else f"{first:.0f}-{last:.0f}" for first, last in ends
        ]
        if len(spans) > max_count:
            spans[max_count - 1 : -1] = ["..."]
        ranges = ", ".join(spans)
        return Message.from_text(
            t"bands {ranges}" if self.wavelength_nm is None else t"{ranges} nm"
        )


def _compute_spectral_order(centers: Array) -> Indices:
    """Sort `centers`, but keep each detector's bands together where detectors overlap."""
    index = np.arange(len(centers))
    steps = np.diff(centers)
    if np.all(steps >= 0):
        return index
    if np.median(steps) < 0:
        index = index[::-1]
    runs = np.split(index, np.flatnonzero(np.diff(centers[index]) < 0) + 1)
    runs.sort(key=lambda run: centers[run[0]])
    if _are_detectors([centers[run] for run in runs]):
        return np.concatenate(runs)
    return np.argsort(centers, kind="stable")


def _are_detectors(runs: list[Array]) -> bool:
    """Return whether ascending `runs` of centers overlap only where the earlier one is dense."""
    overlap_count = 0
    for earlier, later in pairwise(runs):
        later_count = np.sum(later <= earlier[-1])
        earlier_count = np.sum(earlier >= later[0])
        if later[-1] < earlier[-1] or later_count > 2 * earlier_count:
            return False
        overlap_count += later_count
    band_count = sum(map(len, runs))
    max_overlap_count = _MAX_OVERLAP_FRACTION * band_count
    return band_count >= _MIN_SPECTROMETER_BANDS and overlap_count <= max_overlap_count


def _find_segments(centers: Array) -> Indices:
    if len(centers) < 3:
        return np.zeros(len(centers), int)
    steps = np.diff(centers)
    padded = np.pad(steps, 1, mode="reflect")
    adjacent_steps = np.maximum(padded[:-2], padded[2:])
    return np.cumsum(np.r_[0, (steps <= 0) | (steps > _GAP_RATIO * adjacent_steps)])

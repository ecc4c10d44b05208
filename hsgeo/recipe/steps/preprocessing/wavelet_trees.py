"""Wavelet transforms as banded matrices, with filter coefficients from PyWavelets.

A tree is the set of nodes that are decomposed. A node is identified by its path from the root,
with "a" for an approximation and "d" for a detail. Boundaries are extended symmetrically.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np

from hsgeo.core.bands import Bands
from hsgeo.ops import Banded
from hsgeo.runtime.array_types import Array, Mask

Tree = frozenset[str]

_NOISE_SAMPLE_COUNT = 256
_STANDARD_NORMAL_MAD = 0.6745


@dataclass(frozen=True, eq=False)
class _Transform:
    """One op per level in each direction, and which final coefficients are details."""

    analysis_ops: list[Banded]
    synthesis_ops: list[Banded]
    detail_mask: Mask


def build_packet_tree(level_count: int) -> Tree:
    """Return the full wavelet packet tree, in which every node is decomposed."""
    return frozenset(
        "".join(path) for level in range(level_count) for path in product("ad", repeat=level)
    )


def build_dwt_tree(level_count: int) -> Tree:
    """Return the tree of the discrete wavelet transform, which decomposes approximations only."""
    return frozenset("a" * level for level in range(level_count))


def build_entropy_tree(spectra: Array, bands: Bands, wavelet: str, level_count: int) -> Tree:
    """Return Coifman and Wickerhauser's best basis, which minimizes the Shannon entropy.

    The entropy is summed over `spectra`, so that one basis applies to all of them.
    """
    import pywt

    norms = np.linalg.norm(spectra.astype(float), axis=1, keepdims=True).clip(1e-30)
    normalized = spectra / norms

    def find_best_subtree(path: str, segments: Any) -> tuple[float, set[str]]:
        energy = np.hstack(segments) ** 2
        node_entropy = float(-np.sum(energy * np.log(energy + 1e-300)))
        if len(path) == level_count:
            return node_entropy, set()
        # Periodization adds no coefficients, so a node and its children have equal energy.
        coefficients = (pywt.dwt(segment, wavelet, "periodization") for segment in segments)
        approximations, details = zip(*coefficients, strict=True)
        approximation_entropy, approximation_tree = find_best_subtree(path + "a", approximations)
        detail_entropy, detail_tree = find_best_subtree(path + "d", details)
        child_entropy = approximation_entropy + detail_entropy
        if child_entropy < node_entropy or not path:
            return child_entropy, {path} | approximation_tree | detail_tree
        return node_entropy, set()

    _, tree = find_best_subtree(
        "", [normalized[:, segment] for segment in bands.get_segment_slices()]
    )
    return frozenset(tree)


def build_shrinkage_ops(
    wavelet: str, tree: Tree, lengths: tuple[int, ...], threshold: float
) -> list[Banded]:
    """Return ops that decompose segments of `lengths`, soft-threshold details and reconstruct."""
    transform = _build_transform(wavelet, tree, lengths)
    *first_ops, last_op = transform.analysis_ops
    thresholds = (transform.detail_mask * threshold).astype(np.float32)
    return [*first_ops, replace(last_op, shrink=thresholds), *transform.synthesis_ops]


def get_segment_lengths(bands: Bands) -> tuple[int, ...]:
    """Return the number of bands in each segment."""
    return tuple(segment.stop - segment.start for segment in bands.get_segment_slices())


def estimate_noise_sd(spectra: Array, bands: Bands) -> float:
    """Estimate the noise's standard deviation from the median absolute finest-scale detail.

    This is Donoho and Johnstone's estimator. It always uses db2, which is insensitive to linear
    trends, so that a threshold has the same meaning for every denoising wavelet.
    """
    import pywt

    spectra = spectra[:: max(1, len(spectra) // _NOISE_SAMPLE_COUNT)]
    segments = [
        segment for segment in bands.get_segment_slices() if segment.stop - segment.start > 1
    ]
    details = [pywt.dwt(spectra[:, segment], "db2")[1] for segment in segments]
    if not details:
        return 0.0
    return float(np.median(np.abs(np.hstack(details)))) / _STANDARD_NORMAL_MAD


@lru_cache(maxsize=64)
def _build_transform(wavelet: str, tree: Tree, lengths: tuple[int, ...]) -> _Transform:
    from scipy import sparse

    nodes = [("", length) for length in lengths]
    analysis_ops, synthesis_ops = [], []
    while any(path in tree for path, _ in nodes):
        analysis_blocks, synthesis_blocks, next_nodes = [], [], []
        for path, length in nodes:
            if path in tree:
                analysis, synthesis = _build_filter_bank(wavelet, length)
                next_nodes += [(path + branch, analysis.shape[0] // 2) for branch in "ad"]
            else:
                analysis = synthesis = sparse.eye_array(length)
                next_nodes.append((path, length))
            analysis_blocks.append(analysis)
            synthesis_blocks.append(synthesis)
        analysis_ops.append(Banded.from_matrix(sparse.block_diag(analysis_blocks)))
        synthesis_ops.append(Banded.from_matrix(sparse.block_diag(synthesis_blocks)))
        nodes = next_nodes
    detail_mask = np.concatenate([np.full(length, "d" in path) for path, length in nodes])
    return _Transform(analysis_ops, synthesis_ops[::-1], detail_mask)


@lru_cache(maxsize=512)
def _build_filter_bank(wavelet: str, length: int) -> tuple[Any, Any]:
    """Return the matrices to and from a node's stacked approximation and detail coefficients."""
    import pywt
    from scipy import sparse

    analysis = np.hstack(pywt.dwt(np.eye(length), wavelet)).T
    synthesis = pywt.idwt(*np.hsplit(np.eye(len(analysis)), 2), wavelet).T[:length]
    return sparse.coo_array(analysis), sparse.coo_array(synthesis)

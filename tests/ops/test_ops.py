"""Input validation of the ops."""

import numpy as np
import pytest

from hsgeo import ops

BAND_COUNT = 4


def build_network():
    pytest.importorskip("torch")
    from hsgeo.ops.layers import ARCHITECTURES, flatten_parameters

    parameters = flatten_parameters(ARCHITECTURES["cnn"](BAND_COUNT, 1, 2))
    return ops.Network("cnn", BAND_COUNT, 1, np.array([2], np.int64), parameters)


def build_forest():
    return ops.Forest(
        n_in=BAND_COUNT,
        roots=np.uint32([0]),
        band=np.uint32([BAND_COUNT - 1]),
        threshold=np.float32([0.5]),
        children=np.uint32([[1, 2]]),
        leaves=np.eye(2, dtype=np.float32),
    )


def draw_values(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


OP_BUILDERS = {
    "banded": lambda: ops.Banded.from_matrix(draw_values(2, BAND_COUNT)),
    "branches": lambda: ops.Branches(((ops.Snv(BAND_COUNT),), (ops.Softmax(BAND_COUNT),))),
    "continuum": lambda: ops.Continuum(np.linspace(400, 700, BAND_COUNT)),
    "eemd": lambda: ops.Eemd(draw_values(BAND_COUNT, 2), np.int64([0, BAND_COUNT]), 1),
    "forest": build_forest,
    "index_grades": lambda: ops.IndexGrades(1.0, np.array([0.5]), BAND_COUNT - 3),
    "kernel": lambda: ops.Kernel(draw_values(3, BAND_COUNT), draw_values(1, 3), "cauchy"),
    "msc": lambda: ops.Msc(np.linspace(0.1, 0.4, BAND_COUNT)),
    "nearest": lambda: ops.Nearest(draw_values(3, BAND_COUNT)),
    "network": build_network,
    "pointwise": lambda: ops.Pointwise(BAND_COUNT, "square"),
    "snv": lambda: ops.Snv(BAND_COUNT),
    "softmax": lambda: ops.Softmax(BAND_COUNT),
}


@pytest.mark.parametrize("kind", ops.OPS)
def test_op_accepts_only_its_row_count(kind):
    op = OP_BUILDERS[kind]()
    assert type(op) is ops.OPS[kind]
    assert op(draw_values(BAND_COUNT, 5)).shape == (op.n_out, 5)
    for shape in [(BAND_COUNT - 1, 5), (BAND_COUNT + 1, 5), (0, 5), (BAND_COUNT,)]:
        with pytest.raises(ValueError, match=f"batch of {BAND_COUNT} rows"):
            op(draw_values(*shape))

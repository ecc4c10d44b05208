"""Ops: fitted transformations from one batch of spectra to another.

An op is a frozen dataclass of arrays and numbers, and a model file stores only those fields.
Compiled loops do not check bounds, so an op validates its shapes and indices on construction, and
the row count of its input on each call.
"""

from hsgeo.ops.banded import Banded
from hsgeo.ops.base import Op
from hsgeo.ops.chain import Branches, Chain, iterate_ops
from hsgeo.ops.continuum import Continuum
from hsgeo.ops.eemd import Eemd
from hsgeo.ops.forest import Forest
from hsgeo.ops.index_grades import IndexGrades
from hsgeo.ops.kernel import Kernel, Nearest
from hsgeo.ops.network import Network
from hsgeo.ops.normalization import Msc, Snv, Softmax
from hsgeo.ops.pointwise import Pointwise
from hsgeo.ops.simplification import simplify_ops

# These names are part of the model file format.
OPS: dict[str, type[Op]] = {
    "banded": Banded,
    "branches": Branches,
    "continuum": Continuum,
    "eemd": Eemd,
    "forest": Forest,
    "index_grades": IndexGrades,
    "kernel": Kernel,
    "msc": Msc,
    "nearest": Nearest,
    "network": Network,
    "pointwise": Pointwise,
    "snv": Snv,
    "softmax": Softmax,
}

__all__ = [
    "OPS",
    "Banded",
    "Branches",
    "Chain",
    "Continuum",
    "Eemd",
    "Forest",
    "IndexGrades",
    "Kernel",
    "Msc",
    "Nearest",
    "Network",
    "Op",
    "Pointwise",
    "Snv",
    "Softmax",
    "iterate_ops",
    "simplify_ops",
]  # fmt: skip

"""The numba compilation settings for all kernels, and their cache."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# Dask manages the threads, so kernels release the GIL and start none. Of fastmath only fused
# multiply-add is allowed: the rest would break NaN checks and make sums depend on the batch.
_SETTINGS: dict[str, Any] = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy"}
_INLINE_SETTINGS: dict[str, Any] = _SETTINGS | {
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
# Kernels in other files include code from these.
_SHARED_SOURCES = "ops/tile/*.py", "io/raster/transposition.py", "runtime/jit.py"


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on its first call, and cache the result on disk if possible."""
    dispatcher = numba.njit(**_SETTINGS)(function)
    with suppress(RuntimeError):  # numba found no writable directory for its cache
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def compile_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` into each kernel that calls it. Python cannot call it."""
    return cast(Function, numba.njit(**_INLINE_SETTINGS)(function))


class _KernelCache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first import its whole compiler and SciPy, which cached code does not need.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        # numba only checks the file that defines a kernel.
        return *super()._index_key(sig, codegen), _hash_shared_sources()


@cache
def _hash_shared_sources() -> str:
    package_directory = Path(__file__).parents[1]
    paths = sorted(path for pattern in _SHARED_SOURCES for path in package_directory.glob(pattern))
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()

"""Read the arrays of a MATLAB file, and convert a label map to a raster."""

import zlib
from pathlib import Path

import numpy as np

from hsgeo.errors import FileFormatError
from hsgeo.io.paths import check_file_size
from hsgeo.runtime.array_types import Array


def read_matlab_arrays(path: Path) -> dict[str, Array]:
    """Return the numeric arrays by name, with MATLAB's order of axes."""
    import h5py
    from scipy.io.matlab import MatReadError, loadmat

    check_file_size(path)
    try:
        if h5py.is_hdf5(path):  # version 7.3
            with h5py.File(path, "r", locking=False) as file:
                datasets = ((key, item) for key, item in file.items() if hasattr(item, "dtype"))
                values = {key: np.transpose(dataset[()]) for key, dataset in datasets}
        else:
            values = loadmat(path)
    except (MatReadError, OSError, ValueError, LookupError, TypeError, zlib.error) as error:
        cause = str(error)
        raise FileFormatError(
            t"{path} cannot be read as a MATLAB file ({cause}). If it is truncated or corrupt, "
            t"copy or download it again."
        ) from error
    return {
        name: value
        for name, value in values.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "iuf"
    }


def read_label_map(path: Path) -> Array:
    """Return the only matrix in a MATLAB file."""
    matrices = {
        name: array
        for name, array in read_matlab_arrays(path).items()
        if array.ndim == 2 and min(array.shape) > 1
    }
    if len(matrices) != 1:
        matrix_count, names = len(matrices), ", ".join(matrices) or "-"
        raise FileFormatError(
            t"{path} contains {matrix_count} matrices ({names}). A MATLAB label map must contain "
            t"one. Save it in a file of its own."
        )
    return next(iter(matrices.values()))

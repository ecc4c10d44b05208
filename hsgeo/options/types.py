"""The types of option values."""

import os
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

PathLike = str | os.PathLike[str]
Task = Literal["classification", "regression"]
Values = Literal["reflectance", "absorbance"]
Split = Literal["auto", "blocks", "random", "kennard-stone", "spxy"]
Quantity = Literal["surface", "toa", "radiance"]
Compression = Literal["zstd", "deflate"]

# These aliases are evaluated lazily, so that declaring an option imports neither library.
type SceneSource = PathLike | xr.DataArray
type TableSource = PathLike | pd.DataFrame

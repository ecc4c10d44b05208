"""Open raster files with GDAL, and detect truncated files."""

import gzip
import html
import math
import re
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import rasterio
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader
from rasterio.rpc import RPC

from hsgeo.errors import FileFormatError, MissingFileError, TruncatedFileError
from hsgeo.io.paths import is_url, redact_url, require_path
from hsgeo.io.raster.envi_header import check_map_info, read_header, rewrite_for_gdal
from hsgeo.options.types import PathLike
from hsgeo.runtime.library_warnings import suppress_library_warnings

_DATA_SUFFIXES = ("", ".dat", ".img", ".bsq", ".bil", ".bip", ".raw", ".bin", ".tif", ".tiff")
RASTER_SUFFIXES = (*_DATA_SUFFIXES, ".hdr", ".vrt", ".gz", ".geotiff")

SIMULATED_TAG = "HSGEO_SIMULATED"

# Every block is read once, so GDAL's cache (5% of memory by default) would only waste memory.
GDAL_SETTINGS = {"GDAL_CACHEMAX": 32 * 2**20, "GDAL_ONE_BIG_READ": True, "GTIFF_DIRECT_IO": False}

_SPARSE_PREFIX = "/vsisparse/"
# Some programs pad a data file. A larger surplus means that the header is wrong.
_MAX_SURPLUS_FRACTION = 0.1


class _TemporaryPath(str):
    """The path of a temporary file, which is deleted when this string is garbage-collected."""


@contextmanager
def open_raster(path: str, name: str | None = None) -> Iterator[DatasetReader]:
    """Open a path from `resolve_raster_path`. The handle must not be shared between threads."""
    try:
        with rasterio.Env(**GDAL_SETTINGS):
            with suppress_library_warnings():  # a scene need not be georeferenced
                # Pass a copy: a cache in urllib would keep a temporary path, and its file, alive.
                dataset = rasterio.open(str(path))
            with dataset:
                yield dataset
    except RasterioError as error:
        cause = re.sub(r"\w+://\S+", lambda url: redact_url(url[0]), str(error.__cause__ or error))
        name = name or redact_url(path)
        raise FileFormatError(
            t"{name} cannot be read as a raster ({cause}). If it is truncated or corrupt, copy or "
            t"download it again. An ENVI file needs its .hdr in the same directory."
        ) from error


def resolve_raster_path(path: PathLike) -> str:
    """Return the path for GDAL to open, from the path of a raster or of its ENVI header."""
    if is_url(path):
        return str(path)
    path = require_path(path).absolute()  # a cluster's workers have another working directory
    if path.suffix.lower() == ".mat":
        return _convert_matlab_labels(path)
    if path.suffix.lower() == ".hdr":
        path = _find_data_file(path)
    header = find_header(path)
    if header and path.is_file():
        with path.open("rb") as file:
            signature = file.read(3)
        if signature in (b"II*", b"II+", b"MM\0"):
            return str(path)
        check_map_info(header)
        is_gzipped = signature == b"\x1f\x8b\x08"
        if is_gzipped and (
            path.suffix == ".gz" or read_header(header).get("file compression") == "1"
        ):
            return _decompress_raster(path, header)
        if header_data := rewrite_for_gdal(header):
            return _pair_with_header(path, header_data)
    return str(path)


def find_header(path: Path) -> Path | None:
    """Return the ENVI header of the data file `path`, if it has one."""
    stems = path.name, path.stem, path.name.removesuffix(".gz").rpartition(".")[0]
    candidates = (path.with_name(stem + suffix) for stem in stems for suffix in (".hdr", ".HDR"))
    return next((header for header in candidates if header.is_file()), None)


def read_envi_fields(dataset: DatasetReader) -> dict[str, str]:
    """Return the fields of the header of an ENVI `dataset`, or of another format's sidecar.

    GDAL's own copy of them is overridden by any .aux.xml, which is stale once a header is edited.
    """
    if dataset.driver == "ENVI":
        header = next(file for file in dataset.files if file.lower().endswith(".hdr"))
        if header.startswith(_SPARSE_PREFIX):
            header = f"{header.removeprefix(_SPARSE_PREFIX)}.txt"
        if Path(header).is_file():
            return read_header(Path(header))
        return normalize_keys(dataset.tags(ns="ENVI"))
    sidecar = None if is_url(dataset.name) else find_header(Path(dataset.name))
    fields = read_header(sidecar) if sidecar else {}
    # A sidecar with another band count belongs to another file with the same stem.
    return fields if fields.get("bands", str(dataset.count)) == str(dataset.count) else {}


def get_data_path(dataset: DatasetReader) -> Path:
    """Return the file that contains the values of a local `dataset`."""
    if not dataset.name.startswith(_SPARSE_PREFIX):
        return Path(dataset.name)
    descriptor = ElementTree.parse(dataset.name.removeprefix(_SPARSE_PREFIX))
    return Path(descriptor.findtext(".//Filename", ""))


def normalize_keys(tags: dict[str, str]) -> dict[str, str]:
    """Return `tags` with keys as an ENVI header spells them."""
    return {key.lower().replace("_", " "): value for key, value in tags.items()}


def read_rpcs(dataset: DatasetReader) -> RPC | None:
    """Read the RPCs of `dataset`, relative to its first pixel.

    When ENVI crops a scene, it keeps the RPCs and records the offset of the crop. GDAL exposes
    that offset, but its warper ignores it.
    """
    if (rpcs := dataset.rpcs) is not None:
        crop = dataset.tags(ns="RPC")
        rpcs.line_off -= float(crop.get("TILE_ROW_OFFSET", 0))
        rpcs.samp_off -= float(crop.get("TILE_COL_OFFSET", 0))
    return rpcs


def check_not_truncated(
    dataset: DatasetReader, name: str | None = None, size: int | None = None
) -> None:
    """Raise an error if `dataset` is truncated. GDAL reads missing ENVI data as zeros.

    For a member of an archive, pass its `name` and its `size` in bytes.
    """
    if is_url(dataset.name) and size is None:
        return
    if dataset.driver == "VRT":
        for source in dataset.files[1:]:
            if Path(source).suffix.lower() in RASTER_SUFFIXES and find_header(Path(source)):
                with open_raster(source) as source_dataset:
                    check_not_truncated(source_dataset)
        return
    expected_bytes = _compute_min_file_bytes(dataset)
    data_path = get_data_path(dataset)
    actual_bytes = size or data_path.stat().st_size
    name = name or str(data_path)
    if dataset.driver == "ENVI" and _contradicts_header(dataset, actual_bytes, expected_bytes):
        raise FileFormatError(
            t"{name} has {actual_bytes:,} bytes, but its header implies {expected_bytes:,}. "
            t"Correct the data type, samples, lines, bands or header offset in the .hdr file."
        )
    if actual_bytes < expected_bytes:
        raise TruncatedFileError(
            t"{name} is truncated: it has {actual_bytes:,} bytes and needs {expected_bytes:,}. "
            t"Copy or download it again."
        )


def create_temporary_path(name: str, prefix: str = "") -> str:
    """Return a path in a new temporary directory, which lives as long as the returned object."""
    directory = Path(tempfile.mkdtemp(prefix="hsgeo-"))
    path = _TemporaryPath(f"{prefix}{directory / name}")
    weakref.finalize(path, shutil.rmtree, directory, ignore_errors=True)
    return path


def _compute_min_file_bytes(dataset: DatasetReader) -> int:
    if dataset.driver == "ENVI":
        value_count = dataset.count * dataset.height * dataset.width
        offset = int(read_envi_fields(dataset).get("header offset") or 0)
        return offset + value_count * np.dtype(dataset.dtypes[0]).itemsize
    if dataset.driver == "GTiff":
        # The last block nearly always ends the file. GDAL reports other missing blocks on reading.
        height, width = dataset.block_shapes[0]
        last_block = f"{(dataset.width - 1) // width}_{(dataset.height - 1) // height}"
        items = f"BLOCK_OFFSET_{last_block}", f"BLOCK_SIZE_{last_block}"
        return sum(int(dataset.get_tag_item(item, "TIFF", dataset.count) or 0) for item in items)
    return 0


def _contradicts_header(dataset: DatasetReader, actual_bytes: int, expected_bytes: int) -> bool:
    """Return whether an ENVI file has surplus bytes that are not padding."""
    surplus_bytes = actual_bytes - expected_bytes
    if surplus_bytes <= 0 or "major frame offsets" in read_envi_fields(dataset):
        return False
    shape = dataset.count, *dataset.shape
    data_bytes = math.prod(shape) * np.dtype(dataset.dtypes[0]).itemsize
    # More bands, lines or samples than declared would add a multiple of one of these sizes.
    has_extra_slices = any(surplus_bytes % (data_bytes // length) == 0 for length in shape)
    return has_extra_slices or surplus_bytes > _MAX_SURPLUS_FRACTION * data_bytes


def _pair_with_header(path: Path, header_data: bytes) -> str:
    """Return a GDAL path to the data at `path`, with `header_data` as its header.

    GDAL takes the header from beside the data file. Its /vsisparse/ descriptors put both in a
    temporary directory without a copy, and without links, which Windows restricts.
    """
    descriptor = create_temporary_path("scene.dat", _SPARSE_PREFIX)
    directory = Path(descriptor.removeprefix(_SPARSE_PREFIX)).parent
    header_path = directory / "scene.hdr.txt"
    header_path.write_bytes(header_data)
    for name, target in (("scene.dat", path), ("scene.hdr", header_path)):
        size, filename = target.stat().st_size, html.escape(str(target), quote=False)
        (directory / name).write_text(
            f"<VSISparseFile><Length>{size}</Length><SubfileRegion>"
            f"<Filename>{filename}</Filename><RegionLength>{size}</RegionLength>"
            "</SubfileRegion></VSISparseFile>",
            "utf-8",
        )
    return descriptor


def _find_data_file(header: Path) -> Path:
    suffixes = [
        variant + compression
        for compression in ("", ".gz")
        for suffix in _DATA_SUFFIXES
        for variant in (suffix, suffix.upper())
    ]
    for suffix in suffixes:
        if (data_path := header.with_name(header.stem + suffix)).is_file():
            return data_path
    raise MissingFileError(
        t"{header} is a header without a data file. Put {header.stem}.dat or .img in the same "
        t"directory, or pass the data file."
    )


def _convert_matlab_labels(path: Path) -> str:
    """Copy a MATLAB label map to a GeoTIFF. By the convention of such maps, 0 is unlabeled."""
    from hsgeo.io.raster.matlab import read_label_map

    labels = read_label_map(path)
    height, width = labels.shape
    raster_path = create_temporary_path(f"{path.stem}.tif")
    profile = {"height": height, "width": width, "count": 1, "dtype": labels.dtype, "nodata": 0}
    with suppress_library_warnings(), rasterio.open(str(raster_path), "w", **profile) as dataset:
        dataset.write(labels, 1)
    return raster_path


def _decompress_raster(path: Path, header: Path) -> str:
    """Decompress once: gzip cannot seek, so each chunk would decompress all that precedes it."""
    data_path = create_temporary_path(f"{path.stem}.dat")
    header_data = rewrite_for_gdal(header) or header.read_bytes()
    uncompressed_header = re.sub(rb"(?im)^\s*file compression.*$", b"", header_data)
    Path(data_path).with_suffix(".hdr").write_bytes(uncompressed_header)
    try:
        with gzip.open(path) as source, Path(data_path).open("wb") as target:
            shutil.copyfileobj(source, target, 2**20)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise FileFormatError(
            t"{path} is truncated or corrupt. Copy or download it again."
        ) from error
    return data_path

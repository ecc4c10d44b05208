"""The direct tile reader against GDAL."""

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.windows import Window

import hsgeo
from hsgeo.core.sensors import GF5B
from hsgeo.errors import FileFormatError
from hsgeo.io.raster import raw_reader, tile_reader
from tests.support.files import read_raster, write_raster

SHAPE = 5, 45, 53
TILES = {"tiled": True, "blockxsize": 32, "blockysize": 16}


@pytest.fixture(autouse=True, scope="module")
def direct_reading():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(raw_reader, "MIN_FILE_BYTES", 0)
        yield


def open_reader(path):
    with rasterio.open(path) as dataset:
        return tile_reader.create_tile_reader(dataset, str(path), path.name)


def create_values(dtype):
    return (np.random.default_rng(0).random(SHAPE) * 30_000).astype(int).astype(dtype)


@st.composite
def draw_window(draw):
    top, left = draw(st.integers(0, SHAPE[1] - 1)), draw(st.integers(0, SHAPE[2] - 1))
    height, width = draw(st.integers(1, SHAPE[1] - top)), draw(st.integers(1, SHAPE[2] - left))
    return Window(left, top, width, height)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    dtype=st.sampled_from(["uint8", "int16", "uint16", "int32", "float32", "float64"]),
    compress=st.sampled_from([None, "lzw", "deflate", "zstd"]),
    predictor=st.sampled_from([1, 2, 3]),
    interleave=st.sampled_from(["pixel", "band"]),
    blocks=st.sampled_from([TILES, {"blockysize": 7}, {"blockysize": 1}]),
    bigtiff=st.sampled_from(["yes", "no"]),
    is_streamed=st.booleans(),
    window=draw_window(),
    bands=st.lists(st.integers(0, SHAPE[0] - 1), min_size=1).map(np.array),
)
def test_windows_equal_gdal(
    tmp_path_factory,
    dtype,
    compress,
    predictor,
    interleave,
    blocks,
    bigtiff,
    is_streamed,
    window,
    bands,
):
    layout = {"interleave": interleave, "bigtiff": bigtiff, **blocks}
    if compress:
        is_valid_predictor = predictor < 3 or dtype.startswith("float")
        layout |= {"compress": compress, "predictor": predictor if is_valid_predictor else 2}
    path = write_raster(tmp_path_factory.mktemp("tiles") / "a.tif", create_values(dtype), **layout)
    expected = read_raster(path, None)[bands]

    with pytest.MonkeyPatch.context() as patch:
        if is_streamed and blocks is TILES and compress in ("deflate", "zstd"):
            patch.setattr(tile_reader, "MAX_TILE_BYTES", 2000)
            assert open_reader(path).is_streamed
        reader = open_reader(path)
        stored, rows = reader(window, bands)
        parts = list(reader.iterate_parts(window, bands))
    assert sum(part.width * part.height for part, *_ in parts) == window.width * window.height
    for part, values, value_rows in [(window, stored, rows), *parts]:
        assert np.array_equal(
            values[value_rows], expected[:, *part.toslices()].reshape(len(bands), -1)
        )


@pytest.mark.parametrize(
    "layout",
    [{"compress": "packbits"}, {"endianness": "big"}, {"nbits": 15}, {"sparse_ok": True}],
    ids=lambda layout: next(iter(layout)),
)
def test_unsupported_layout_is_left_to_gdal(layout, tmp_path):
    values = create_values("uint16")
    values[:, :16] = 0
    assert open_reader(write_raster(tmp_path / "a.tif", values, **TILES | layout)) is None


@pytest.mark.parametrize("max_tile_bytes", [2000, 2**20], ids=["streamed", "complete"])
@pytest.mark.parametrize("compress", ["deflate", "zstd"])
@pytest.mark.parametrize("damage", ["truncated", "corrupt"])
def test_damaged_tile_is_refused(damage, compress, max_tile_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(tile_reader, "MAX_TILE_BYTES", max_tile_bytes)
    path = write_raster(tmp_path / "a.tif", create_values("int16"), compress=compress, **TILES)
    reader = open_reader(path)
    offset, data = reader.offsets[0, 1, 0], path.read_bytes()
    corrupt_data = data[:offset] + bytes(40) + data[offset + 40 :]
    path.write_bytes(data[: offset + 40] if damage == "truncated" else corrupt_data)
    with pytest.raises(FileFormatError, match=damage):
        reader(Window(0, 0, SHAPE[2], SHAPE[1]), np.arange(SHAPE[0]))


@pytest.mark.parametrize("interleave", ["pixel", "band"])
def test_streamed_scene_gives_same_map(
    interleave, scene_values, classification, tmp_path, monkeypatch
):
    monkeypatch.setattr(tile_reader, "MAX_TILE_BYTES", 200_000)
    layout = TILES | {"blockysize": 48, "compress": "deflate", "interleave": interleave}
    scene = write_raster(tmp_path / "scene.tif", scene_values, GF5B.axis, **layout)
    assert open_reader(scene).is_streamed
    result = hsgeo.classify(scene, model=classification.model, scale=0.0001)
    assert np.array_equal(read_raster(result.path), read_raster(classification.path))

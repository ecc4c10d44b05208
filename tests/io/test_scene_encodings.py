"""A clean scene, rewritten as other programs store it, yields the same reflectance or an error."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.enums import ColorInterp

import hsgeo
from hsgeo.errors import AmbiguousScaleError, FileFormatError
from hsgeo.io.raster.cube import open_file
from hsgeo.options.scenes import SceneOptions
from tests.support.files import write_envi, write_raster
from tests.support.land_scenes import WAVELENGTH_NM, make_land_scene, read_reflectance

SCENE = make_land_scene()
BAND_COUNT = len(SCENE)


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def format_list(value, count=BAND_COUNT):
    return "{" + ", ".join([str(value)] * count) + "}"


def encode_values(factor=10_000, shift=0, dtype="i2", scene=SCENE):
    stored = scene.astype(float) * factor + shift
    return (stored if np.dtype(dtype).kind == "f" else stored.round()).astype(dtype)


def write_tagged(values, wavelengths=WAVELENGTH_NM, tags=None, nodata=None, **attributes):
    write_raster("in.tif", values, wavelengths, nodata=nodata)
    with rasterio.open("in.tif", "r+") as dataset:
        dataset.update_tags(**tags or {})
        for name, value in attributes.items():
            setattr(dataset, name, value)
    return "in.tif"


FILL_VALUES = {
    "i2": [0, -1, -99, -999, -9999, -32768, 32767],
    "u2": [0, 65535, 32767],
    "i4": [-9999, -(2**31)],
    "f4": [0, -1, -9999, 9999, -3.4e38, 9.96921e36, np.nan, np.inf],
    "f8": [-9999, 65535],
}


@settings(derandomize=True, deadline=None, database=None, max_examples=120)
@given(
    dtype=st.sampled_from(list(FILL_VALUES)),
    factor=st.sampled_from([1, 100, 1000, 10_000]),
    declares_scale=st.booleans(),
    declares_nodata=st.booleans(),
    fill_width=st.integers(1, 30),
    interleave=st.sampled_from(["pixel", "band"]),
    data=st.data(),
)
def test_any_fill_and_scale_yield_same_reflectance(
    tmp_path_factory, dtype, factor, declares_scale, declares_nodata, fill_width, interleave, data
):
    factor = factor if dtype[0] == "f" else max(factor, 100 if declares_scale else 1000)
    fill = data.draw(st.sampled_from(FILL_VALUES[dtype]))
    values = encode_values(factor, dtype=dtype)
    values[:, :, :fill_width] = fill
    path = tmp_path_factory.mktemp("scene") / "in.tif"
    nodata = fill if declares_nodata else None
    write_raster(path, values, WAVELENGTH_NM, nodata=nodata, interleave=interleave)
    if declares_scale:
        with rasterio.open(path, "r+") as dataset:
            dataset.scales = [1 / factor] * BAND_COUNT
    expected = SCENE.copy()
    expected[:, :, :fill_width] = np.nan
    assert_allclose(read_reflectance(path), expected, atol=0.51 / max(factor, 100))


@pytest.mark.parametrize("fill", [-9999, -32768, 32767, 0])
def test_undeclared_fill_in_some_bands_is_missing(fill):
    values = encode_values()
    values[40:, :3, :12] = fill
    actual = read_reflectance(write_raster("in.tif", values, WAVELENGTH_NM))
    assert_array_equal(np.isnan(actual), values == fill)


def test_dark_pixels_clipped_to_nodata_zero_are_valid():
    values = encode_values()
    values[30:, -5:, -10:] = 0  # the infrared of water
    values[:, :4] = 0
    actual = read_reflectance(write_raster("in.tif", values, WAVELENGTH_NM, nodata=0))
    assert np.isnan(actual[:, :4]).all()
    assert_allclose(actual[:, 4:], values[:, 4:] / 10_000, atol=1e-6)


@pytest.mark.parametrize(("missing_row_count", "nodata"), [(6, -32768), (36, -32768), (30, 0)])
def test_partly_empty_band_is_excluded_instead_of_its_pixels(missing_row_count, nodata):
    values = encode_values()
    values[7, :missing_row_count] = nodata
    cube = open_file(write_raster("in.tif", values, WAVELENGTH_NM, nodata=nodata), SceneOptions())
    assert np.flatnonzero(~cube.bands.usable).tolist() == [7]
    assert str(cube.decisions["empty_bands"]) == "8"


def test_alpha_band_is_a_mask():
    alpha = np.full_like(SCENE[:1], 255, "i2")
    alpha[:, :5] = 0
    colors = [ColorInterp.gray] + [ColorInterp.undefined] * (BAND_COUNT - 1) + [ColorInterp.alpha]
    path = write_tagged(np.concatenate([encode_values(), alpha]), colorinterp=colors)
    assert_allclose(read_reflectance(path), np.where(alpha, SCENE, np.nan), atol=1e-4)


def test_bands_at_wavelength_zero_are_not_spectral():
    values = np.insert(encode_values(), [0, 18, 18], 0, axis=0)
    path = write_envi("in.dat", values, np.insert(WAVELENGTH_NM, [0, 18, 18], 0))
    cube = open_file(path, SceneOptions())
    assert_array_equal(cube.bands.wavelength_nm, WAVELENGTH_NM)
    assert str(cube.decisions["non_spectral_bands"]).startswith("1, 20-21")
    assert_allclose(read_reflectance(path), SCENE, atol=1e-4)


def write_half_precision():
    return write_raster("in.tif", SCENE, WAVELENGTH_NM, nbits=16)


def write_envi_with_stale_sidecar():
    stale_fields = {"data_gain_values": format_list(0.5), "data_ignore_value": 300}
    write_envi("in.dat", encode_values(2000), WAVELENGTH_NM + 40, **stale_fields)
    with rasterio.open("in.dat") as dataset:
        dataset.stats()
    assert Path("in.dat.aux.xml").exists()
    return write_envi("in.dat", encode_values(2000), WAVELENGTH_NM, reflectance_scale_factor=2000)


def write_envi_with_long_first_line():
    write_envi(
        "in.dat", encode_values(2000, 0, ">i2"), WAVELENGTH_NM, reflectance_scale_factor=2000
    )
    long_lines = f"ENVI\nhistory = {'x' * 12_000}\nnotes = {format_list(1.23456789, 2000)}\n"
    Path("in.hdr").write_text(Path("in.hdr").read_text().replace("ENVI\n", long_lines))
    return "in.hdr"


def write_envi_with_gbk_band_names():
    write_envi("in.dat", encode_values(), WAVELENGTH_NM)
    names = ", ".join(f"波段 ({center} Nanometers)" for center in WAVELENGTH_NM)
    header = Path("in.hdr").read_text().partition("wavelength")[0]
    Path("in.hdr").write_text(
        f"{header}description = {{反射率}}\nband names = {{{names}}}\n", "gbk"
    )
    return "in.dat"


def write_envi_with_padding():
    with write_envi("in.dat", encode_values(), WAVELENGTH_NM).open("ab") as file:
        file.write(bytes(512))
    return "in.dat"


DECLARED_ENCODINGS = {
    "half precision": write_half_precision,
    "stale sidecar": write_envi_with_stale_sidecar,
    "long header lines": write_envi_with_long_first_line,
    "GBK band names": write_envi_with_gbk_band_names,
    "padding": write_envi_with_padding,
    "reflectance gains": lambda: write_envi(
        "in.dat",
        encode_values(50_000, 500, "u2"),
        WAVELENGTH_NM,
        data_gain_values=format_list(0.025),
        data_reflectance_gain_values=format_list(2e-5),
        data_reflectance_offset_values=format_list(-0.01),
    ),
    "inherited radiance gains": lambda: write_envi(
        "in.dat",
        encode_values(),
        WAVELENGTH_NM,
        data_gain_values=format_list(0.025),
        data_offset_values=format_list(-1.5),
        reflectance_scale_factor=10_000,
    ),
    "scale applied already": lambda: write_tagged(SCENE, scales=[1e-4] * BAND_COUNT),
    "offset in stored units": lambda: write_tagged(
        encode_values(shift=1000), offsets=[-1000] * BAND_COUNT
    ),
    "Sentinel-2 offset": lambda: write_tagged(
        encode_values(shift=1000), tags={"BOA_ADD_OFFSET": -1000}
    ),
    "Sentinel-2 baseline 05.00": lambda: write_tagged(
        encode_values(shift=1000), tags={"PROCESSING_BASELINE": "05.00"}
    ),
    "Sentinel-2 baseline 03.01": lambda: write_tagged(
        encode_values(), tags={"PROCESSING_BASELINE": "03.01"}
    ),
    "harmonized Sentinel-2": lambda: write_tagged(
        encode_values(), tags={"PROCESSING_BASELINE": "05.00"}
    ),
    "Landsat band names": lambda: write_tagged(
        encode_values(1 / 2.75e-5, 0.2 / 2.75e-5, "u2"), descriptions=["SR_B1"] * BAND_COUNT
    ),
}


@pytest.mark.parametrize("name", DECLARED_ENCODINGS)
def test_declared_encoding_yields_same_reflectance(name):
    path = DECLARED_ENCODINGS[name]()
    cube = open_file(path, SceneOptions())
    assert_allclose(cube.bands.wavelength_nm, WAVELENGTH_NM)
    assert cube.grid.crs.to_epsg() == 32650
    assert_allclose(read_reflectance(path), SCENE, atol=5e-4)


@pytest.mark.parametrize(
    ("declared", "options"),
    [
        ({"scales": 1e-4, "offsets": -0.1}, {"scale": 1e-4}),
        ({"offsets": -1000}, {"scale": 10_000}),
        ({"scales": 1e-4}, {"offset": -0.1}),
        ({"scales": 1e-4, "offsets": -0.5}, {"offset": -1000}),
        ({}, {"offset": -1000}),
    ],
)
def test_options_override_only_their_own_value(declared, options):
    attributes = {name: [value] * BAND_COUNT for name, value in declared.items()}
    path = write_tagged(encode_values(shift=1000), **attributes)
    assert_allclose(read_reflectance(path, **options), SCENE, atol=1e-4)


@pytest.mark.parametrize(
    ("factor", "shift", "dtype", "is_water"),
    [
        (255, 0, "u1", False),
        (100, 0, "u1", False),
        (65_535, 0, "u2", False),
        (20_000, 0, "i2", False),
        (255, 0, "u2", False),
        (255, 0, "f4", False),
        (1 / 2.75e-5, 0.2 / 2.75e-5, "u2", False),
        (10_000, 0, "i2", True),
        (1000, 0, "i2", True),
    ],
)
def test_ambiguous_scale_is_refused_until_set(factor, shift, dtype, is_water):
    scene = SCENE[:, -5:, -10:] if is_water else SCENE
    path = write_raster("in.tif", encode_values(factor, shift, dtype, scene), WAVELENGTH_NM)
    with pytest.raises(AmbiguousScaleError, match="`scale`"):
        read_reflectance(path)
    actual = read_reflectance(path, scale=factor, offset=-shift / factor)
    assert_allclose(actual, scene, atol=0.51 / factor)


@pytest.mark.parametrize("shift", [0, 0.2 / 2.75e-5])
def test_landsat_scale_implies_its_offset_if_the_values_include_it(shift):
    stored = encode_values(1 / 2.75e-5, shift, "u2")
    path = write_raster("in.tif", stored, WAVELENGTH_NM)
    assert_allclose(read_reflectance(path, scale=2.75e-5), SCENE, atol=1e-4)
    pd.DataFrame(stored[:, 0].T, columns=WAVELENGTH_NM).to_csv("in.csv", index=False)
    hsgeo.extract("in.csv", scale=2.75e-5, output="out.csv")
    assert_allclose(pd.read_csv("out.csv").iloc[:, -1], SCENE[-1, 0], atol=1e-4)


def test_plain_stack_named_as_sentinel2_is_checked_for_the_offset():
    scene = SCENE[[2, 4, 7, 12, 35, 53]]
    path = write_raster("in.tif", encode_values(shift=1000, scene=scene))
    with pytest.raises(AmbiguousScaleError, match=r"offset=-0\.1"):
        read_reflectance(path, sensor="sentinel2")
    assert_allclose(read_reflectance(path, sensor="sentinel2", offset=-0.1), scene, atol=1e-4)
    table = pd.DataFrame(encode_values(shift=1000, scene=scene)[:, 0].T)
    table.rename(columns=lambda index: f"band_{index + 1}").to_csv("in.csv", index=False)
    with pytest.raises(AmbiguousScaleError, match=r"offset=-0\.1"):
        hsgeo.extract("in.csv", sensor="sentinel2", output="out.csv")


def test_envi_header_with_carriage_returns_keeps_its_scale():
    write_envi("in.dat", encode_values(2000), WAVELENGTH_NM, reflectance_scale_factor=2000)
    Path("in.hdr").write_text(Path("in.hdr").read_text(), newline="\r")
    assert_allclose(read_reflectance("in.dat"), SCENE, atol=5e-4)


@pytest.mark.parametrize(
    ("factor", "dtype", "gain"),
    [(255, "u2", 0.4), (255, "u2", 0.6), (255, "f4", 0.6), (20_000, "i2", 0.8)],
)
def test_dark_scene_with_an_unusual_scale_is_refused(factor, dtype, gain):
    values = encode_values(factor, 0, dtype, SCENE * gain)
    with pytest.raises(AmbiguousScaleError, match="255"):
        read_reflectance(write_raster("in.tif", values, WAVELENGTH_NM))


@pytest.mark.parametrize("first_band", [0, 30], ids=["all bands", "shortwave infrared"])
def test_table_with_a_few_impossibly_bright_soils_is_refused(first_band):
    reflectance = np.outer(np.geomspace(0.15, 0.55, 20), np.linspace(0.2, 1, BAND_COUNT))
    table = pd.DataFrame(reflectance, columns=WAVELENGTH_NM).iloc[:, first_band:]
    (table * 100).to_csv("percent.csv", index=False)
    hsgeo.extract("percent.csv", output="clean.csv")
    assert_allclose(pd.read_csv("clean.csv").iloc[:, -1], reflectance[:, -1], atol=1e-4)
    (table * 215).to_csv("other.csv", index=False)
    with pytest.raises(AmbiguousScaleError, match="too bright"):
        hsgeo.extract("other.csv", output="out.csv")


@pytest.mark.parametrize(
    ("clean", "typed", "encoding"),
    [
        (" ", "\u00a0", "utf-8"),
        (" ", "\u00a0", "cp1252"),
        (" ", "\u3000", "gbk"),
        (", ", "\uff0c", "gbk"),
        ("map info", "\x1b[32mmap info", "ascii"),
        ("690000", "\u200b690000", "utf-8-sig"),
    ],
)
def test_envi_header_with_typographic_characters_is_read_as_clean(clean, typed, encoding):
    write_envi("in.dat", encode_values(2000), WAVELENGTH_NM, reflectance_scale_factor=2000)
    expected_grid = open_file("in.dat", SceneOptions()).grid
    Path("in.hdr").write_text(Path("in.hdr").read_text().replace(clean, typed), encoding)
    cube = open_file("in.dat", SceneOptions())
    assert cube.grid == expected_grid
    assert_array_equal(cube.bands.wavelength_nm, WAVELENGTH_NM)
    assert_allclose(read_reflectance("in.dat"), SCENE, atol=5e-4)


@pytest.mark.parametrize(
    ("clean", "typed"),
    [("690000", "690 000"), ("690000", "690000,5"), ("30, 30", "30"), ("North", "S")],
)
def test_malformed_map_info_is_refused(clean, typed):
    write_envi("in.dat", SCENE, WAVELENGTH_NM)
    Path("in.hdr").write_text(Path("in.hdr").read_text().replace(clean, typed))
    with pytest.raises(FileFormatError, match="map info"):
        read_reflectance("in.dat")


@pytest.mark.parametrize("row_count", [20, 40])
@pytest.mark.parametrize(
    "knot_values",
    [
        pytest.param([0.7, 0.85, 0.9, 0.8, 0.6], id="salt"),
        pytest.param([1.05, 1.05, 1.0, 0.6, 0.35], id="cloud"),
        pytest.param([1.0, 0.98, 0.9, 0.08, 0.05], id="snow"),
        pytest.param([0.15, 0.5, 0.6, 0.74, 0.66], id="sand"),
    ],
)
def test_bright_surfaces_keep_the_inferred_scale(knot_values, row_count):
    spectrum = np.interp(WAVELENGTH_NM, [400, 650, 900, 1650, 2400], knot_values)
    scene = SCENE.copy()
    gains = np.random.default_rng(0).uniform(0.9, 1.1, scene[:, :row_count].shape[1:])
    scene[:, :row_count] = spectrum[:, None, None] * gains
    path = write_raster("in.tif", encode_values(scene=scene), WAVELENGTH_NM)
    assert_allclose(read_reflectance(path), scene, atol=1e-4)


def test_sentinel2_stack_without_offset_is_refused_only_if_ambiguous():
    scene = SCENE[[2, 4, 7, 12]]
    names = {"wavelengths": None, "descriptions": ["B02", "B03", "B04", "B08"]}
    actual = read_reflectance(write_tagged(encode_values(scene=scene), **names))
    assert_allclose(actual, scene, atol=1e-4)
    path = write_tagged(encode_values(shift=1000, scene=scene), **names)
    with pytest.raises(AmbiguousScaleError, match=r"offset=-0\.1"):
        read_reflectance(path)
    assert_allclose(read_reflectance(path, offset=-0.1), scene, atol=1e-4)


@pytest.mark.parametrize(
    ("correct", "wrong"),
    [("type = 4", "type = 2"), ("samples = 48", "samples = 47"), ("bands = 60", "bands = 59")],
)
def test_envi_file_larger_than_its_header_is_refused(correct, wrong):
    write_envi("in.dat", SCENE, WAVELENGTH_NM)
    Path("in.hdr").write_text(Path("in.hdr").read_text().replace(correct, wrong))
    with pytest.raises(FileFormatError, match=f"{SCENE.nbytes:,} bytes"):
        read_reflectance("in.dat")


@pytest.mark.parametrize("row_format", ["{center},{width}", "{number}\t{center}\t{width}\t1"])
def test_wavelength_file_keeps_integer_widths(row_format):
    widths = np.repeat([8, 12], BAND_COUNT // 2)
    rows = [
        row_format.format(number=index + 1, center=center, width=widths[index])
        for index, center in enumerate(WAVELENGTH_NM)
    ]
    Path("bands.txt").write_text("\n".join(rows))
    bands = open_file(write_raster("in.tif", SCENE), SceneOptions(wavelengths="bands.txt")).bands
    assert_array_equal([bands.wavelength_nm, bands.fwhm_nm], [WAVELENGTH_NM, widths])


def test_info_reports_each_decision_with_its_origin():
    values = encode_values(1000, shift=100)
    values[:, :8] = -999
    values[3] = 0
    summary = hsgeo.info(write_raster("in.tif", values, WAVELENGTH_NM), offset=-100)
    assert (summary["scale"], summary["offset"]) == pytest.approx((0.001, -0.1))
    decisions = summary["decisions"]
    assert "inferred" in decisions["scale"]
    assert "`offset`" in decisions["offset"]
    assert "-999 in all bands" in decisions["fill"]
    assert decisions["empty_bands"] == "4"


def test_info_describes_a_scene_of_ambiguous_scale():
    summary = hsgeo.info(write_raster("in.tif", encode_values(255, dtype="u1"), WAVELENGTH_NM))
    assert (summary["scale"], summary["bands"]) == (None, BAND_COUNT)
    assert "Set `scale`" in summary["decisions"]["scale"]


def test_commands_emit_no_library_warning():
    path = write_raster("in.tif", SCENE, WAVELENGTH_NM, crs=None, transform=None)
    labels = write_raster("labels.tif", np.uint8(SCENE[12] > 0.35) + 1, crs=None, transform=None)
    with warnings.catch_warnings(record=True, action="always") as records:
        result = hsgeo.classify(path, samples=labels, recipe="forest", folds=2, workers=4)
        hsgeo.areas(result.path)
    assert [str(record.message) for record in records] == []

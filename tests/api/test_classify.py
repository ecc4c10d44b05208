import gzip
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import Geod

import hsgeo
from hsgeo.core.sensors import GF5B
from hsgeo.inference import mosaic
from hsgeo.io.raster import cube, raw_reader
from hsgeo.simulation import Landscape
from tests.support.files import read_raster, read_rows, write_envi, write_raster


def test_classify_maps_every_valid_potsdam_pixel(run_cli, real_data):
    directory = real_data / "potsdam"
    samples = "--samples", directory / "landcover_points.gpkg", "--target", "level_2"
    result = run_cli("classify", directory / "scene.tif", *samples, "--folds", 0, "-o", "map.tif")
    assert (result["pixels"], result["samples_used"], result["samples_dropped"]) == (18_432, 57, 63)
    assert round(sum(float(row["area_km2"]) for row in read_rows("map.areas.csv")), 1) == 16.6


def test_demo_output_is_marked_as_simulated(run_cli):
    result = run_cli("demo", "演示", "--size", 48, "--recipe", "forest")
    assert result["simulated"]
    assert "Made from simulated data" in Path("演示/map.report.html").read_text("utf-8")
    assert [group["group"] for group in result["groups"]] == [
        "sandified land",
        "severely or extremely sandified",
        "lightly or moderately sandified",
        "saline land",
    ]


def test_map_matches_simulated_labels(classification):
    true_labels = (
        Landscape(64).compute_class_fractions(*np.indices((64, 64)).reshape(2, -1)).argmax(axis=1)
        + 1
    )
    assert np.mean(read_raster(classification.path).ravel() == true_labels) > 0.75
    confidence = read_raster(classification.path.with_name("map.confidence.tif"))
    assert 1 / 7 <= np.nanmin(confidence) < np.nanmax(confidence) <= 1


def test_map_is_styled_cloud_optimized_geotiff(classification):
    with rasterio.open(classification.path) as dataset:
        assert dataset.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert (dataset.nodata, dataset.colormap(1)[2]) == (255, (0xE9, 0xB9, 0x37, 255))
    for file_name in ("map.qml", "map.tif.aux.xml"):
        assert "yellow sand" in classification.path.with_name(file_name).read_text()


def test_areas_equal_geodesic_polygon_area(classification):
    with rasterio.open(classification.path) as dataset:
        outline = gpd.GeoSeries([shapely.box(*dataset.bounds)], crs=dataset.crs).to_crs(4326)
    expected = Geod(ellps="WGS84").geometry_area_perimeter(outline[0])[0] / 1e6
    rows = read_rows(classification.path.with_name("map.areas.csv"))
    assert list(rows[0]) == ["code", "class", "pixels", "area_km2", "percent"]
    assert sum(float(row["area_km2"]) for row in rows) == pytest.approx(expected, rel=1e-5)
    assert hsgeo.areas(classification.path).classes == classification.areas.classes


@pytest.mark.parametrize("smoothed", [False, True])
def test_map_is_independent_of_chunk_size_and_worker_count(
    smoothed, simulated_directory, smoothing_model, tmp_path, monkeypatch
):
    def classify_scene(workers):
        model = smoothing_model if smoothed else simulated_directory / "model.hsmodel"
        options = {"workers": workers, "confidence": True, "report": False}
        hsgeo.classify(
            simulated_directory / "scene.tif", model=model, output=f"{workers}.tif", **options
        )
        return read_raster(f"{workers}.tif"), read_raster(f"{workers}.confidence.tif")

    monkeypatch.chdir(tmp_path)
    expected = classify_scene(1)
    monkeypatch.setattr(cube, "CHUNK_BYTES", 100_000)
    monkeypatch.setattr(mosaic, "_TILE_SIZE", 25)
    monkeypatch.setattr(mosaic, "_MAX_WINDOW_VALUES", 1)
    classes, confidence = classify_scene(3)
    assert_array_equal(classes, expected[0])
    assert_allclose(confidence, expected[1], atol=1e-4)


@pytest.mark.parametrize("use_raw_reader", [False, True], ids=["gdal", "direct"])
@pytest.mark.parametrize("layout", ["bsq", "bil", "bip", "gzip", "pixel", "band", "tiled", "vrt"])
def test_map_is_independent_of_file_layout(
    layout, use_raw_reader, run_cli, scene_values, classification, monkeypatch
):
    monkeypatch.setattr(raw_reader, "MIN_FILE_BYTES", 0 if use_raw_reader else 2**40)
    if layout in ("bsq", "bil", "bip", "gzip"):
        fields = {"reflectance_scale_factor": 10_000, "file_compression": int(layout == "gzip")}
        data = write_envi(
            "影像.dat", scene_values, GF5B.axis, layout.replace("gzip", "bil"), **fields
        )
        if layout == "gzip":
            data.write_bytes(gzip.compress(data.read_bytes(), 1))
        scene = "影像.hdr" if use_raw_reader else data
    else:
        tiles = {"tiled": True, "blockxsize": 16, "blockysize": 32, "compress": "deflate"}
        profile = tiles if layout == "tiled" else {"interleave": layout.replace("vrt", "band")}
        scene = write_raster("影像.tif", scene_values, GF5B.axis, **profile)
        if layout == "vrt":
            scene = "影像.vrt"
            rasterio.shutil.copy("影像.tif", scene, driver="VRT")
    hsgeo.classify(scene, model=classification.model, report=False)
    assert_array_equal(read_raster("影像_classes.tif"), read_raster(classification.path))


def test_lazy_cube_slice_preserves_georeferencing(
    simulated_directory, scene_values, classification, tmp_path
):
    pytest.importorskip("rioxarray")
    lazy_cube = hsgeo.open_cube(simulated_directory / "scene.tif")
    assert (lazy_cube.dims, lazy_cube.rio.crs, bool(lazy_cube.chunks)) == (
        ("band", "y", "x"),
        "EPSG:32650",
        True,
    )
    assert_allclose(lazy_cube["wavelength"], GF5B.axis)
    assert_allclose(lazy_cube, scene_values / 10_000, atol=1e-6)
    subset_result = hsgeo.classify(
        lazy_cube[:, 10:30, 5:], model=classification.model, output=tmp_path / "part.tif"
    )
    assert_array_equal(read_raster(subset_result.path), read_raster(classification.path)[10:30, 5:])
    with rasterio.open(subset_result.path) as dataset:
        assert (dataset.bounds.left, dataset.bounds.top) == (690_150, 4_779_700)


def test_cloud_is_unrecognized_unless_extrapolating(run_cli, simulated_directory, scene_values):
    cloudy = scene_values.copy()
    cloudy[:, :8, :8] = np.interp(GF5B.axis, [1300, 2200], [9000, 4000])[:, None, None]
    write_raster("cloudy.tif", cloudy, GF5B.axis)
    model = "--model", simulated_directory / "model.hsmodel", "--no-report"
    result = run_cli("classify", "cloudy.tif", *model, "-o", "checked.tif")
    run_cli("classify", "cloudy.tif", *model, "-o", "all.tif", "--extrapolate")
    assert (read_raster("checked.tif")[:8, :8] == 254).all()
    assert result["areas"][-1]["class"] == "unrecognised"
    assert 64 <= result["areas"][-1]["pixels"] < 64 + 0.02 * 64**2
    assert read_raster("all.tif").max() <= 7


def test_custom_legend_sets_class_colors_and_groups(run_cli, simulated_directory):
    Path("图例.csv").write_text(
        "class,colour,groups\n黄沙,#ff0000,x\nwhite sand,#00ff00,沙地\n", "utf-8"
    )
    model = "--model", simulated_directory / "model.hsmodel", "--legend", "图例.csv"
    result = run_cli("classify", simulated_directory / "scene.tif", *model, "-o", "map.tif")
    white_sand = next(row for row in result["areas"] if row["class"] == "white sand")
    totals = {row["group"]: row["pixels"] for row in result["groups"]}
    assert (white_sand["colour"], totals["沙地"]) == ("#00ff00", white_sand["pixels"])


def test_denoise_writes_clean_bands_with_reduced_noise(run_cli, simulated_directory, scene_values):
    run_cli("denoise", simulated_directory / "scene.tif", "-o", "clean.tif")
    clean = hsgeo.open_cube("clean.tif")
    assert len(clean) == 283
    assert (
        np.diff(clean[:100], 2, axis=0).std()
        < np.diff(scene_values[:100] / 1e4, 2, axis=0).std() / 2
    )
    assert float(clean[:100].mean()) == pytest.approx(scene_values[:100].mean() / 1e4, abs=1e-3)


@pytest.mark.parametrize(
    ("error_case", "expected_text"),
    [
        ("truncated GeoTIFF", "is truncated"),
        ("truncated ENVI", "is truncated"),
        ("samples outside scene", "are outside"),
        ("unknown column", 'has no column "covers". Did you mean "cover"?'),
        ("missing wavelengths", "Train a model on these bands"),
        ("radiance", ("wrong scale, or is radiance", "declares no scale")),
    ],
)
def test_invalid_input_reports_error_and_preserves_existing_map(
    error_case, expected_text, run_cli, simulated_directory, scene_values, classification
):
    for file in classification.files:
        shutil.copy(file, ".")
    scene = simulated_directory / "scene.tif"
    source = ["--model", simulated_directory / "model.hsmodel"]
    if error_case.startswith("truncated"):
        write_scene = write_envi if "ENVI" in error_case else write_raster
        scene = Path(
            write_scene("in.dat" if "ENVI" in error_case else "in.tif", scene_values, GF5B.axis)
        )
        scene.write_bytes(scene.read_bytes()[: scene_values.nbytes * 9 // 10])
        expected_text = (expected_text, "cannot be read as a raster")
    elif error_case == "samples outside scene":
        points = gpd.read_file(simulated_directory / "samples.gpkg")
        points.set_geometry(points.translate(50_000)).to_file("far.gpkg")
        source = ["--samples", "far.gpkg", "--target", "cover"]
    elif error_case == "unknown column":
        source = ["--samples", simulated_directory / "samples.gpkg", "--target", "covers"]
    elif error_case == "missing wavelengths":
        scene = write_raster("in.tif", scene_values[:8], GF5B.axis[:8])
    else:
        scene = write_raster("in.tif", scene_values // 50, GF5B.axis)
    result = run_cli("classify", scene, *source, "-o", "map.tif", "--overwrite")

    assert (result["event"], result["status"]) == ("error", 1)
    assert any(phrase in result["message"] for phrase in np.atleast_1d(expected_text))
    assert all(Path(file.name).read_bytes() == file.read_bytes() for file in classification.files)
    assert not list(Path().glob(".*"))

import shutil
from pathlib import Path

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.vrt import WarpedVRT

import hsgeo
from hsgeo.core.sensors import GF5B
from hsgeo.simulation import Landscape
from tests.support.files import read_raster, read_rows, write_raster


def reproject_raster(source, target, crs):
    with rasterio.open(source) as dataset, WarpedVRT(dataset, crs=crs) as view:
        profile = {"crs": view.crs, "transform": view.transform, "nodata": dataset.nodata}
        return write_raster(target, view.read(), GF5B.axis[: view.count], **profile)


@pytest.mark.parametrize("smoothed", [False, True])
def test_mosaic_of_quadrants_equals_single_scene_map(
    smoothed, simulated_directory, quadrant_paths, smoothing_model, tmp_path
):
    model = smoothing_model if smoothed else simulated_directory / "model.hsmodel"
    single_scene, mosaic = (
        hsgeo.classify(scenes, model=model, output=tmp_path / name)
        for name, scenes in (
            ("single.tif", simulated_directory / "scene.tif"),
            ("mosaic.tif", quadrant_paths),
        )
    )
    assert_array_equal(read_raster(mosaic.path), read_raster(single_scene.path))
    assert mosaic.areas.classes == single_scene.areas.classes
    # Per-scene maps are temporary files in a hidden staging directory.
    assert set(tmp_path.rglob("*")) == {*single_scene.files, *mosaic.files}


def test_mosaic_across_utm_zones_preserves_areas(classification, tmp_path):
    scene = tmp_path / "scene.tif"
    Landscape(150).write_scene(scene)
    values = read_raster(scene, None)
    parts = []
    for top, left in ((0, 0), (0, 65), (65, 0), (65, 65)):
        corner = rasterio.Affine(30, 0, 690_000 + 30 * left, 0, -30, 4_780_000 - 30 * top)
        part = values[:, top : top + 85, left : left + 85]
        parts.append(
            write_raster(tmp_path / f"{top}-{left}.tif", part, GF5B.axis, transform=corner)
        )
    parts[0] = reproject_raster(parts[0], tmp_path / "zone 51.tif", "EPSG:32651")
    single_scene, mosaic = (
        hsgeo.classify(
            source, model=classification.model, output=tmp_path / f"map{len(source)}.tif"
        )
        for source in ([scene], parts)
    )
    total = single_scene.areas.total.area_km2
    assert mosaic.areas.total.area_km2 == pytest.approx(total, rel=0.005)
    for actual_area, expected_area in zip(
        mosaic.areas.classes, single_scene.areas.classes, strict=True
    ):
        assert actual_area.area_km2 == pytest.approx(expected_area.area_km2, abs=0.005 * total)
    with rasterio.open(mosaic.path) as dataset:
        assert dataset.crs == "EPSG:32650"


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_areas_are_independent_of_map_projection(crs, tmp_path):
    stripes = np.uint8(np.indices((400, 400)).sum(axis=0) // 70 % 3)
    original = write_raster(tmp_path / "utm.tif", stripes, nodata=255)
    actual = hsgeo.areas(reproject_raster(original, tmp_path / "other.tif", crs))
    for actual_area, expected_area in zip(
        actual.classes, hsgeo.areas(original).classes, strict=True
    ):
        assert actual_area.area_km2 == pytest.approx(expected_area.area_km2, rel=0.005)


def test_mosaic_prefers_recognized_then_most_confident_pixel(
    classification, scene_values, tmp_path
):
    other = scene_values[:, ::-1].copy()
    other[:, :10] = 9000
    scenes = [
        write_raster(tmp_path / f"{index}.tif", values, GF5B.axis)
        for index, values in enumerate((other, scene_values))
    ]
    for name, source in (("first", scenes[:1]), ("both", scenes)):
        hsgeo.classify(
            source, model=classification.model, output=tmp_path / f"{name}.tif", confidence=True
        )
    first, second = (
        np.nan_to_num(read_raster(path.with_suffix(".confidence.tif")))
        for path in (tmp_path / "first.tif", classification.path)
    )
    expected = np.where(
        first > second, read_raster(tmp_path / "first.tif"), read_raster(classification.path)
    )
    untied_mask = np.abs(first - second) > 0.001
    assert not first[:10].any()
    assert_array_equal(read_raster(tmp_path / "both.tif")[untied_mask], expected[untied_mask])


def test_samples_from_quadrants_equal_samples_from_single_scene(
    simulated_directory, quadrant_paths
):
    single_scene, parts = (
        hsgeo.extract(simulated_directory / "samples.gpkg", scene=source)
        .set_index("hsgeo_feature")
        .sort_index()
        for source in (simulated_directory / "scene.tif", quadrant_paths)
    )
    assert_allclose(parts.drop(columns="cover"), single_scene[parts.columns[1:]], atol=1e-6)
    settings = {"auto.smoothing": 1.0}
    model = hsgeo.train(
        simulated_directory / "samples.gpkg",
        target="cover",
        scene=quadrant_paths[:3],
        folds=2,
        settings=settings,
    )
    assert model.record.samples + model.record.dropped["outside the scenes or on nodata"] == 280
    assert model.validation.overall_accuracy > 0.6


def test_content_mosaic_equals_single_scene_map(simulated_directory, quadrant_paths, tmp_path):
    table = hsgeo.extract(
        simulated_directory / "samples.gpkg", scene=simulated_directory / "scene.tif"
    )
    model = hsgeo.train(table.assign(tone=table.iloc[:, 60]), target="tone", recipe="plsr", folds=2)
    single_scene, mosaic = (
        hsgeo.predict(source, model=model, output=tmp_path / name)
        for name, source in (
            ("single.tif", simulated_directory / "scene.tif"),
            ("mosaic.tif", quadrant_paths),
        )
    )
    assert_allclose(read_raster(mosaic.path, None), read_raster(single_scene.path, None), atol=1e-6)
    assert mosaic.contents[0].areas.classes == single_scene.contents[0].areas.classes


def test_batch_continues_after_failed_scene_and_resumes(
    run_cli, simulated_directory, quadrant_paths
):
    scenes = [Path(shutil.copy(source, ".")).name for source in quadrant_paths[:3]]
    Path(scenes[1]).write_bytes(b"not a scene")
    command = "classify", *scenes, "--model", simulated_directory / "model.hsmodel", "-o", "maps/"

    def run_batch(*extra_options):
        return [outcome["status"] for outcome in run_cli(*command, *extra_options)["scenes"]]

    first = run_cli(*command)
    assert (first["event"], first["status"]) == ("error", 1)
    assert first["message"] == f"1 of 3 scenes failed: {scenes[1]}."
    rows = read_rows("maps/summary.csv")
    assert sum(int(row["pixels"] or 0) for row in rows) == 2 * 40 * 40
    assert [row["scene"] for row in rows if row["message"]] == [scenes[1]]

    shutil.copy(quadrant_paths[1], ".")
    assert run_batch() == ["skipped", "mapped", "skipped"]
    assert sum(int(row["pixels"]) for row in read_rows("maps/summary.csv")) == 3 * 40 * 40
    Path("maps/景0_0_classes.qml").unlink()
    shutil.copy(quadrant_paths[3], scenes[2])
    assert run_batch() == ["mapped", "skipped", "failed"]
    assert run_batch("--overwrite") == ["mapped"] * 3
    assert "skipped" not in run_batch("--extrapolate")


def test_batch_disambiguates_duplicate_scene_names(classification, quadrant_paths, tmp_path):
    scenes = []
    for year, source in (("2023", quadrant_paths[0]), ("2024", quadrant_paths[1])):
        (tmp_path / year).mkdir()
        scenes.append(shutil.copy(source, tmp_path / year / "scene.tif"))
    batch = hsgeo.classify(scenes, model=classification.model, output=f"{tmp_path}/maps/")
    names = [outcome.path.name for outcome in batch.outcomes]
    assert names == ["2023_scene_classes.tif", "2024_scene_classes.tif"]


@pytest.mark.parametrize("use_mosaic", [False, True])
def test_clip_limits_map_to_boundary(
    use_mosaic, simulated_directory, quadrant_paths, classification, make_polygons, tmp_path
):
    boundary = make_polygons([(10, 5), (50.2, 5), (10, 45.2)]).to_crs(4326)
    scenes = quadrant_paths if use_mosaic else simulated_directory / "scene.tif"
    result = hsgeo.classify(
        scenes, model=classification.model, output=tmp_path / "m.tif", clip=boundary
    )
    with rasterio.open(result.path) as dataset:
        actual = dataset.read(1)
        corner = (dataset.bounds.left, dataset.bounds.top)
    inside_mask = np.indices(actual.shape).sum(axis=0) < 40
    assert corner == (690_300, 4_779_850)
    assert_array_equal(
        actual, np.where(inside_mask, read_raster(classification.path)[5:46, 10:51], 255)
    )


@pytest.mark.parametrize("mask_type", ["polygons", "raster", "coarser raster"])
def test_mask_excludes_pixels(
    mask_type, run_cli, simulated_directory, classification, make_polygons
):
    excluded_mask = np.zeros((64, 64), np.uint8)
    excluded_mask[8:20, 4:30] = 1
    if mask_type == "polygons":
        mask = "mask.gpkg"
        make_polygons([(4, 8), (30, 8), (30, 20), (4, 20)]).to_file(mask)
    else:
        step = 1 if mask_type == "raster" else 2
        transform = rasterio.Affine(30 * step, 0, 690_000, 0, -30 * step, 4_780_000)
        mask = write_raster("mask.tif", excluded_mask[::step, ::step], transform=transform)
    model = "--model", simulated_directory / "model.hsmodel"
    run_cli("classify", simulated_directory / "scene.tif", *model, "--mask", mask, "-o", "map.tif")
    assert_array_equal(
        read_raster("map.tif"), np.where(excluded_mask, 255, read_raster(classification.path))
    )

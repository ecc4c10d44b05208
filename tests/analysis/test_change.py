from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

import hsgeo
from hsgeo.core.grades import build_grade_legend
from hsgeo.errors import DataError
from hsgeo.model.pretrained.grades import CoverModel
from tests.support.files import write_raster
from tests.support.maps import PIXEL_KM2, sample_array, write_class_map

COVER_BANDS = "green_vegetation", "dry_vegetation", "bare", "uncertainty"


def write_bands(path, bands, descriptions, unit=""):
    write_raster(path, np.float32(bands), nodata=np.nan)
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = descriptions
        dataset.units = [unit] * len(bands)
    return path


def write_contents(path, values, half_width, unit="g/kg"):
    values = np.array(values)
    names = "carbon", "carbon, lower 90% bound", "carbon, upper 90% bound"
    return write_bands(path, [values, values - half_width, values + half_width], names, unit)


def read_bands(path):
    with rasterio.open(path) as dataset:
        return dict(zip(dataset.descriptions, dataset.read(), strict=True))


def test_each_zone_has_net_change_and_matrix(run_cli, make_polygons):
    write_class_map("a.tif", [[1, 1, 2, 2]])
    write_class_map("b.tif", [[2, 2, 2, 1]])
    boxes = ([(x, 0), (x + 2, 0), (x + 2, 1), (x, 1)] for x in (0, 2))
    make_polygons(*boxes, name=["west", "east"]).to_file("zones.gpkg")
    zones = "--zones", "zones.gpkg", "--zone-field", "name"
    result = run_cli("change", "a.tif", "b.tif", *zones, "-o", "c.tif")
    net = pd.read_csv("c.zone_net.csv").query("name == 'sandified land'")
    assert net.zone.tolist() == ["west", "east"]
    assert_allclose(net.net_km2 / PIXEL_KM2, [2, -1], atol=0.01)
    matrix = pd.read_csv("c.zone_matrix.csv", index_col=[0, 1]) / PIXEL_KM2
    assert_allclose(matrix.loc["east", "yellow sand"][:3], [1, 1, 0], atol=0.01)
    assert result["zones"][1]["group_changes"][0]["net_km2"] == net.net_km2.iloc[1]


@pytest.mark.parametrize(
    "build_legend",
    [
        lambda breaks: CoverModel.from_breaks(breaks).legend,
        lambda breaks: build_grade_legend(breaks, "g/kg", False, False),
    ],
    ids=["cover", "content"],
)
def test_grades_with_different_breaks_are_refused(build_legend, tmp_path):
    legends = map(build_legend, ([10, 25, 40, 60], [10, 25, 40, 70]))
    paths = [
        write_class_map(tmp_path / f"{index}.tif", [legend.codes], legend)
        for index, legend in enumerate(legends)
    ]
    with pytest.raises(DataError, match=r"10,25,40,60.*10,25,40,70"):
        hsgeo.change(*paths, output=tmp_path / "change.tif")


def test_change_of_cover_grades_has_a_direction(run_cli):
    legend = CoverModel.from_breaks([10, 25, 40, 60]).legend
    write_class_map("a.tif", [[22, 22, 22, 25]], legend)
    write_class_map("b.tif", [[21, 23, 24, 24]], legend)
    with rasterio.open("b.tif", "r+") as dataset:
        dataset.update_tags(HSGEO_MIN_AREA_HA="2")
    result = run_cli("change", "a.tif", "b.tif", "-o", "c.tif")
    pixel_counts = {group["group"]: group["pixels"] for group in result["groups"]}
    assert pixel_counts == {"more severe": 1, "less severe": 2, "became desertified": 1}
    assert "2 ha in b.tif" in str(result["warnings"])


def test_reference_points_remove_false_change(run_cli):
    rows, _ = np.indices((60, 50))
    write_class_map("a.tif", np.ones((60, 50)))
    write_class_map("b.tif", 1 + (rows < 20))
    run_cli("change", "a.tif", "b.tif", "--suggest-samples", 400, "-o", "c.tif")
    points = gpd.read_file("c.samples.gpkg")
    true_codes = sample_array(1 + (rows < 10), points)
    points.assign(label_before="Lush vegetation", label_after=true_codes).to_file("labeled.gpkg")
    run_cli("change", "a.tif", "b.tif", "--reference", "labeled.gpkg", "-o", "d.tif")

    table = pd.read_csv("d.adjusted.csv", index_col=["name", "quantity"]).filter(like="km2")
    for key, sign in [
        (("all", "changed"), 1),
        (("sandified land", "net"), 1),
        (("lush vegetation", "net"), -1),
    ]:
        mapped, adjusted, lower, upper = table.loc[key] / PIXEL_KM2
        assert mapped == pytest.approx(sign * 1000, rel=1e-3)
        assert adjusted == pytest.approx(
            sign * 1000 * (true_codes[points.stratum == 102] == 2).mean(), rel=1e-3
        )
        assert lower < sign * 500 < upper < lower + 200
    assert "Corrected for map errors" in Path("d.report.html").read_text("utf-8")
    result = run_cli("areas", "d.tif", "-o", "d.csv")
    assert result["files"] == ["d.csv", "d.groups.csv"]


@pytest.mark.parametrize(
    ("shift", "is_refused"), [((0, 0), 0), ((1, -1), 0), ((0, 2), 1), ((-7, 4), 1)]
)
def test_shift_beyond_one_pixel_is_refused(shift, is_refused, run_cli, smooth_field):
    noise = np.random.default_rng(1).normal(0, 0.2, smooth_field.shape)
    later = np.roll(smooth_field, shift, (0, 1)) + noise + 0.3
    write_class_map("a.tif", np.digitize(smooth_field, [-0.5, 0.5]) + 1)
    write_class_map("b.tif", np.digitize(later, [-0.5, 0.5]) + 1)
    write_contents("x.tif", smooth_field, 1)
    write_contents("y.tif", later, 1)
    for maps in (("a.tif", "b.tif"), ("x.tif", "y.tif")):
        arguments = "change", *maps, "--no-report", "-o", "c.tif", "--overwrite"
        result = run_cli(*arguments)
        assert result["status"] == is_refused
        if is_refused:
            assert "--max-shift" in result["message"]
            assert run_cli(*arguments, "--max-shift", 8)["status"] == 0


def test_advancing_front_and_growing_patch_are_not_a_shift(run_cli):
    rows, columns = np.abs(np.indices((120, 120)) - 60)
    for distance in (np.indices((120, 120))[1], np.maximum(rows, columns), np.hypot(rows, columns)):
        write_class_map("a.tif", 1 + (distance < 40))
        write_class_map("b.tif", 1 + (distance < 45))
        assert run_cli("change", "a.tif", "b.tif", "-o", "c.tif", "--overwrite")["status"] == 0


def test_relative_grades_are_refused(run_cli, simulated_directory):
    run_cli(
        "classify", simulated_directory / "scene.tif", "--method", "albedo-msavi", "-o", "a.tif"
    )
    assert "albedo-MSAVI" in run_cli("change", "a.tif", "a.tif", "-o", "c.tif")["message"]


def test_maps_with_many_classes_are_compared(run_cli):
    before, after = np.indices((110, 110)) + 1
    write_raster("a.tif", np.uint8(before))
    write_raster("b.tif", np.uint8(after))
    changes = hsgeo.change("a.tif", "b.tif", output="c.tif").changes
    assert_allclose(changes.matrix_km2, np.full((110, 110), PIXEL_KM2), rtol=2e-3)


def test_content_change_is_marked_beyond_combined_intervals(run_cli):
    write_contents("a.tif", [[10, 10, 10, 10, np.nan]], 3)
    write_contents("b.tif", [[14.9, 15.1, 5.1, 4.9, 10]], 4)
    result = run_cli("change", "a.tif", "b.tif", "-o", "c.tif")
    bands = read_bands("c.tif")
    assert_allclose(bands["carbon, change"], [[4.9, 5.1, -4.9, -5.1, np.nan]], atol=1e-5)
    assert_array_equal(bands["carbon, change beyond uncertainty"], [[0, 1, 0, -1, np.nan]])
    assert pd.read_csv("c.areas.csv").pixels.tolist() == [1, 2, 1]
    assert result["contents"][0]["statistics"]["mean"] == pytest.approx(0, abs=1e-5)


def test_cover_change_is_marked_beyond_uncertainty(run_cli):
    write_bands("a.tif", np.reshape([0.4, 0.2, 0.4, 0.05], (4, 1, 1)).repeat(2, 2), COVER_BANDS)
    write_bands("b.tif", [[[0.3, 0.1]], [[0.2, 0.2]], [[0.5, 0.7]], [[0.05, 0.05]]], COVER_BANDS)
    run_cli("change", "a.tif", "b.tif", "-o", "c.tif")
    bands = read_bands("c.tif")
    assert_allclose(bands["total_cover, change"], [[-0.1, -0.3]], atol=1e-6)
    assert_array_equal(bands["total_cover, change beyond uncertainty"], [[0, -1]])
    assert_array_equal(bands["bare, change beyond uncertainty"], [[0, 1]])


def test_incomparable_maps_are_refused(run_cli):
    write_contents("a.tif", [[1]], 1)
    for other, cause in [
        (write_contents("percent.tif", [[1]], 1, "%"), "unit"),
        (write_class_map("classes.tif", [[1]]), "same type"),
        (write_bands("cover.tif", np.ones((4, 1, 1)), COVER_BANDS), "same quantity"),
    ]:
        assert cause in run_cli("change", "a.tif", other, "-o", "c.tif")["message"]

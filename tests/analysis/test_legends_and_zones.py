from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from numpy.testing import assert_allclose

import hsgeo
from hsgeo.core.legend import DESERTIFICATION_LEGEND, Legend, MapClass, assign_classes
from tests.support.files import write_raster
from tests.support.maps import write_class_map


def test_zones_of_clipped_map_sum_to_its_area(run_cli, simulated_directory, make_polygons):
    north, south = (30.2, 3.3), (33.7, 58.9)
    zones = make_polygons([north, south, (2.4, 40.1)], [north, (61.2, 20.6), south]).to_crs(4326)
    zones.to_file("zones.gpkg")
    arguments = simulated_directory / "scene.tif", "--model", simulated_directory / "model.hsmodel"
    result = run_cli(
        "classify", *arguments, "--clip", "zones.gpkg", "--zones", "zones.gpkg", "-o", "map.tif"
    )
    run_cli("areas", "map.tif", "--zones", "zones.gpkg", "-o", "again.csv")
    for name in ("map.areas.csv", "again.csv"):
        totals = pd.read_csv(name).groupby("code").area_km2.sum()
        assert_allclose(totals, [*(row["area_km2"] for row in result["areas"]), 0], atol=2e-6)
    (zone,) = hsgeo.areas("map.tif", zones=zones[:1]).zones.values()
    assert zone.classes[-1].pixels == 0
    changes = hsgeo.change("map.tif", "map.tif", zones=zones, output="change.tif").changes
    unseen_km2 = sum(zone.unseen_km2 for zone in changes.zones.values())
    assert unseen_km2 == pytest.approx(changes.unseen_km2, abs=3e-6)


SPLIT_BOX = shapely.box(179.98, 45.07, 180, 45.1) | shapely.box(-180, 45.07, -179.98, 45.1)
UNSPLIT_BOX = shapely.Polygon([(179.98, 45.07), (-179.98, 45.07), (-179.98, 45.1), (179.98, 45.1)])


@pytest.mark.parametrize("shape", [SPLIT_BOX, UNSPLIT_BOX], ids=["split", "unsplit"])
@pytest.mark.parametrize("zone_crs", [4326, 32660])
@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:4326", rasterio.Affine(0.001, 0, 179.99, 0, -0.001, 45.15)),
        ("EPSG:4326", rasterio.Affine(0.001, 0, -180.09, 0, -0.001, 45.15)),
        ("EPSG:32660", rasterio.Affine(30, 0, 735_000, 0, -30, 5_000_000)),
    ],
)
def test_zone_across_antimeridian_has_its_area(shape, zone_crs, crs, transform, tmp_path):
    path = write_raster(tmp_path / "a.tif", np.ones((100, 100), "u1"), crs=crs, transform=transform)
    zones = gpd.GeoDataFrame(geometry=[shape], crs=4326).to_crs(zone_crs)
    (zone,) = hsgeo.areas(path, zones=zones).zones.values()
    assert zone.total.area_km2 == pytest.approx(10.499, rel=2e-3)
    if crs == "EPSG:4326":
        assert zone.classes[0].percent == pytest.approx(75, abs=0.1)


@pytest.mark.parametrize("header", ["class,groups", "class,groups,code"])
def test_legend_is_matched_by_name(header, run_cli):
    write_class_map("map.tif", [[1, 2, 2, 2, 3]])
    codes = [",1", ",2"] if "code" in header else ["", ""]
    Path("legend.csv").write_text(
        f"{header}\nyellow sand,dunes{codes[0]}\nWhite Sands,dunes{codes[1]}"
    )
    table = hsgeo.areas("map.tif", legend="legend.csv")
    assert [(area.name, area.pixels) for area in table.classes[:3]] == [
        ("lush vegetation", 1),
        ("yellow sand", 3),
        ("White Sands", 1),
    ]
    assert (table.groups[0].name, table.groups[0].pixels) == ("dunes", 4)
    changes = hsgeo.change("map.tif", "map.tif", legend="legend.csv", output="c.tif").changes
    assert changes.groups[0].before_km2 == pytest.approx(table.groups[0].area_km2, abs=1e-6)


def test_legend_without_common_name_is_refused(run_cli):
    write_class_map("map.tif", [[1, 2]])
    Path("legend.csv").write_text("code,class\n1,rock\n2,ice\n")
    assert "aliases" in run_cli("areas", "map.tif", "--legend", "legend.csv")["message"]


def test_plural_joins_group_and_misspelling_is_reported(run_cli):
    labels = ["yellow sands", "whte sand", "sandy soil", "water", "saline lake"]
    legend = Legend(tuple(assign_classes(labels, DESERTIFICATION_LEGEND))).assign_colors()
    write_class_map("map.tif", [legend.codes], legend)
    result = run_cli("areas", "map.tif")
    assert result["groups"][0]["pixels"] == 2
    (warning,) = result["warnings"]
    assert '"whte sand" resembles "white sand"' in warning


def test_numbers_in_class_names_stay_distinct():
    assert Legend((MapClass(1, "grade 1-1"),)).find_class("grade 11") is None

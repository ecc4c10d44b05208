"""Locate samples from ENVI regions, field sheets and damaged shapefiles."""

import re
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose

import hsgeo
from hsgeo.analysis.zones import Zones
from hsgeo.io.envi_regions import read_regions
from hsgeo.io.table.coordinates import find_coordinate_columns, parse_coordinates
from hsgeo.io.vector.polygons import Polygons
from hsgeo.io.vector.region import Region
from hsgeo.options.mapping import RegionOptions, ZoneOptions
from hsgeo.options.scenes import SceneOptions
from hsgeo.readers.registry import open_scene
from tests.support.files import UTM_PROFILE, write_raster

# Reflectance is the 1-based pixel number divided by 100.
VALUES = np.float32([np.arange(1, 41).reshape(4, 10) / 100] * 3)
POINTS = gpd.GeoDataFrame(
    {"地类": ["流动沙丘", "盐碱地"]},
    geometry=gpd.points_from_xy([690_045, 690_105], [4_779_985, 4_779_925], crs=32650),
)
PIXEL_NUMBERS = [2, 24]


@pytest.fixture(autouse=True)
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_raster("scene.tif", VALUES, [500, 600, 700])


def extract_pixel_numbers(samples, scene="scene.tif", **options):
    return (hsgeo.extract(samples, scene=scene, **options)["500"] * 100).round().tolist()


def write_xml(*regions):
    elements = (f'<Region name="{n}" color="{c}">{body}</Region>' for n, c, body in regions)
    Path("roi.xml").write_text(
        f"<RegionsOfInterest>{''.join(elements)}</RegionsOfInterest>", "utf-8"
    )
    return "roi.xml"


def format_polygon(crs, *boxes):
    rings = [
        f"<{tag}><LinearRing><Coordinates>{' '.join(map(str, shapely.get_coordinates(box).flat))}"
        f"</Coordinates></LinearRing></{tag}>"
        for tag, box in zip(("Exterior", "Interior"), boxes, strict=False)
    ]
    polygon = f"<Polygon>{''.join(rings)}</Polygon>"
    return f"<GeometryDef><CoordSysStr>{crs}</CoordSysStr>{polygon}</GeometryDef>"


def test_regions_are_reference_points_without_a_target():
    write_raster("map.tif", np.repeat(np.uint8([1, 2]), 20).reshape(4, 10))
    pixels = "<PixelDef><SpatialRef>dims=10,4</SpatialRef><Coordinates>{}</Coordinates></PixelDef>"
    path = write_xml(
        ("1", "1,2,3", pixels.format("0 0 1 0 0 3 1 3")), ("2", "1,2,3", pixels.format("5 3 6 3"))
    )
    adjusted = hsgeo.areas("map.tif", reference=path).adjusted
    expected = hsgeo.areas("map.tif", reference=path, target="class").adjusted
    assert repr(adjusted.classes) == repr(expected.classes)
    with pytest.raises(hsgeo.HsgeoError, match="requires `target`"):
        hsgeo.areas("map.tif", reference=POINTS)


def test_xml_regions_combine_map_and_pixel_coordinates():
    boxes = [shapely.box(690_000 + d, 4_779_910 + d, 690_090 - d, 4_780_000 - d) for d in (0, 30)]
    pixels = "<PixelDef><SpatialRef>dims=10,4</SpatialRef><Coordinates>7 3</Coordinates></PixelDef>"
    path = write_xml(
        ("a", "1,2,3", format_polygon(POINTS.crs.to_wkt("WKT1_ESRI"), *boxes)),
        ("b", "1,2,3", format_polygon("none", shapely.box(5, 0, 7, 1))),
        ("c", "1,2,3", pixels),
    )
    assert sorted(extract_pixel_numbers(path)) == [1, 2, 3, 6, 7, 11, 13, 21, 22, 23, 38]


def test_region_names_and_colors_become_classes_without_target(run_cli):
    path = write_xml(
        ("黄沙", "255,0,16", format_polygon("none", shapely.box(0, 0, 10, 2))),
        ("lake", "0,0,196", format_polygon("none", shapely.box(0, 2, 10, 4))),
    )
    options = "--recipe", "forest", "--set", "forest.trees=5", "--no-report", "--folds", "0"
    result = run_cli("classify", "scene.tif", "--samples", path, *options)
    colors = {row["class"]: row["colour"] for row in result["classes"]}
    assert (colors["黄沙"], colors["lake"]) == ("#ff0010", "#0000c4")


def write_ascii(has_degrees):
    corners = POINTS.translate(-15, 15).to_crs(4326)
    lines = ["; ENVI Output of ROIs (5.3)", "; File Dimension: 10 x 4"]
    lines += [f"; ROI name: {name}\n; ROI rgb value: {{9, 9, 9}}\n; ROI npts: 1" for name in "ab"]
    lines.append(";  ID  X  Y  Lat  Lon" if has_degrees else ";  ID  X  Y")
    for pixel, corner in zip(("1 2 1", "1 4 3"), corners, strict=True):
        lines.append(f"{pixel} {corner.y:.6f} {corner.x:.6f}\n" if has_degrees else pixel)
    Path("roi.txt").write_text("\n".join(lines))
    return "roi.txt"


@pytest.mark.parametrize("has_degrees", [False, True])
def test_ascii_regions_need_their_image_or_degrees(has_degrees):
    path = write_ascii(has_degrees)
    assert extract_pixel_numbers(path) == PIXEL_NUMBERS
    transform = UTM_PROFILE["transform"]
    subset = VALUES[:, :, 1:], [500, 600, 700]
    write_raster("subset.tif", *subset, transform=transform @ transform.translation(1, 0))
    if has_degrees:
        assert extract_pixel_numbers(path, "subset.tif") == PIXEL_NUMBERS
    else:
        with pytest.raises(hsgeo.HsgeoError, match="10 x 4 pixels, but the scene has 9 x 4"):
            extract_pixel_numbers(path, "subset.tif")


def test_binary_regions_get_export_step():
    Path("training.roi").write_bytes(b"JoeB" + bytes(60))
    with pytest.raises(hsgeo.HsgeoError, match="Output ROIs to ASCII"):
        hsgeo.info("training.roi")


def test_real_regions_equal_independent_readings(real_data):
    path = real_data / "user_files" / "08_TrainingSample.xml"
    rings = re.findall(r"<Coordinates>([^<]*)", path.read_text("utf-8"))
    regions = read_regions(path)
    assert (len(regions), regions["class"].nunique(), regions.crs.to_epsg()) == (38, 5, 32611)
    assert shapely.get_coordinates(regions.geometry).ravel().tolist() == [
        float(number) for ring in rings for number in ring.split()
    ]
    (path,) = (real_data / "user_files").glob("*TR.txt")
    _, x, y, latitude, longitude = np.loadtxt(path, comments=";").T
    regions = read_regions(path)
    assert regions["class"].value_counts()["grass_stressed"] == 190
    assert_allclose(regions.get_coordinates(), np.c_[longitude, latitude])
    pixels = shapely.get_coordinates(shapely.from_wkt(regions["pixel_geometry"]))
    assert_allclose(pixels, np.c_[x, y] - 0.5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("110°15'36\"E", 110.26),
        ("110°15\u203236\u2033", 110.26),
        ("E110º15\u201936\u201d", 110.26),
        ("东经110度15分36秒", 110.26),
        ("110 15 36", 110.26),
        ("110:15:36 W", -110.26),
        ("-0°15.6'", -0.26),
        ("110,260", 110.26),
        ("110.26°", 110.26),
    ],
)
def test_angles_are_converted_to_degrees(text, expected):
    table = pd.DataFrame({"经度": [text], "纬度": ["40"]})
    actual = parse_coordinates(table, find_coordinate_columns(table), "file")
    assert_allclose(actual, [[expected, 40]])


def test_minutes_and_seconds_may_have_own_columns_but_not_exceed_60():
    table = pd.DataFrame({"经度(度)": [110], "经度(分)": [15], "经度(秒)": [36], "lat": [40]})
    assert_allclose(parse_coordinates(table, find_coordinate_columns(table), ""), [[110.26, 40]])
    table = pd.DataFrame({"lon": ["110°75'"], "lat": [40]})
    with pytest.raises(hsgeo.HsgeoError, match="110°75'"):
        parse_coordinates(table, find_coordinate_columns(table), "")


@pytest.mark.parametrize("code", [4528, 4549, 4498], ids=["zone 40", "meridian 120", "zone 20"])
def test_gauss_krueger_with_x_as_northing_needs_only_its_crs(code):
    points = POINTS.to_crs(code).geometry
    table = pd.DataFrame({"X": points.y, "Y": points.x})
    with pytest.raises(hsgeo.HsgeoError, match=f"EPSG:{code}"):
        extract_pixel_numbers(table)
    assert extract_pixel_numbers(table, samples_crs=f"EPSG:{code}") == PIXEL_NUMBERS


@pytest.mark.parametrize("code_page", ["936", "ANSI 936", "GB2312", "OEM", "System", ""])
def test_shapefile_text_is_independent_of_cpg_spelling(code_page):
    POINTS.to_file("points.shp", encoding="gbk")
    Path("points.cpg").write_text(code_page)
    assert list(hsgeo.info("points.shp")["columns"]["地类"]) == POINTS["地类"].tolist()


@pytest.mark.parametrize("suffix", [".shp", ".shx", ".dbf"])
def test_truncated_shapefile_is_refused(suffix):
    POINTS.to_file("points.shp")
    part = Path(f"points{suffix}")
    part.write_bytes(part.read_bytes()[:-8])
    with pytest.raises(hsgeo.HsgeoError, match=f"truncated: points{suffix}"):
        hsgeo.info("points.shp")


def test_zones_without_geometry_are_listed(caplog):
    zones = gpd.GeoDataFrame(geometry=[shapely.box(0, 0, 1, 1), None], crs=32650)
    assert len(Polygons.from_source(zones, None).features) == 1
    assert "feature numbers 2" in caplog.text


def test_named_zone_without_geometry_is_refused():
    shapes = [shapely.box(0, 0, 1, 1), None]
    zones = gpd.GeoDataFrame({"name": ["east", "west"]}, geometry=shapes, crs=32650)
    with pytest.raises(hsgeo.HsgeoError, match=r"without geometry.*feature numbers 2"):
        Zones.from_options(ZoneOptions(zones=zones))


def test_mask_that_misses_the_only_scene_is_refused(simulated_directory):
    write_raster("mask.tif", np.ones((4, 4), "uint8"), crs="EPSG:32632")
    for mask in ("mask.tif", gpd.GeoDataFrame(geometry=[shapely.box(0, 0, 1, 1)], crs=32650)):
        with pytest.raises(hsgeo.HsgeoError, match="`mask` is outside"):
            hsgeo.classify(simulated_directory / "scene.tif", mask=mask, output="map.tif")
    assert not Path("map.tif").exists()


def test_mask_outside_scene_is_reported(caplog):
    grid = open_scene("scene.tif", SceneOptions()).grid
    write_raster("mask.tif", np.ones((4, 4), "uint8"), crs="EPSG:32649")
    for mask in ("mask.tif", gpd.GeoDataFrame(geometry=[shapely.box(0, 0, 1, 1)], crs=32650)):
        Region.from_options(RegionOptions(mask=mask)).project_to_grid(grid)
    assert caplog.text.count("so it excludes nothing") == 2

"""Run each documentation page's examples on simulated files with the documented names."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely

from hsgeo.simulation import Landscape
from tests.support import level1_products
from tests.support.files import make_soil_table, read_raster, read_rows, write_raster

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.fixture
def run_page_commands(run_cli):
    """Run a page's commands in order, and return the result of the last."""

    def run_commands(page):
        lines = "".join(extract_code_blocks(page, "sh")).splitlines()
        for line in (line for line in lines if line.startswith("hsgeo ")):
            result = run_cli(*shlex.split(line, comments=True)[1:])
            assert result["status"] == 0, (line, result)
        return result

    return run_commands


@pytest.fixture
def scene_and_samples(run_cli, simulated_directory):
    for name in ("scene.tif", "samples.gpkg"):
        shutil.copy(simulated_directory / name, name)


def write_townships(bounds, crs):
    left, bottom, right, top = bounds
    middle = (left + right) / 2
    halves = shapely.box([left, middle], bottom, [middle, right], top)
    gpd.GeoDataFrame({"name": ["西乡", "东乡"]}, geometry=halves, crs=crs).to_file("townships.gpkg")


def test_tutorial_converts_level1_product_to_area_table(run_page_commands):
    shape = 30, 36
    level1_products.create_archive(
        level1_products.write_striped_product(Path("product"), shape=shape), Path("delivery.tar.gz")
    )
    camera = level1_products.create_rpcs(shape, view_zenith=level1_products.SUMMER["view_zenith"])
    stripes = level1_products.create_stripes(shape)
    interior_pixels = np.argwhere(
        (stripes == np.roll(stripes, 1, 1)) & (stripes == np.roll(stripes, -1, 1))
    )
    selected_pixels = np.random.default_rng(0).permutation(interior_pixels)[:200]
    locations = gpd.points_from_xy(
        *level1_products.geolocate_pixels(camera, *selected_pixels.T), crs=4326
    )
    points = gpd.GeoDataFrame({"cover": stripes[*selected_pixels.T]}, geometry=locations)
    points[:140].to_file("samples.gpkg")
    points[140:].to_file("check.gpkg")
    write_townships(points.total_bounds, points.crs)

    run_page_commands("tutorial.md")
    for name in re.findall(
        r"`(\S+\.(?:csv|html|gpkg|tif))`", Path(ROOT, "docs/tutorial.md").read_text("utf-8")
    ):
        assert name == "heights.tif" or Path(name).exists()
    assert {row["zone"] for row in read_rows("townships.csv")} == {"西乡", "东乡"}
    total = sum(float(row["area_km2"]) for row in read_rows("corrected.csv"))
    assert total == pytest.approx(stripes.size * 0.03**2, rel=0.1)


def test_soil_guide_produces_content_map(run_page_commands):
    table, new_table = make_soil_table(), make_soil_table(5, seed=1)
    table.drop(columns=["iron", "clay"]).to_csv("spectra.csv", index=False)
    table[["id", "iron", "clay"]].to_csv("results.csv", index=False)
    new_table.drop(columns=["iron", "clay"]).to_csv("new.csv", index=False)
    write_raster("scene.tif", np.float32(table.iloc[:, 3:]).T.reshape(-1, 9, 10), table.columns[3:])
    with rasterio.open("scene.tif") as scene:
        locations = gpd.points_from_xy(*scene.xy(*np.divmod(range(90), 10)), crs=scene.crs).to_crs(
            4326
        )
    table[["id"]].assign(lon=locations.x, lat=locations.y).to_csv("sites.csv", index=False)

    run_page_commands("soil.md")
    predicted = [float(row["iron_predicted"]) for row in read_rows("predicted.csv")]
    assert predicted == pytest.approx(new_table["iron"], abs=0.4)
    assert read_raster("iron.tif").ravel() == pytest.approx(table["iron"], abs=0.4)


def test_district_guide_produces_mosaic_and_change_tables(
    run_page_commands, scene_and_samples, classification, scene_values
):
    landscape = Landscape(64)
    with rasterio.open("scene.tif") as scene:
        for name, left in (("west.tif", 0), ("east.tif", 24)):
            transform = scene.window_transform(((0, 64), (left, left + 40)))
            subset, wavelength_nm = (
                scene_values[:, :, left : left + 40],
                level1_products.GF5B.wavelength_nm,
            )
            write_raster(
                name, subset, wavelength_nm, transform=transform, crs=scene.crs, nodata=scene.nodata
            )
        write_townships(scene.bounds, scene.crs)
    landscape.sample_points(140).to_file("check.gpkg")
    shutil.copy(classification.path, "2020.tif")
    shutil.copy(f"{classification.path}.aux.xml", "2020.tif.aux.xml")

    result = run_page_commands("district.md")
    assert read_raster("2025.tif").shape == (64, 64)
    assert {"change.matrix.csv", "change.net.csv"} < {Path(file).name for file in result["files"]}


def test_cover_guide_produces_area_table(run_page_commands, scene_and_samples):
    run_page_commands("cover.md")
    assert len(read_rows("scene_classes.areas.csv")) >= 7


def test_recipe_guide_commands_succeed(run_page_commands, scene_and_samples):
    Path("mine.toml").write_text(extract_code_blocks("recipes.md", "toml")[0])
    run_page_commands("recipes.md")
    assert len(read_raster("depths.tif", None)) == 283


def test_python_guide_examples_run(scene_and_samples):
    exec("\n".join(extract_code_blocks("python.md", "python")), {})
    assert read_raster("corner.tif").shape == (40, 40)


def test_generated_reference_is_current():
    for name, text in runpy.run_path(ROOT / "tools" / "write_reference.py")[
        "build_pages"
    ]().items():
        assert (ROOT / "docs" / name).read_text("utf-8") == text, "Run tools/write_reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
            ]


def test_export_page_writes_each_type_of_file(
    run_page_commands, simulated_directory, classification
):
    shutil.copy(simulated_directory / "model.hsmodel", "model.hsmodel")
    with rasterio.open(shutil.copy(classification.path, "map.tif")) as dataset:
        write_townships(dataset.bounds, dataset.crs)
    run_page_commands("export.md")
    for name in ("polygons.gpkg", "areas.xlsx", "sheet.pdf", "figures/methods.txt"):
        assert Path(name).is_file()


def test_chinese_readme_leads_to_map_sheet(run_cli, scene_and_samples):
    with rasterio.open("scene.tif") as scene:
        write_townships(scene.bounds, scene.crs)
    demo_line, *lines = "".join(extract_code_blocks("../README.zh.md", "sh")).splitlines()
    assert demo_line.startswith("hsgeo demo")  # which has tests of its own
    for line in lines:
        result = run_cli(*shlex.split(line)[1:], "--language", "zh")
        assert result["status"] == 0, (line, result)
    assert Path("sheet.pdf").is_file()

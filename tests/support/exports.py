"""Inputs of a survey office's job, and readers of the files that it submits."""

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely
from PIL import Image

TOWNSHIP_NAMES = ["乌兰乡", "=SUM(A1)", "007"]
MAP_EXPORT_NAMES = ("polygons.gpkg", "polygons.shp", "areas.xlsx", "a.pdf", "a.png", "a.svg")


def write_townships(path):
    """Write three zones in degrees, which cross pixels and extend beyond the simulated scene."""
    vertices = [
        [(-3, -3), (30.3, -3), (21.7, 33.2), (-3, 40.5)],
        [(30.3, -3), (70, -3), (70, 28.6), (21.7, 33.2)],
        [(-3, 40.5), (21.7, 33.2), (70, 28.6), (70, 70), (-3, 70)],
    ]
    shapes = gpd.GeoSeries(map(shapely.Polygon, vertices), crs=32650)
    shapes = shapes.affine_transform([30, 0, 0, -30, 690_000, 4_780_000]).to_crs(4326)
    gpd.GeoDataFrame({"name": TOWNSHIP_NAMES}, geometry=shapes).to_file(path)
    return path


def read_sheet(path, name, label_count=1):
    """Return a sheet's table, indexed by its first `label_count` columns."""
    _, header, *rows = openpyxl.load_workbook(path)[name].iter_rows(values_only=True)
    rows = [row for row in rows if any(cell is not None for cell in row[1:])]
    return pd.DataFrame(rows, columns=header).set_index(list(header[:label_count]))


def measure_geometry_km2(polygons):
    """Measure geometries in an equal-area projection, independently of hsgeo."""
    return polygons.segmentize(np.ptp(polygons.total_bounds[::2]) / 500).to_crs(6933).area / 1e6


def assert_exports_agree(directory, area_table_path):
    """Compare the `MAP_EXPORT_NAMES` in `directory` with a CSV table of areas by zone."""
    table = pd.read_csv(area_table_path, dtype={"zone": str})
    table["zone"] = table["zone"].str.removeprefix("'")
    table = table[(table["class"] != "not covered") & (table["area_km2"] > 0)]
    expected = table.set_index(["zone", "class"])["area_km2"].to_dict()
    tolerance = {"rel": 1e-4, "abs": 1e-6}  # the table is rounded to a square meter
    for name in ("polygons.gpkg", "polygons.shp"):
        polygons = gpd.read_file(directory / name, layer=0)
        assert polygons.is_valid.all()
        keys = [polygons["zone"], polygons["class"]]
        for areas_km2 in (polygons["area_km2"], measure_geometry_km2(polygons)):
            assert areas_km2.groupby(keys).sum().to_dict() == pytest.approx(expected, **tolerance)
    for sheet_name, factor in (("km²", 1), ("Hectares", 100), ("Mu", 1500)):
        sheet = read_sheet(directory / "areas.xlsx", sheet_name) / factor
        assert list(sheet.index) == [*TOWNSHIP_NAMES, "Total"]
        assert {key: sheet.loc[key] for key in expected} == pytest.approx(expected, **tolerance)
        assert sheet.loc["Total", "Mapped area"] == pytest.approx(sum(expected.values()), rel=1e-4)
    assert (directory / "a.pdf").read_bytes().startswith(b"%PDF")
    assert "乌兰乡" in (directory / "a.svg").read_text("utf-8")
    with Image.open(directory / "a.png") as image:
        assert image.size == pytest.approx((3508, 2480), abs=1)
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.1)

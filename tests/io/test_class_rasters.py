from pathlib import Path

import numpy as np
import pytest

import hsgeo
from hsgeo.io.raster.class_map import MapFile
from tests.support.files import write_envi, write_raster
from tests.support.land_scenes import WAVELENGTH_NM, make_land_scene

NAMES = ["Unclassified", "流动沙丘", "grassland"]
COLORS = [(0, 0, 0), (255, 200, 0), (0, 128, 0)]
CODES = np.repeat(np.uint16([0, 1, 1, 2]), 10 * 48).reshape(1, 40, 48)


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_envi_classes(order=(0, 1, 2), stem="classes"):
    """Write `CODES` such that class ``order[code]`` has each code."""
    write_envi(f"{stem}.dat", np.argsort(order).astype("u2")[CODES], [])
    names = ",\n ".join(NAMES[index] for index in order)
    lookup = ", ".join(str(channel) for index in order for channel in COLORS[index])
    with Path(f"{stem}.hdr").open("a", encoding="gbk") as header:
        header.write(f"class names = {{\n {names}}}\nclass lookup = {{{lookup}}}\n")
    return f"{stem}.dat"


def write_attribute_table():
    fields = [("Red", 0, 6), ("Green", 0, 7), ("Blue", 0, 8), ("Cover", 2, 0), ("Value", 0, 0)]
    definitions = "".join(
        f'<FieldDefn index="{index}"><Name>{name}</Name><Type>{field_type}</Type>'
        f"<Usage>{usage}</Usage></FieldDefn>"
        for index, (name, field_type, usage) in enumerate(fields)
    )
    rows = "".join(
        f'<Row index="{index}">'
        + "".join(f"<F>{cell}</F>" for cell in (*COLORS[code], NAMES[code], code))
        + "</Row>"
        for index, code in enumerate([2, 0, 1])
    )
    write_raster("classes.tif", CODES)
    Path("classes.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><GDALRasterAttributeTable>'
        f"{definitions}{rows}</GDALRasterAttributeTable></PAMRasterBand></PAMDataset>",
        "utf-8",
    )
    return "classes.tif"


@pytest.mark.parametrize("write_classes", [write_envi_classes, write_attribute_table])
def test_declared_classes_are_used_in_areas_and_training(write_classes):
    path = write_classes()
    expected = [(1, "流动沙丘", "#ffc800"), (2, "grassland", "#008000")]
    areas = hsgeo.areas(path)
    assert [(item.code, item.name, item.color) for item in areas.legend.classes] == expected
    assert [area.pixels for area in areas.classes] == [960, 480]
    scene = write_raster("scene.tif", make_land_scene(), WAVELENGTH_NM)
    model = hsgeo.train(path, scene=scene, recipe="forest", folds=0)
    assert [(item.code, item.name, item.color) for item in model.legend.classes] == expected
    assert model.class_sample_counts == (960, 480)


def test_change_matches_declared_names_instead_of_codes():
    before, after = write_envi_classes(), write_envi_classes((2, 0, 1), "after")
    result = hsgeo.change(before, after, output="change.tif", report=False)
    change_map = MapFile.from_path(result.path)
    ((_, codes, valid_mask),) = change_map.iter_windows()
    names = {item.code: item.name for item in change_map.classes}
    assert valid_mask.sum() == 1440
    for code in np.unique(codes[valid_mask]):
        assert ("grassland" in names[code]) + ("流动沙丘" in names[code]) <= 1


def test_real_class_rasters_yield_their_names(real_data):
    directory = real_data / "user_files"
    names = {item.code: item.name for item in MapFile.from_path(directory / "lc.tif").classes}
    assert names[11] == "Open Water"
    assert 0 not in {area.code for area in hsgeo.areas(directory / "lc.tif").classes}
    classes = MapFile.from_path(next(directory.glob("ang*.hdr"))).classes
    assert (classes[-1].code, classes[-1].color) == (3, "#0000ff")
    assert classes[-1].name.startswith("Cheatgrass")

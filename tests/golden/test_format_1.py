"""Files that commit 9368c5f wrote must open in every later release. Never generate them again."""

import csv
import io
import json
import shutil
import zipfile
from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio

import hsgeo
from hsgeo.core.legend import ClassRole, Legend, MapClass
from hsgeo.errors import FileFormatError
from hsgeo.io.raster.styles import embed_legend, read_embedded_legend
from hsgeo.model.op_schema import OP_KEYS
from hsgeo.model.serialization import save_model
from hsgeo.ops import OPS

GOLDEN = Path(__file__).parent / "format_1"
MODEL_PATHS = sorted(GOLDEN.rglob("*.hsmodel"))
COMMANDS = json.loads((GOLDEN / "commands.json").read_text())
# The results of these commands depend only on stored files, not on training or the starter model.
REPRODUCIBLE_COMMANDS = {
    "areas", "areas-change", "areas-reference", "areas-zones", "change", "classify",
    "classify-zones", "info-class-model", "info-content-model", "predict",
}  # fmt: skip
# The keys of these dictionaries are data.
DATA_DICTIONARIES = {"chosen", "dropped"}
# The released intervals of corrected areas were too narrow. Their keys are compared, not values.
INTERVAL_KEYS = {"lower_km2", "upper_km2", "users_margin", "producers_margin", "overall_margin"}

parametrize_models = pytest.mark.parametrize("path", MODEL_PATHS, ids=attrgetter("stem"))


def read_members(source):
    with zipfile.ZipFile(source) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def read_manifest(path):
    return json.loads(read_members(path)["model.json"])


def collect_op_kinds(ops):
    kinds = {op["kind"] for op in ops}
    for op in ops:
        kinds.update(*map(collect_op_kinds, op.get("branches", [])))
    return kinds


def assert_includes(actual, expected, location="", compare_values=True):
    """Assert that `actual` has the keys of `expected`, in order. It may have more."""
    if isinstance(expected, dict):
        assert [key for key in actual if key in expected] == list(expected), location
        for key, value in expected.items():
            if compare_values or key not in DATA_DICTIONARIES:
                assert_includes(actual[key], value, f"{location}.{key}", compare_values)
    elif isinstance(expected, list):
        assert isinstance(actual, list), location
        for actual_item, item in zip(actual, expected, strict=compare_values):
            assert_includes(actual_item, item, f"{location}[]", compare_values)
    elif compare_values and isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-5), location
    elif compare_values:
        assert actual == expected, location


def drop_revised_values(result):
    """Return `result` without intervals, and without the corrected areas that zones lacked."""
    if isinstance(result, list):
        return list(map(drop_revised_values, result))
    if not isinstance(result, dict):
        return result
    return {
        key: drop_revised_values(value)
        for key, value in result.items()
        if key not in INTERVAL_KEYS and not ("zone" in result and key == "adjusted")
    }


def test_golden_models_cover_every_released_op_kind_and_recipe():
    manifests = list(map(read_manifest, MODEL_PATHS))
    ops = [op for manifest in manifests for op in manifest["ops"] + manifest["novelty_ops"]]
    assert len(collect_op_kinds(ops)) == 13
    recipe_names = {manifest["record"]["recipe_name"] for manifest in manifests}
    assert set(COMMANDS["recipes"]["result"]["recipes"]) - recipe_names == {"denoise"}


def test_every_op_kind_has_stored_keys():
    assert set(OP_KEYS) == set(OPS)


@parametrize_models
def test_loading_and_saving_preserves_every_key_and_array(path):
    buffer = io.BytesIO()
    save_model(hsgeo.load_model(path), buffer)
    actual, expected = read_members(buffer), read_members(path)
    manifest = json.loads(expected.pop("model.json"))
    del manifest["format"]
    assert_includes(json.loads(actual.pop("model.json")), manifest)
    assert actual == expected


@parametrize_models
def test_record_attributes_have_stored_values(path):
    record = hsgeo.load_model(path).record
    expected = read_manifest(path)["record"]
    assert [vars(search) for search in record.searches] == expected.pop("searches")
    titles = [figure["title"] for figure in expected.pop("figures")]
    assert [figure.title for figure in record.figures] == titles
    assert {key: getattr(record, key) for key in expected} == expected


@parametrize_models
def test_model_predicts_stored_values(path):
    spectra_name = "spectra.csv" if path.parent == GOLDEN else "scene_spectra.csv"
    actual = hsgeo.predict(pd.read_csv(GOLDEN / spectra_name), model=path)
    expected = pd.read_csv(path.with_suffix(".csv"), keep_default_na=False)
    # The LSSVR's weights are 100 times its predictions, and so magnify the rounding of each term.
    tolerances = {"rtol": 1e-3, "atol": 3e-3 if "lssvr" in path.stem else 1e-8}
    pd.testing.assert_frame_equal(
        actual[expected.columns], expected, check_dtype=False, **tolerances
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_command_keeps_json_keys_and_csv_headers(name, run_cli, tmp_path):
    shutil.copytree(GOLDEN, tmp_path, dirs_exist_ok=True)
    (tmp_path / "out").mkdir()
    golden = COMMANDS[name]
    result = run_cli(*golden["command"].split())
    assert result["status"] == golden["status"], result
    assert_includes(result, golden["result"], compare_values=False)
    if name in REPRODUCIBLE_COMMANDS:
        expected = {k: v for k, v in golden["result"].items() if k not in ("map", "file", "files")}
        assert_includes(result, drop_revised_values(expected))
    for path, expected_header in golden["csv"].items():
        with (tmp_path / path).open(encoding="utf-8-sig") as file:
            header = next(csv.reader(file))
        assert [column for column in header if column in expected_header] == expected_header, path


@pytest.mark.parametrize(
    ("name", "map_name"),
    [("classify", "classes"), ("predict", "contents"), ("change", "change")],
)
def test_command_writes_stored_pixels_and_legend(name, map_name, run_cli, tmp_path):
    shutil.copytree(GOLDEN, tmp_path, dirs_exist_ok=True)
    (tmp_path / "out").mkdir()
    run_cli(*COMMANDS[name]["command"].split())
    with (
        rasterio.open(tmp_path / f"out/{map_name}.tif") as actual,
        rasterio.open(GOLDEN / f"maps/{map_name}.tif") as expected,
    ):
        np.testing.assert_allclose(actual.read(), expected.read(), rtol=1e-4, atol=1e-3)
        assert actual.descriptions == expected.descriptions
        assert set(actual.tags()) >= set(expected.tags())
        legends = [json.loads(tif.tags().get("HSGEO_LEGEND", "{}")) for tif in (actual, expected)]
        assert_includes(*legends)


def test_stored_map_keeps_names_groups_and_roles():
    table = hsgeo.areas(GOLDEN / "maps/classes.tif")
    assert "sandified land" in [group.name for group in table.groups]
    assert table.legend.find_class("黄沙").name == "yellow sand"
    assert table.legend.find_class(254).role is ClassRole.UNRECOGNIZED


def test_embedded_legend_keeps_role_that_name_does_not_imply(tmp_path):
    haze = MapClass(1, "haze", "#ffffff", role=ClassRole.OCCLUDED)
    legend = Legend((haze, MapClass(2, "云", "#eeeeee")))
    with rasterio.open(tmp_path / "map.tif", "w", "GTiff", 1, 1, 1, dtype="uint8") as dataset:
        embed_legend(dataset, legend)
    with rasterio.open(tmp_path / "map.tif") as dataset:
        roles = [map_class.role for map_class in read_embedded_legend(dataset).classes]
    assert roles == [ClassRole.OCCLUDED, ClassRole.OCCLUDED]


@pytest.mark.parametrize(
    ("old", "new"), [('"covers"', '"classes"'), ('"colour":"#', '"colour":"'), ("]", "")]
)
def test_damaged_legend_tag_is_rejected(old, new, tmp_path):
    path = shutil.copy(GOLDEN / "maps/classes.tif", tmp_path)
    with rasterio.open(path, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as dataset:
        dataset.update_tags(HSGEO_LEGEND=dataset.tags()["HSGEO_LEGEND"].replace(old, new))
    with pytest.raises(FileFormatError, match=r"legend in classes\.tif"):
        hsgeo.areas(path)

"""One session of the QGIS desktop, driven by desktop_scenarios.py."""

import json
import sys
from pathlib import Path

import pandas as pd
import pytest

import hsgeo
from hsgeo.api.signatures.shared import DEFAULT_RECIPE
from hsgeo.cli.commands import build_command_group
from hsgeo.recipe import list_builtin_recipes

TEST_DIRECTORY = Path(__file__).parent


@pytest.fixture(scope="module")
def scenario_result(profile_factory, plugin_zip, data_directory, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("desktop") / "结果 输出"
    output_directory.mkdir()
    paths = {
        "DATA": data_directory,
        "OUT": output_directory,
        "PLUGIN": plugin_zip,
        "TESTS": TEST_DIRECTORY,
    }
    process = profile_factory().run_desktop_script(
        TEST_DIRECTORY / "desktop_scenarios.py", HSGEO_PYTHON=sys.executable, **paths
    )
    assert (output_directory / "results.json").exists(), process.stderr + process.stdout
    results = json.loads((output_directory / "results.json").read_text())

    def get_result(scenario):
        assert "traceback" not in results[scenario], results[scenario]["traceback"]
        return results[scenario]

    return get_result


@pytest.fixture(scope="module")
def sample_classes(data_directory):
    return hsgeo.extract(data_directory / "samples.gpkg", scene=data_directory / "scene.tif")[
        "cover"
    ]


def test_every_parameter_has_help(scenario_result):
    algorithms = scenario_result("install_plugin")
    assert {"setup", "classify", "train", "predict", "extract", "denoise", "areas"} <= {*algorithms}
    assert all(
        parameter["help"] for parameters in algorithms.values() for parameter in parameters.values()
    )


def test_recipe_choices_match_builtin_recipes(scenario_result):
    train, denoise = (
        scenario_result("install_plugin")[name]["RECIPE"] for name in ("train", "denoise")
    )
    assert {*train["options"], *denoise["options"]} == set(list_builtin_recipes())
    assert train["default"] == DEFAULT_RECIPE
    assert "denoise" not in train["options"]
    assert "plsr" not in scenario_result("install_plugin")["classify"]["RECIPE"]["options"]


def test_every_plugin_flag_exists_in_cli(scenario_result):
    def get_flags(subcommand):
        return {
            name
            for parameter in build_command_group().commands[subcommand].params
            for name in parameter.opts + parameter.secondary_opts
        }

    assert [
        (subcommand, flag)
        for subcommand, flag in scenario_result("list_flags")
        if flag.partition("=")[0] not in get_flags(subcommand)
    ] == []


def test_class_map_from_selected_memory_features_loads_with_legend(scenario_result):
    layers = scenario_result("classify_selection")["layers"]
    assert set(layers["Class map"]) - {"unrecognised"} == {"lush vegetation", "yellow sand"}
    assert "Confidence" in layers


def test_area_table_loads_with_numeric_fields(scenario_result):
    rows = scenario_result("classify_selection")["layers"]["Areas"]
    assert sum(row["percent"] for row in rows) == pytest.approx(100, abs=0.1)


def test_report_is_listed_in_results_viewer(scenario_result):
    (report,) = scenario_result("classify_selection")["reports"]
    assert report.endswith(".report.html")


def test_overwritten_open_layer_reloads_pixels(scenario_result):
    assert scenario_result("overwrite_open_map")["legend"][:2] == [1, 2]
    assert set(scenario_result("overwrite_open_map")["pixels"]) <= set(
        scenario_result("overwrite_open_map")["legend"]
    )


def test_output_layers_are_closed_during_run_and_restored_after_failure(scenario_result):
    result = scenario_result("release_open_layers")
    assert {"map.tif", "map.areas.csv"} <= set(result["open_before"])
    assert result["open_during"] == []
    assert "/map.tif</datasource>" in result["saved_project"]
    assert "map.tif exists" in result["log"]
    assert (result["after"], result["opacity"]) == (result["before"], 0.5)


def test_denoised_scene_renders_in_true_color(scenario_result):
    wavelengths_nm = [
        float(name.split("(")[1].split()[0]) for name in scenario_result("denoise_scene")["bands"]
    ]
    assert wavelengths_nm == pytest.approx([640, 550, 470], abs=3)
    assert 0.1 < scenario_result("denoise_scene")["red_maximum"] < 1


def test_content_map_loads_with_color_ramp_and_areas(scenario_result):
    layers = scenario_result("predict_contents")["layers"]
    assert scenario_result("predict_contents")["renderer"] == "singlebandpseudocolor"
    assert {label.split()[-1] for label in layers["Content map"]} == {"g/kg"}
    assert sum(row["pixels"] for row in layers["Areas"]) == 64 * 64


def test_predict_table_accepts_point_layer(scenario_result):
    rows = pd.DataFrame(scenario_result("predict_contents")["layers"]["Predictions"])
    assert rows["有机质_predicted"].to_numpy() == pytest.approx(rows["有机质"].to_numpy(), abs=1)


def test_extract_applies_layer_filter(scenario_result, sample_classes):
    table = pd.read_csv(scenario_result("extract_modified_layers")["filtered"])
    assert list(table["cover"]) == list(sample_classes[sample_classes == "yellow sand"])


def test_extract_uses_unsaved_edits(scenario_result, sample_classes):
    assert list(pd.read_csv(scenario_result("extract_modified_layers")["edited"])["cover"]) == [
        "黄沙"
    ] * len(sample_classes)


def test_extract_accepts_duplicate_feature_ids(scenario_result, sample_classes):
    assert len(pd.read_csv(scenario_result("extract_modified_layers")["merged"])) == 2 * sum(
        sample_classes == "yellow sand"
    )


def test_filtered_table_preserves_chinese_text(scenario_result):
    assert (
        list(pd.read_csv(scenario_result("extract_modified_layers")["table"])["cover"])
        == ["黄沙"] * 3
    )


def test_numeric_csv_header_is_parsed_as_field_names(scenario_result):
    assert scenario_result("train_on_spectra_table")["fields"][0] == "cover"
    assert "--target=cover" in scenario_result("train_on_spectra_table")["log"]
    assert "All 100 samples were used" in scenario_result("train_on_spectra_table")["log"]


def test_train_loads_styled_validation_layer(scenario_result, sample_classes):
    expected = {"count": len(sample_classes), "rules": ["Other samples", "Suspect"]}
    assert scenario_result("train_on_points") == expected


def test_table_over_column_limit_is_rejected(scenario_result):
    assert 'only 2000 columns of "asd"' in scenario_result("train_on_wide_table")["log"]


def test_batch_mode_loads_every_output(scenario_result):
    assert {"甲.csv", "乙.csv"} <= set(scenario_result("run_batch")["loaded"])


def test_processing_model_chains_train_and_classify(scenario_result, sample_classes):
    assert set(scenario_result("run_model_chain")["layers"]["Map"]) - {"unrecognised"} == set(
        sample_classes
    )


@pytest.mark.parametrize("scenario", ["cancel_run", "cancel_suspended_run", "cancel_batch_run"])
def test_cancel_stops_process_within_one_second_and_removes_files(scenario_result, scenario):
    assert scenario_result(scenario)["running_before"]
    assert (scenario_result(scenario)["running_after"], scenario_result(scenario)["files"]) == (
        [],
        [],
    )
    assert scenario_result(scenario)["seconds"] < 1
    assert "Cancelled." in scenario_result(scenario)["log"]
    assert "Traceback" not in scenario_result(scenario)["log"]

"""The plugin in a QGIS whose language is Chinese."""

import json
import subprocess
import sys

import pytest
from qgis_profile import QGIS_PROCESS


@pytest.fixture(scope="module")
def chinese_qgis(profile_factory, plugin_zip):
    profile = profile_factory().install_plugin(plugin_zip)
    del profile.variables["HSGEO_LANGUAGE"]
    with profile.settings.open("a") as settings:
        settings.write("[locale]\noverrideFlag=true\nuserLocale=zh-Hans\n")
    return profile


def test_dialog_text_is_chinese(chinese_qgis):
    command = [QGIS_PROCESS, "--json", "help", "hsgeo:classify"]
    output = subprocess.check_output(command, env=chinese_qgis.variables, encoding="utf-8")
    description = json.loads(output[output.index("{") :])
    assert description["algorithm_details"]["name"] == "影像分类"
    definitions = [item["raw_definition"] for item in description["parameters"].values()]
    texts = [definition[key] for definition in definitions for key in ("description", "help")]
    assert [text for text in texts if text.isascii()] == []


def test_error_is_chinese_and_names_parameter_label(chinese_qgis, simulated_directory, tmp_path):
    chinese_qgis.run_algorithm("hsgeo:setup", EXISTING=sys.executable)
    output = tmp_path / "map.tif"
    output.touch()
    scene = simulated_directory / "scene.tif"
    result = chinese_qgis.try_algorithm("hsgeo:classify", SCENE=scene, OUTPUT=output)
    assert '已存在。请设置 "替换已有的输出"' in result.log

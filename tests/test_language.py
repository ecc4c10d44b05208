"""The Chinese catalog, the selection of a language, and what must not depend on it."""

import ctypes
import html
import inspect
import locale
import pickle
import re
from pathlib import Path

import click
import pytest
import rasterio
from babel.messages import Catalog

import hsgeo
from hsgeo.cli.main import run_command_line
from hsgeo.language import get_language, translate_label, use_language
from tests.support.files import read_rows
from tools import update_translations as tool
from tools.message_extraction import CLICK_MESSAGES, SourceText, extract_texts

UPDATE_HINT = "Run tools/update_translations.py"


@pytest.fixture(scope="module")
def catalog():
    return tool.read_catalog()


def test_every_message_has_a_translation_with_same_markup(catalog):
    current_catalog = tool.merge_texts(catalog, extract_texts())
    assert list(tool.list_problems(current_catalog)) == [], UPDATE_HINT
    assert len(current_catalog) == len(catalog) > 1000, UPDATE_HINT


@pytest.mark.parametrize("translation", ["", "{path} 缺少 `sensor`", "{name} 缺少 `scale`", "缺少"])
def test_missing_or_inconsistent_translation_is_reported(translation):
    template = "{path} lacks `scale`"
    previous = Catalog()
    previous.add(template, translation)
    (problem,) = tool.list_problems(tool.merge_texts(previous, [SourceText(template, "scene.py")]))
    assert problem.startswith("scene.py")


def test_compiled_catalogs_are_current(catalog):
    assert tool.MO_PATH.read_bytes() == tool.compile_mo(catalog), UPDATE_HINT
    # A .qm file contains each source text in UTF-8, and its translation in UTF-16.
    compiled = tool.QM_PATH.read_bytes()
    for template, translation in tool.select_plugin_translations(catalog).items():
        assert template.encode() in compiled, UPDATE_HINT
        assert translation.encode("utf-16-be") in compiled, UPDATE_HINT


def test_click_still_uses_the_translated_messages():
    files = Path(inspect.getfile(click)).parent.glob("*.py")
    source = "".join(file.read_text("utf-8") for file in files)
    templates = [text if isinstance(text, str) else text[0] for text in CLICK_MESSAGES]
    assert [template for template in templates if f'"{template}"' not in source] == []


@pytest.mark.skipif("os.name != 'nt'", reason="only Windows has a display language")
def test_default_language_follows_windows_display_language(monkeypatch):
    monkeypatch.delenv("HSGEO_LANGUAGE")
    monkeypatch.setenv("LANG", "zh_CN.UTF-8")
    locale_name = locale.windows_locale[ctypes.windll.kernel32.GetUserDefaultUILanguage()]
    assert get_language() == ("zh" if locale_name.startswith("zh") else "en")


@pytest.mark.skipif("os.name == 'nt'", reason="Wine and Windows programs have no locale variables")
@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "en"),
        ({"LANG": "zh_CN.UTF-8"}, "zh"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "de_DE"}, "en"),
        ({"LANG": "zh_CN.UTF-8", "HSGEO_LANGUAGE": "en"}, "en"),
        ({"LANG": "en_US", "HSGEO_LANGUAGE": "zh"}, "zh"),
    ],
)
def test_default_language_follows_environment(monkeypatch, variables, expected):
    for name in ("HSGEO_LANGUAGE", "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.setenv(name, variables.get(name, ""))
    assert get_language() == expected


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("sandified land", "沙化土地"),
        ("below 2.5 g/kg", "低于 2.5 g/kg"),
        ("yellow sand → 农田", "黄沙 → 农田"),
        ("no longer sandified land or saline land", "不再是沙化土地或盐渍化土地"),
        (
            "severe (10-25% cover) → not desertified (60% cover or more)",
            "重度（覆盖度 10-25%） → 非荒漠化（覆盖度 60% 及以上）",
        ),
        ("SOC: Convergence: band selection", "SOC：收敛曲线：波段筛选"),
        ("gravel or rock (north)", "gravel or rock (north)"),
        ("close to {river}", "close to {river}"),
    ],
)
def test_stored_labels_are_translated_and_users_names_are_not(label, expected):
    assert translate_label(label) == label
    with use_language("zh"):
        assert translate_label(label) == expected


def test_python_error_keeps_language_of_its_command():
    with pytest.raises(hsgeo.HsgeoError) as caught:
        hsgeo.areas("missing.tif", language="zh")
    assert get_language() == "en"
    assert str(pickle.loads(pickle.dumps(caught.value))).startswith("missing.tif 不存在")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--language zh areas --help", "显示此帮助并退出"),
        ("areas --help --language=zh", "单波段整型栅格"),
        ("areas --language zh", "缺少参数"),
        ("areas map.tif --zone-field name --language zh", "--zone-field 不适用。它需要 --zones"),
        ("--language zh areas --language en", "Missing argument"),
    ],
)
def test_flag_selects_language_of_help_and_errors(capsys, arguments, expected):
    run_command_line(arguments.split())
    assert expected in "".join(capsys.readouterr())


def test_chinese_help_fits_terminal_width(capsys, monkeypatch):
    from rich.cells import cell_len

    monkeypatch.setenv("COLUMNS", "80")
    run_command_line(["classify", "--help", "--language", "zh"])
    assert max(map(cell_len, capsys.readouterr().out.splitlines())) <= 80


def test_data_files_do_not_depend_on_language(run_cli, simulated_directory):
    scene = simulated_directory / "scene.tif"
    english = run_cli("classify", scene, "-o", "en.tif")
    chinese = run_cli("classify", scene, "-o", "zh.tif", "--language", "zh")

    assert chinese["areas"] == english["areas"]
    assert chinese["warnings"] != english["warnings"]
    assert read_rows("zh.areas.csv") == read_rows("en.areas.csv")
    with rasterio.open("en.tif") as english_map, rasterio.open("zh.tif") as chinese_map:
        assert chinese_map.tags() == english_map.tags()
    assert "极重度（覆盖度低于 10%）" in Path("zh.qml").read_text("utf-8")
    change = run_cli("change", "en.tif", "zh.tif", "-o", "change.tif", "--language", "zh")
    assert {row["gained_km2"] for row in change["class_changes"]} == {0}
    assert list_english_words("zh.report.html") <= {"scene"}
    assert list_english_words("change.report.html") == set()


def test_report_of_english_model_is_chinese(simulated_directory, tmp_path):
    model = simulated_directory / "model.hsmodel"
    output = tmp_path / "map.tif"
    hsgeo.classify(simulated_directory / "scene.tif", model=model, output=output, language="zh")
    report = tmp_path / "map.report.html"
    assert list_english_words(report) <= {"forest", "gpkg", "samples", "scene"}
    # Chinese characters are upright in vertical text, and the class "upward" would invert them.
    assert "<th><span>黄沙</span>" in report.read_text("utf-8")


def list_english_words(report_path):
    """Return the lowercase words in a report, apart from its recipe, versions and program name."""
    # The next pattern would take quadratic time on the embedded images.
    page = re.sub(r"base64,[\w+/=]+", "", Path(report_path).read_text("utf-8"))
    page = re.sub(r"<style>.*?</style>|<pre>.*|\S*[/\\]\S*\.gpkg", "", page, flags=re.DOTALL)
    text = html.unescape(re.sub("<[^>]*>", " ", page))
    return set(re.findall(r"(?<![A-Za-z])[A-Za-z][a-z]{3,}", text)) - {"hsgeo", "Kappa"}

"""Check the ZIP against the rules of QGIS's plugin repository. QGIS is not required."""

import ast
import configparser
import json
import re
import subprocess
import sys
import zipfile

import pytest

import hsgeo


@pytest.fixture(scope="module")
def archive_files(plugin_zip):
    with zipfile.ZipFile(plugin_zip) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_zip_has_one_root_directory_and_no_binaries_or_hidden_files(plugin_zip, archive_files):
    assert plugin_zip.stat().st_size < 25e6
    assert {name.split("/")[0] for name in archive_files} == {"hsgeo_qgis"}
    assert {f"hsgeo_qgis/{name}" for name in ("__init__.py", "metadata.txt", "LICENSE")} <= set(
        archive_files
    )
    forbidden_pattern = r"/\.(?!bandit$|flake8$)|__pycache__|__MACOSX|\.(pyc|so|pyd|dll|exe|whl)$"
    assert [name for name in archive_files if re.search(forbidden_pattern, name)] == []


@pytest.fixture(scope="module")
def run_scanner(plugin_zip, tmp_path_factory):
    """Run one of the repository's scanners on the plugin, and return its output."""
    directory = tmp_path_factory.mktemp("scan")
    with zipfile.ZipFile(plugin_zip) as archive:
        archive.extractall(directory)

    def run_module(*arguments):
        command = [sys.executable, "-X", "utf8", "-m", *arguments]
        process = subprocess.run(
            command, cwd=directory / "hsgeo_qgis", capture_output=True, encoding="utf-8"
        )
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout

    return run_module


def test_bandit_reports_nothing(run_scanner):
    assert run_scanner("bandit", "--quiet", "--recursive", ".") == ""


def test_detect_secrets_reports_nothing(run_scanner):
    report = run_scanner("detect_secrets", "--cores=1", "scan", "--all-files", "--no-verify")
    assert json.loads(report)["results"] == {}


def test_flake8_reports_nothing(run_scanner):
    assert run_scanner("flake8", "--jobs=1", ".") == ""


def test_metadata_has_required_keys(archive_files):
    parser = configparser.ConfigParser()
    parser.read_string(archive_files["hsgeo_qgis/metadata.txt"].decode())
    metadata = parser["general"]
    required = "name description about qgisMinimumVersion author email tracker repository homepage"
    assert [key for key in required.split() if not metadata.get(key)] == []
    assert metadata["version"] == hsgeo.__version__
    assert f"hsgeo_qgis/{metadata['icon']}" in archive_files


def test_plugin_uses_python_38_syntax_and_imports_only_qgis_and_stdlib(archive_files):
    imported = set()
    for name in filter(re.compile(r"hsgeo_qgis/\w+\.py").fullmatch, archive_files):
        for node in ast.walk(ast.parse(archive_files[name], feature_version=(3, 8))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module)
    packages = {name.split(".")[0] for name in imported}
    assert packages - sys.stdlib_module_names == {"qgis", "processing"}

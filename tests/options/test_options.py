import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import hsgeo
from hsgeo.api.signatures import COMMANDS
from hsgeo.cli.commands import build_command_group
from hsgeo.errors import OptionError
from tests.support.files import make_soil_table


@pytest.mark.parametrize("name", COMMANDS)
def test_python_and_command_line_have_same_options(name):
    function = getattr(hsgeo, name)
    parameters = set(inspect.signature(function).parameters)
    assert {parameter.name for parameter in build_command_group().commands[name].params} == {
        *parameters,
        "json",
    }
    assert parameters <= set(function.__doc__.splitlines())


def test_option_of_another_command_is_refused(classification):
    with pytest.raises(OptionError, match="`clip` is not an option of areas"):
        hsgeo.areas(classification.path, clip="county.gpkg")


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("classify scene.tif --model model.hsmodel --join missing.csv", "--join"),
        ("classify scene.tif --model model.hsmodel --folds 3", "--folds"),
        ("classify scene.tif --zone-field name", "--zone-field"),
        ("train samples.gpkg --scene scene.tif --values absorbance -o m.hsmodel", "--values"),
        ("train spectra.csv --dem heights.tif -o m.hsmodel", "--dem"),
        ("train spectra.csv --split random --block-size 100 -o m.hsmodel", "--block-size"),
        ("areas map.tif --samples-crs EPSG:4326", "--samples-crs"),
        ("predict spectra.csv --model soil.hsmodel --clip missing.gpkg", "--clip"),
        ("predict scene.tif --model soil.hsmodel --splice auto", "--splice"),
    ],
)
def test_inapplicable_option_is_refused(run_cli, command, flag):
    if command.startswith("predict"):
        Path(command.split()[1]).touch()
        hsgeo.train(make_soil_table(), target="iron", recipe="plsr", folds=0, output="soil.hsmodel")
    result = run_cli(*command.split())
    assert result["error_type"] == "OptionError"
    assert result["message"].startswith(f"{flag} does not apply.")


def test_predict_refuses_several_tables(run_cli):
    hsgeo.train(make_soil_table(), target="iron", recipe="plsr", folds=0, output="soil.hsmodel")
    for name in ("a.csv", "b.csv"):
        Path(name).touch()
    result = run_cli("predict", "a.csv", "b.csv", "--model", "soil.hsmodel")
    assert "must be the only input" in result["message"]


@pytest.mark.parametrize(
    "options",
    [{"scale": 0}, {"scale": float("nan")}, {"aerosol": 1.5}, {"folds": 1}, {"split": "block"}],
)
def test_invalid_value_is_refused(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        hsgeo.Options(**options)


def test_help_imports_no_numerical_library():
    script = (
        "import sys; from hsgeo.cli.main import run_command_line; "
        "run_command_line(['classify', '--help']); sys.exit('numpy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)

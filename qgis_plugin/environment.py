"""Store the path of the Python interpreter that has hsgeo, and validate it."""

from __future__ import annotations

from pathlib import Path

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsProcessingException
from qgis.PyQt.QtGui import QIcon

from . import build_info, subprocess_runner
from .translation import translate_text

_SETTING_GROUP = "hsgeo"
_SETTING_NAME = "HSGEO_PYTHON"
_HINT = translate_text('Run "Set up hsgeo", under hsgeo in the Processing Toolbox.')


def add_setting(icon: QIcon) -> None:
    """Add the interpreter path to the Processing options."""
    ProcessingConfig.settingIcons[_SETTING_GROUP] = icon
    label = translate_text('Python that has hsgeo ("Set up hsgeo" fills this in)')
    setting = Setting(_SETTING_GROUP, _SETTING_NAME, label, "", valuetype=Setting.STRING)
    ProcessingConfig.addSetting(setting)
    setting.read()


def remove_setting() -> None:
    """Remove the interpreter path from the options. The profile retains its value."""
    ProcessingConfig.settings.pop(_SETTING_NAME, None)


def save_interpreter(python: Path) -> None:
    """Store `python` as the interpreter for later runs."""
    ProcessingConfig.setSettingValue(_SETTING_NAME, str(python))


def require_interpreter() -> Path:
    """Return the stored interpreter, or raise if it is unset or unusable."""
    python = ProcessingConfig.getSetting(_SETTING_NAME)
    if not python:
        raise QgsProcessingException(translate_text("hsgeo is not set up yet. {hint}", hint=_HINT))
    if error := find_interpreter_error(Path(python)):
        raise QgsProcessingException(f"{error} {_HINT}")
    return Path(python)


def find_interpreter_error(python: Path) -> str | None:
    """Return the reason why the plugin cannot use `python`, or None if it can."""
    if not python.is_file():
        return translate_text("{python} does not exist.", python=python)
    version = subprocess_runner.run_snippet(python, "import hsgeo; print(hsgeo.__version__)")
    if not version:
        return translate_text(
            "{python} is not a working Python with hsgeo installed.", python=python
        )
    if version != build_info.VERSION:
        return translate_text(
            "{python} has hsgeo {version}, and this plugin needs {expected_version}.",
            python=python,
            version=version,
            expected_version=build_info.VERSION,
        )
    return None


def get_interpreter_path(directory: Path) -> Path:
    """Return the interpreter of the virtual or conda environment in `directory`."""
    if not subprocess_runner.IS_WINDOWS:
        return directory / "bin" / "python"
    conda_python = directory / "python.exe"
    return conda_python if conda_python.exists() else directory / "Scripts" / "python.exe"

"""A temporary profile for the QGIS on PATH."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
_EXECUTABLE_ON_PATH = shutil.which("qgis_process")
# Debian's is a wrapper, which passes an option that the executable rejects.
QGIS_PROCESS = _EXECUTABLE_ON_PATH and (
    shutil.which(f"{_EXECUTABLE_ON_PATH}.bin") or _EXECUTABLE_ON_PATH
)

_OFFLINE_SETTINGS = r"""
[qgis]
checkVersion=false
[core]
NewsFeed\httpsfeedqgisorg\disabled=true
httpsfeedqgisorg\disabled=true
[app]
plugin_installer\checkOnStart=false
[plugins]
automatically-check-for-updates=false
[fonts]
downloadMissingFonts=false
"""


def build_plugin(directory, *options):
    command = [sys.executable, ROOT / "tools" / "build_plugin.py", directory, *options]
    subprocess.run(command, check=True, capture_output=True)
    return next(Path(directory).glob("*.zip"))


@dataclass
class AlgorithmResult:
    status: int
    results: dict
    log: str


class Profile:
    def __init__(self, directory, **variables):
        self.directory = directory
        self.home = directory / "profiles" / "default"
        self.settings = self.home / "QGIS" / "QGIS3.ini"
        self.settings.parent.mkdir(parents=True)
        self.settings.write_text(_OFFLINE_SETTINGS)
        self.variables = os.environ | {
            "QGIS_CUSTOM_CONFIG_PATH": str(directory),
            "QT_QPA_PLATFORM": "offscreen",
            # QGIS finds its Python by PATH, and would take an active virtual environment's.
            "PATH": f"{Path(QGIS_PROCESS).parent}{os.pathsep}{os.environ['PATH']}",
            "LC_ALL": "C.UTF-8",
            **variables,
        }

    def install_plugin(self, plugin_zip):
        with zipfile.ZipFile(plugin_zip) as archive:
            archive.extractall(self.home / "python" / "plugins")
        with self.settings.open("a") as settings:
            settings.write("[PythonPlugins]\nhsgeo_qgis=true\n")
        return self

    def start_algorithm(self, algorithm, project=None, **values):
        """Start an algorithm in qgis_process. A list repeats the parameter for each item."""
        value_lists = {
            name: value if isinstance(value, list) else [value] for name, value in values.items()
        }
        pairs = [f"{name}={value}" for name, items in value_lists.items() for value in items]
        project_arguments = [f"--PROJECT_PATH={project}"] if project else []
        return subprocess.Popen(
            [QGIS_PROCESS, "--json", "run", algorithm, *project_arguments, "--", *pairs],
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def try_algorithm(self, algorithm, **values):
        process = self.start_algorithm(algorithm, **values)
        stdout, stderr = process.communicate(timeout=900)
        if process.returncode:
            return AlgorithmResult(process.returncode, {}, stdout + stderr)
        response = json.loads(stdout[stdout.index("{") :])
        lines = [line for messages in response.get("log", {}).values() for line in messages]
        return AlgorithmResult(0, response["results"], "\n".join(lines))

    def run_algorithm(self, algorithm, **values):
        result = self.try_algorithm(algorithm, **values)
        assert result.status == 0, result.log
        return result

    def run_desktop_script(self, script, **variables):
        """Start the desktop on a virtual display and run `script`, which must exit QGIS."""
        xvfb_command = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1400x850x24"]
        options = [
            "--nologo",
            "--noversioncheck",
            "--profiles-path",
            self.directory,
            "--code",
            script,
        ]
        return subprocess.run(
            [*xvfb_command, "timeout", "300", "qgis", *options],
            env=self.variables | {"QT_QPA_PLATFORM": "xcb"} | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )

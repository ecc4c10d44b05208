"""Time what the QGIS plugin adds to the command, on a simulated GF-5B scene."""

import os
import sys
import tempfile
from pathlib import Path

from harness import (
    BENCHMARK_DIRECTORY,
    HSGEO_COMMAND,
    LAYOUTS,
    create_parser,
    measure_command,
    measure_interleaved,
    prepare_inputs,
)

sys.path.append(str(BENCHMARK_DIRECTORY.parent / "tests" / "qgis"))
from qgis_profile import QGIS_PROCESS, Profile, build_plugin

parser = create_parser(__doc__, repeats=7)
parser.add_argument("--layout", choices=LAYOUTS.values(), default="band.tif")
arguments = parser.parse_args()

input_directory = prepare_inputs(arguments.size)
with tempfile.TemporaryDirectory() as name:
    directory = Path(name)
    scene = input_directory / arguments.layout
    model = directory / "model.hsmodel"
    output = directory / "map.tif"
    profile = Profile(directory).install_plugin(build_plugin(directory))
    profile.run_algorithm("hsgeo:setup", EXISTING=sys.executable)
    # Otherwise QGIS would save the scene's statistics, and only the first run would pay for them.
    os.environ.update(profile.variables, GDAL_PAM_ENABLED="NO")

    # Without variables: those of a conda QGIS would slow the command, and hide the overhead.
    hsgeo_command = ["env", "--ignore-environment", *HSGEO_COMMAND]
    recipe = ["--recipe", BENCHMARK_DIRECTORY / "reference_recipe.toml", "--folds", 0]
    samples = [input_directory / "samples.gpkg", "--target", "cover", "--scene", scene]
    measure_command(*hsgeo_command, "train", *samples, *recipe, "-o", model)
    command = [*hsgeo_command, "classify", scene, "--model", model, "-o", output, "--overwrite"]
    measure_command(*command)  # fills the page cache, and numba's

    values = [f"SCENE={scene}", f"MODEL={model}", f"OUTPUT={output}", "OVERWRITE=true"]
    plugin_command = [QGIS_PROCESS, "run", "hsgeo:classify", "--", *values]
    startup_command = [QGIS_PROCESS, "run", "native:raisewarning", "--", "MESSAGE=started"]
    cli_s, plugin_s, startup_s = (
        result.seconds
        for result in measure_interleaved(
            [command, plugin_command, startup_command], arguments.repeats
        )
    )

print("| Command | Through QGIS | QGIS's start | Added |\n|---|---|---|---|")
overhead_s = plugin_s - startup_s - cli_s
print(f"| {cli_s:.2f} s | {plugin_s:.2f} s | {startup_s:.2f} s | {overhead_s:.2f} s |")

"""Time the networks on the CPU and on any CUDA GPU, as whole processes, on a simulated scene.

With a GPU, also compare its map with the CPU's, and two models that it trains from one seed.
"""

import sys
import zipfile

import numpy as np
import rasterio
from harness import (
    BENCHMARK_DIRECTORY,
    HSGEO_COMMAND,
    create_parser,
    measure_command,
    measure_interleaved,
    prepare_inputs,
)

STARTUP_SIZE = 128
RELATIVE_TOLERANCE = 1e-4
# Shorter searches, which leave the networks' sizes as they are.
RECIPES = {
    "desertification": ["wavelet_packet.tune.generations=1", "select_bands.search.generations=20"],
    "soil-iron": [],
    "soil-carbon": ["cnn.tune.generations=1"],
}

parser = create_parser(__doc__)
parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=list(RECIPES))
parser.add_argument("--gpu", action="store_true")
arguments = parser.parse_args()

directory = prepare_inputs(arguments.size)
scene = directory / "band.tif"
small_scene = prepare_inputs(STARTUP_SIZE) / "band.tif"
devices = ["cpu", "cuda"] if arguments.gpu else ["cpu"]


def train_model(recipe, path):
    samples, target = ("soil", "salt") if recipe.startswith("soil") else ("samples", "cover")
    measure_command(
        *(*HSGEO_COMMAND, "train", directory / f"{samples}.gpkg", "--target", target),
        *("--scene", scene, "--recipe", recipe, "--folds", 0, "--device", devices[-1]),
        *(f"--set={setting}" for setting in RECIPES[recipe]),
        *("-o", path, "--overwrite", "--no-report"),
    )
    return path


def read_arrays(model):
    with zipfile.ZipFile(model) as archive:
        return [archive.read(name) for name in archive.namelist() if name.endswith(".npy")]


def build_map_command(recipe, source, device):
    # Without the bare-soil and novelty masks, the network predicts every pixel.
    command = ["predict", "--no-bare-soil"] if recipe.startswith("soil") else ["classify"]
    output = source.with_name(f"{device}.tif")
    options = "--model", directory / f"{recipe}.hsmodel", "--device", device, "--overwrite"
    return [*HSGEO_COMMAND, *command, source, *options, "--extrapolate", "-o", output]


def compute_agreement():
    """Return the fraction of pixels that are equal, to a tolerance relative to the map's SD."""
    with rasterio.open(directory / "cpu.tif") as cpu, rasterio.open(directory / "cuda.tif") as gpu:
        expected, actual = cpu.read(1), gpu.read(1)
    tolerance = RELATIVE_TOLERANCE * np.nanstd(expected)
    return np.isclose(actual, expected, rtol=0, atol=tolerance, equal_nan=True).mean()


read_command = [sys.executable, BENCHMARK_DIRECTORY / "read_baseline.py", scene]
for recipe in arguments.recipes:
    model = directory / f"{recipe}.hsmodel"
    if arguments.gpu or not model.exists():
        train_model(recipe, model)
    for device in devices:
        commands = [build_map_command(recipe, source, device) for source in (small_scene, scene)]
        measure_command(*commands[0])  # fills numba's cache
        startup, full, read = measure_interleaved([*commands, read_command], arguments.repeats)
        ratio = (full.seconds - startup.seconds) / read.seconds
        print(
            f"{recipe} on {device}: {full.seconds:.2f} s, of which start-up {startup.seconds:.2f};"
            f" the rest is {ratio:.2f} times a plain read ({read.seconds:.2f} s)",
            flush=True,
        )
    if arguments.gpu:
        repeated_model = train_model(recipe, directory / f"{recipe}-repeated.hsmodel")
        print(f"  pixels equal to the CPU's: {compute_agreement():.4%}")
        print(f"  one seed gives one model: {read_arrays(model) == read_arrays(repeated_model)}")

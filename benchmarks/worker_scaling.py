"""Time `classify` by worker count, as whole processes, on a simulated GF-5B scene.

Start-up is the time of the same command on a scene of 128 x 128 pixels.
"""

from harness import (
    BENCHMARK_DIRECTORY,
    HSGEO_COMMAND,
    create_parser,
    measure_command,
    measure_interleaved,
    prepare_inputs,
)

STARTUP_SIZE = 128

parser = create_parser(__doc__)
parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4, 8])
parser.add_argument("--scene", default="band.tif", choices=["band.tif", "pixel.tif", "bil.dat"])
arguments = parser.parse_args()

directory = prepare_inputs(arguments.size)
model = directory / "reference.hsmodel"
measure_command(
    *(*HSGEO_COMMAND, "train", directory / "samples.gpkg", "--target", "cover", "--folds", 0),
    *("--scene", directory / "band.tif", "--recipe", BENCHMARK_DIRECTORY / "reference_recipe.toml"),
    *("-o", model, "--overwrite", "--no-report"),
)


def build_command(scene_directory, worker_count):
    output = scene_directory / "map.tif"
    options = "--model", model, "--workers", worker_count, "-o", output, "--overwrite"
    return [*HSGEO_COMMAND, "classify", scene_directory / arguments.scene, *options]


commands = [build_command(prepare_inputs(STARTUP_SIZE), 1)]
commands += [build_command(directory, count) for count in arguments.workers]
measure_command(*commands[-1])  # fills the page cache, and numba's
startup, *results = measure_interleaved(commands, arguments.repeats)
print(f"Start-up: {startup.seconds:.2f} s\n")
print("| Workers | Seconds | Speed-up, start-up aside | Peak MB |\n|---|---|---|---|")
for count, result in zip(arguments.workers, results, strict=True):
    speedup = (results[0].seconds - startup.seconds) / (result.seconds - startup.seconds)
    print(f"| {count} | {result.seconds:.2f} | {speedup:.2f} | {result.peak_memory_mb:.0f} |")

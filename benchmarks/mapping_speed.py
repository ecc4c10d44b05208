"""Time hsgeo against its peers, as whole processes, on a simulated GF-5B scene.

Orfeo ToolBox is timed too if it is installed (Debian's otb-bin).
"""

import shutil
import sys

from harness import (
    BENCHMARK_DIRECTORY,
    HSGEO_COMMAND,
    LAYOUTS,
    LIBRARY_BASELINE_COMMAND,
    create_parser,
    measure_command,
    measure_interleaved,
    prepare_inputs,
)

COMPRESSED_LAYOUTS = {
    "tiled, deflate, pixel-interleaved": "deflate.tif",
    "tiled, Zstandard, band-interleaved": "zstd.tif",
}
# The samples, target and recipe of each model.
MODELS = {
    "reference": ("samples.gpkg", "cover", BENCHMARK_DIRECTORY / "reference_recipe.toml"),
    "auto": ("samples.gpkg", "cover", "auto"),
    "auto-contents": ("soil.gpkg", "salt", "auto"),
    "desertification": ("samples.gpkg", "cover", "desertification"),
    "soil-iron": ("soil.gpkg", "salt", "soil-iron"),
    "soil-carbon": ("soil.gpkg", "salt", "soil-carbon"),
}
COMMON_OPTIONS = "--overwrite", "--workers", 2


def build_mapping_command(name, scene):
    """Return the command that maps `scene` with the model `name`, which is trained if missing."""
    samples, target, recipe = MODELS[name]
    model = directory / f"{name}.hsmodel"
    if not model.exists():
        inputs = directory / samples, "--scene", directory / "band.tif", "--target", target
        training = "--recipe", recipe, "--folds", 0, "--no-report", "-o", model
        measure_command(*HSGEO_COMMAND, "train", *inputs, *training, *COMMON_OPTIONS)
    command = ["classify"] if target == "cover" else ["predict", "--force"]
    return build_command(*command, scene, "--model", model)


def build_command(*arguments):
    return [*HSGEO_COMMAND, *arguments, "-o", directory / "map.tif", *COMMON_OPTIONS]


def build_read_command(scene):
    return [sys.executable, BENCHMARK_DIRECTORY / "read_baseline.py", scene]


def build_script_command(scene):
    forest = directory / "forest.pickle"
    if not forest.exists():
        samples = directory / "samples.gpkg"
        measure_command(*LIBRARY_BASELINE_COMMAND, "train", directory / "band.tif", samples, forest)
    return [*LIBRARY_BASELINE_COMMAND, "map", scene, forest, directory / "peer.tif"]


def build_otb_command(scene):
    threads = "env", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS=2", "OMP_NUM_THREADS=2"
    model = directory / "otb.rf"
    if not model.exists():
        trees = "-classifier", "rf", "-classifier.rf.nbtrees", 28, "-classifier.rf.max", 10
        inputs = "-io.il", scene, "-io.vd", directory / "samples.gpkg", "-sample.vfn", "code"
        stopping = "-classifier.rf.acc", 0, "-classifier.rf.min", 2, "-sample.vtr", 0
        application = "otbcli_TrainImagesClassifier"
        measure_command(*threads, application, *inputs, *trees, *stopping, "-io.out", model)
    options = "-in", scene, "-model", model, "-out", directory / "peer.tif"
    return [*threads, "otbcli_ImageClassifier", *options]


def print_comparison(layout, scene, commands):
    """Time `commands` and a plain read of `scene`, and print their ratios to that read."""
    commands = {"plain read": build_read_command(scene)} | commands
    measure_command(*commands["plain read"])  # fills the page cache
    results = measure_interleaved(commands.values(), arguments.repeats)
    for name, result in zip(commands, results, strict=True):
        cells = f"{result.seconds:.2f} | {result.seconds / results[0].seconds:.2f}"
        print(f"| {layout} | {name} | {cells} | {result.peak_memory_mb:.0f} |", flush=True)


def compare_peers():
    for layout, file in LAYOUTS.items():
        scene = directory / file
        commands = {
            "reference": build_mapping_command("reference", scene),
            "library script": build_script_command(scene),
        }
        if shutil.which("otbcli_ImageClassifier") and file == "pixel.tif":  # its fastest layout
            commands["Orfeo ToolBox"] = build_otb_command(scene)
        print_comparison(layout, scene, commands)


def compare_compressed_layouts():
    for layout, file in COMPRESSED_LAYOUTS.items():
        scene = prepare_inputs(arguments.size, file) / file
        print_comparison(layout, scene, {"reference": build_mapping_command("reference", scene)})


def compare_defaults():
    scene = directory / "pixel.tif"
    commands = {name: build_mapping_command(name, scene) for name in ("auto", "auto-contents")}
    print_comparison("pixel-interleaved GeoTIFF", scene, commands)


def compare_networks():
    scene = directory / "pixel.tif"
    names = "desertification", "soil-iron", "soil-carbon"
    commands = {name: build_mapping_command(name, scene) for name in names}
    commands["library script"] = build_script_command(scene)
    print_comparison("pixel-interleaved GeoTIFF", scene, commands)


SUITES = {
    "peers": compare_peers,
    "compressed": compare_compressed_layouts,
    "defaults": compare_defaults,
    "networks": compare_networks,
}

parser = create_parser(__doc__)
parser.add_argument("--only", nargs="+", choices=SUITES, default=list(SUITES))
arguments = parser.parse_args()
directory = prepare_inputs(arguments.size)

print("| Layout | Work | Seconds | Times the read | Peak MB |\n|---|---|---|---|---|")
for suite in arguments.only:
    SUITES[suite]()

"""Time every command and built-in recipe on simulated scenes, through each interface.

Each figure is a whole process that writes a new output. The command line's time is also given as a
multiple of a plain two-thread rasterio read of the scene. QGIS's times include its own start-up.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from harness import (
    BENCHMARK_DIRECTORY,
    DATA_DIRECTORY,
    HSGEO_COMMAND,
    LAYOUTS,
    measure_command,
    prepare_inputs,
)

sys.path.append(str(BENCHMARK_DIRECTORY.parent / "tests" / "qgis"))
from qgis_profile import QGIS_PROCESS, Profile, build_plugin

REFERENCE_RECIPE = BENCHMARK_DIRECTORY / "reference_recipe.toml"
READ_BASELINE_COMMAND = sys.executable, BENCHMARK_DIRECTORY / "read_baseline.py"
SCENE_VARIANTS = "zstd.tif", "float32.tif", "zy1.tif"
EXPORT_SUFFIXES = "gpkg", "shp", "xlsx", "pdf", "png", "svg"
CLASS_RECIPES = "auto", "forest", "desertification-rf", "desertification", "resnet-transformer"
CONTENT_RECIPES = (
    "auto",
    "plsr",
    "soil-iron",
    "soil-iron-lssvr",
    "soil-carbon",
    "soil-metals",
    "plant-metals",
)
# These take from several minutes to hours on a full scene, so they map small scenes only.
SLOW_RECIPES = "soil-iron", "soil-carbon", "plant-metals"
MAX_SLOW_RECIPE_SIZE = 500
# The plugin's names for each algorithm's positional arguments.
QGIS_POSITIONAL_PARAMETERS = {
    "areas": ["MAP"],
    "change": ["BEFORE", "AFTER"],
    "classify": ["SCENE", *["MORE_SCENES"] * 9],
    "compare": ["SAMPLES"],
    "cover": ["SCENE"],
    "denoise": ["SCENE"],
    "export": ["MAP"],
    "exportmodel": ["MODEL"],
    "extract": ["SAMPLES"],
    "ingest": ["FOLDER"],
    "predict": ["SCENE"],
    "train": ["SAMPLES"],
}


@dataclass
class Case:
    """One command. An input or option may be a function, which prepares and returns its value."""

    name: str
    subcommand: str
    inputs: list
    output_name: str | None = "map.tif"
    options: dict = field(default_factory=dict)
    has_empty_cache: bool = False


def create_case(name, subcommand, *inputs, output_name="map.tif", **options):
    return Case(name, subcommand, list(inputs), output_name, options)


def resolve_value(value):
    value = value() if callable(value) else value
    return os.fspath(value) if isinstance(value, Path) else value


def format_flags(options):
    flag_names = {"settings": "set", "recipes": "recipe"}
    return [
        f"--{flag_names.get(key, key).replace('_', '-')}={item}"
        for key, value in options.items()
        for item in (value if isinstance(value, list) else [value])
    ]


def build_cli_command(subcommand, inputs, options):
    return [*HSGEO_COMMAND, subcommand, *inputs, *format_flags(options)]


def build_python_command(subcommand, inputs, options):
    positional = [inputs] if subcommand == "classify" else inputs
    code = f"import hsgeo; hsgeo.{subcommand}(*{positional!r}, **{options!r})"
    return [sys.executable, "-c", code]


def build_qgis_command(subcommand, inputs, options):
    is_batch = subcommand == "classify" and options["output"].endswith("/")
    if not QGIS_PROCESS or subcommand not in QGIS_POSITIONAL_PARAMETERS or is_batch:
        return None
    if subcommand == "export" and inputs[0].endswith(".hsmodel"):
        subcommand = "exportmodel"
    parameters = {key: options[key] for key in ("output", "model", "scene") if key in options}
    extra_options = {key: value for key, value in options.items() if key not in parameters}
    values = [
        *zip(QGIS_POSITIONAL_PARAMETERS[subcommand], inputs, strict=False),
        *parameters.items(),
        ("extra", " ".join(format_flags(extra_options))),
    ]
    assignments = [f"{key.upper()}={value}" for key, value in values if value]
    return [*prepare_qgis_process(), "run", f"hsgeo:{subcommand}", "--", *assignments]


@cache
def prepare_qgis_process():
    """Install the plugin in a new profile, and return the command that starts QGIS with it."""
    profile = Profile(work_directory).install_plugin(build_plugin(work_directory))
    profile.run_algorithm("hsgeo:setup", EXISTING=sys.executable)
    # Otherwise QGIS would save a scene's statistics, and only the first run would pay for them.
    variables = profile.variables | {"GDAL_PAM_ENABLED": "NO"}
    return ["env", *(f"{key}={value}" for key, value in variables.items()), QGIS_PROCESS]


def measure_case(case, interface, directory):
    """Run `case` with its output in `directory`. Return None if `interface` does not offer it."""
    inputs = list(map(resolve_value, case.inputs))
    options = {key: resolve_value(value) for key, value in case.options.items()}
    if case.output_name:
        options["output"] = f"{directory}/{case.output_name}"
    command = COMMAND_BUILDERS[interface](case.subcommand, inputs, options)
    prefix = ["env", f"NUMBA_CACHE_DIR={directory}"] if case.has_empty_cache else []
    return command and measure_command(*prefix, *command)


def defer_output(case):
    """Return a function that runs `case` on its first call, and returns the output's path."""

    @cache
    def prepare_output():
        directory = Path(tempfile.mkdtemp(dir=work_directory))
        measure_case(case, "cli", directory)
        return directory / case.output_name

    return prepare_output


def print_timings(case, read_s):
    results = []
    for interface in arguments.through:
        directory = tempfile.mkdtemp(dir=work_directory)
        results.append(measure_case(case, interface, directory))
        shutil.rmtree(directory)
    times = " | ".join(f"{result.seconds:.2f}" if result else "" for result in results)
    if first := next(filter(None, results), None):
        ratio = first.seconds / read_s
        print(f"| {case.name} | {times} | {ratio:.2f} | {first.peak_memory_mb:.0f} |", flush=True)


class Suites:
    """The cases for scenes of one `size`. An input is generated only if a selected case uses it."""

    def __init__(self, size):
        self.size = size
        self.samples = self.prepare_file("samples.gpkg")
        self.scene = self.prepare_file(arguments.scene)
        self.zones = partial(self.prepare_file, "zones.gpkg")
        self.model = defer_output(self.create_training("", recipe=REFERENCE_RECIPE, folds=0))
        self.class_map = defer_output(create_case("", "classify", self.scene, model=self.model))

    def prepare_file(self, name):
        return prepare_inputs(self.size, name) / name

    def prepare_delivery(self):
        script = BENCHMARK_DIRECTORY / "ingest_speed.py"
        subprocess.run([sys.executable, script, "--simulate", f"--size={self.size}"], check=True)
        return DATA_DIRECTORY / f"delivery-{self.size}-band" / "delivery"

    def create_training(self, name, samples=None, **options):
        options = {"target": "cover", "scene": self.scene} | options
        return Case(name, "train", [samples or self.samples], "model.hsmodel", options)

    def list_commands(self):
        scene, samples, model = self.scene, self.samples, self.model
        yield create_case("recipes", "recipes", output_name=None)
        yield create_case("info", "info", scene, output_name=None)
        yield create_case("extract", "extract", samples, scene=scene, output_name="spectra.csv")
        yield self.create_training("train", recipe=REFERENCE_RECIPE)
        options = {"target": "cover", "scene": scene, "recipes": ["forest", str(REFERENCE_RECIPE)]}
        yield Case("compare", "compare", [samples], "scores.csv", options)
        yield create_case("classify", "classify", scene, model=model)
        yield create_case("classify, --min-area", "classify", scene, model=model, min_area=1)
        yield create_case("classify, no samples", "classify", scene)
        yield create_case("classify, albedo-msavi", "classify", scene, method="albedo-msavi")
        yield create_case("cover", "cover", scene)
        yield create_case("denoise", "denoise", scene)
        yield create_case("ingest", "ingest", self.prepare_delivery)

    def list_maps(self):
        class_map, zones = self.class_map, self.zones
        merged_map = defer_output(
            create_case("", "classify", self.scene, model=self.model, min_area=1)
        )
        cover_map = defer_output(create_case("", "cover", self.scene))
        yield create_case("areas", "areas", class_map, output_name="areas.csv")
        yield create_case("areas, zones", "areas", class_map, zones=zones, output_name="areas.csv")
        yield create_case("change", "change", class_map, merged_map)
        yield create_case("change, zones", "change", class_map, merged_map, zones=zones)
        yield create_case("change of cover", "change", cover_map, cover_map)
        for suffix in EXPORT_SUFFIXES:
            yield create_case(f"export {suffix}", "export", class_map, output_name=f"map.{suffix}")
        for suffix in ("gpkg", "xlsx", "pdf"):
            name = f"export {suffix}, zones"
            yield create_case(name, "export", class_map, zones=zones, output_name=f"map.{suffix}")
        validated_model = defer_output(self.create_training("", recipe=REFERENCE_RECIPE))
        yield create_case("export model", "export", validated_model, output_name="figures/")

    def list_inputs(self):
        for name in SCENE_VARIANTS:
            scene = partial(self.prepare_file, name)
            yield create_case(f"classify {name}", "classify", scene, model=self.model)
        for name, options in {
            "20 classes": {"target": "twenty"},
            "500 trees": {"settings": ["forest.trees=500"]},
        }.items():
            case = self.create_training(
                f"train, {name}", recipe=REFERENCE_RECIPE, folds=0, **options
            )
            yield case
            yield create_case(f"classify, {name}", "classify", self.scene, model=defer_output(case))
        options = {"model": self.model}
        yield Case(
            "classify, first run", "classify", [self.scene], options=options, has_empty_cache=True
        )

    def list_district(self):
        strip = [partial(self.prepare_strip_scene, index) for index in range(10)]
        model = self.model
        yield create_case("one scene", "classify", strip[0], model=model)
        yield create_case("one scene, zones", "classify", strip[0], model=model, zones=self.zones)
        yield create_case("ten scenes, batch", "classify", *strip, model=model, output_name="maps/")
        yield create_case("ten scenes, mosaic", "classify", *strip, model=model)

    def prepare_strip_scene(self, index):
        return self.prepare_file("ten") / f"{index}.dat"

    def list_recipes(self):
        for name in CLASS_RECIPES:
            case = self.create_training(f"train {name}, classes", recipe=name, folds=0)
            yield case
            yield create_case(f"classify, {name}", "classify", self.scene, model=defer_output(case))
        soil_samples = self.samples.with_name("soil.gpkg")
        for name in CONTENT_RECIPES:
            case = self.create_training(
                f"train {name}, contents", soil_samples, target="salt", recipe=name, folds=0
            )
            yield case
            if self.size <= MAX_SLOW_RECIPE_SIZE or name not in SLOW_RECIPES:
                model = defer_output(case)
                yield create_case(f"predict, {name}", "predict", self.scene, model=model)


def run_suites(size):
    suites = Suites(size)
    suites.class_map()  # fills the page cache, and numba's
    read_s = measure_command(*READ_BASELINE_COMMAND, suites.scene).seconds
    help_s = measure_command(*HSGEO_COMMAND, "--help").seconds
    print(f"\n{arguments.scene}, {size} pixels square: read {read_s:.2f} s, --help {help_s:.2f} s")
    if QGIS_PROCESS and "qgis" in arguments.through:
        command = *prepare_qgis_process(), "run", "native:raisewarning", "--", "MESSAGE=started"
        print(f"QGIS starts in {measure_command(*command).seconds:.2f} s")
    print(f"| Work | {' | '.join(arguments.through)} | Plain reads | Peak MB |")
    for suite in arguments.only:
        for case in getattr(suites, f"list_{suite}")():
            if re.fullmatch(arguments.select, case.name):
                print_timings(case, read_s)


COMMAND_BUILDERS = {
    "cli": build_cli_command,
    "python": build_python_command,
    "qgis": build_qgis_command,
}
SUITE_NAMES = ["commands", "maps", "inputs", "district", "recipes"]
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--size", type=int, nargs="+", default=[200, 2000], help="pixels along a side")
parser.add_argument("--scene", choices=[*LAYOUTS.values(), *SCENE_VARIANTS], default="band.tif")
parser.add_argument("--through", nargs="+", choices=COMMAND_BUILDERS, default=[*COMMAND_BUILDERS])
parser.add_argument("--only", nargs="+", choices=SUITE_NAMES, default=SUITE_NAMES)
parser.add_argument("--select", default=".*", help="a regular expression for whole case names")
arguments = parser.parse_args()
DATA_DIRECTORY.mkdir(parents=True, exist_ok=True)
with tempfile.TemporaryDirectory(dir=DATA_DIRECTORY) as directory_name:
    work_directory = Path(directory_name)
    for scene_size in arguments.size:
        run_suites(scene_size)

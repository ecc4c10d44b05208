"""Time what normalization and the cloud mask add to mapping a hazy copy of the training scene."""

import rasterio
import rasterio.shutil
from harness import (
    BENCHMARK_DIRECTORY,
    HSGEO_COMMAND,
    LAYOUTS,
    create_parser,
    measure_command,
    measure_interleaved,
    prepare_inputs,
)

arguments = create_parser(__doc__).parse_args()

directory = prepare_inputs(arguments.size)
scene = directory / next(iter(LAYOUTS.values()))
hazy_scene, model = directory / "hazy.tif", directory / "second_scene.hsmodel"
rasterio.shutil.copyfiles(scene, hazy_scene)
with rasterio.open(hazy_scene, "r+") as dataset:
    wavelengths_nm = [float(dataset.tags(band)["wavelength"]) for band in dataset.indexes]
    dataset.scales = [0.95 * scale for scale in dataset.scales]
    dataset.offsets = [0.03 * (wavelength_nm / 550) ** -1.3 for wavelength_nm in wavelengths_nm]

print("| Recipe | Scene | Without, s | Default, s | Ratio |\n|---|---|---|---|---|")
for name, recipe in (
    ("auto", "auto"),
    ("reference", BENCHMARK_DIRECTORY / "reference_recipe.toml"),
):
    common_options = ["--overwrite", "--no-report", "--workers", 2]
    training = "--target", "cover", "--scene", scene, "--recipe", recipe, "--folds", 0, "-o", model
    measure_command(*HSGEO_COMMAND, "train", directory / "samples.gpkg", *training, *common_options)
    mapping = [*HSGEO_COMMAND, "classify", "--model", model, "-o", directory / "map.tif"]
    mapping += common_options
    commands = [
        [*mapping, scene, "--normalize", "none", "--no-cloud-mask"],
        [*mapping, scene],
        [*mapping, hazy_scene],
    ]
    baseline_s, *default_s = (
        result.seconds for result in measure_interleaved(commands, arguments.repeats)
    )
    for label, seconds in zip(("training", "hazy"), default_s, strict=True):
        print(
            f"| {name} | {label} | {baseline_s:.1f} | {seconds:.1f} | {seconds / baseline_s:.2f} |"
        )
rasterio.shutil.delete(hazy_scene)

"""Train recipes on Indian Pines' train.tif, and score them on the disjoint test.tif."""

import argparse
import time

from harness import REAL_DATA

from hsgeo.io.raster.cube import open_file
from hsgeo.options import Options
from hsgeo.recipe import load_recipes
from hsgeo.samples.targets import load_samples
from hsgeo.stats.metrics import ConfusionMatrix
from hsgeo.training.pipeline import fit_steps
from hsgeo.training.splits import build_split_plan

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("recipes", nargs="+", help="names or files; table6 is the paper's 24 rows")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--workers", type=int)
arguments = parser.parse_args()

directory = REAL_DATA / "indian_pines"
options = Options(workers=arguments.workers)
cube = open_file(directory / "scene.tif", options)
train, test = (
    build_split_plan(load_samples(directory / name, [cube], (), options), None, options).data
    for name in ("train.tif", "test.tif")
)
step_cache = {}
print("| Recipe | Bands | Overall accuracy | Kappa | Seconds |\n|---|---|---|---|---|")
for recipe in load_recipes(arguments.recipes):
    start = time.perf_counter()
    pipeline = fit_steps(recipe, train, (arguments.seed, 0), step_cache)
    predicted = pipeline.predict(test).argmax(axis=1)
    scores = ConfusionMatrix.from_labels(test.y, predicted, len(test.names))
    band_count = len(pipeline.final_steps[0].input_data.bands)
    print(
        f"| {recipe.name} | {band_count} | {scores.overall_accuracy:.3f} "
        f"| {scores.kappa:.3f} | {time.perf_counter() - start:.0f} |",
        flush=True,
    )

"""Plant 20 wrong labels among 400 simulated samples, and count those that training flags."""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np

import hsgeo
from hsgeo.simulation import Landscape

SAMPLE_COUNT = 400
ERROR_COUNT = 20

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
parser.add_argument("--size", type=int, default=128, help="The scene's side, in pixels.")
parser.add_argument("--workers", type=int)
arguments = parser.parse_args()
logging.getLogger("hsgeo").setLevel(logging.ERROR)

print("| Seed | Wrong labels flagged | All flagged |")
for seed in arguments.seeds:
    rng = np.random.default_rng(seed)
    landscape = Landscape(arguments.size, seed)
    samples = landscape.sample_points(SAMPLE_COUNT).assign(id=range(SAMPLE_COUNT))
    class_names = samples["cover"].unique()
    wrong_ids = rng.choice(SAMPLE_COUNT, ERROR_COUNT, replace=False)
    samples.loc[wrong_ids, "cover"] = [
        rng.choice(class_names[class_names != label]) for label in samples["cover"][wrong_ids]
    ]
    with tempfile.TemporaryDirectory() as directory:
        scene = Path(directory, "scene.tif")
        landscape.write_scene(scene, arguments.workers)
        model = hsgeo.train(
            samples, target="cover", scene=scene, report=False, workers=arguments.workers
        )
    flagged_ids = model.review.table.query("suspect")["id"]
    print(f"| {seed} | {flagged_ids.isin(wrong_ids).sum()} | {len(flagged_ids)} |", flush=True)

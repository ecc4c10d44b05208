"""Score content recipes on real spectral libraries, against PLSR on the same folds."""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import REAL_DATA

import hsgeo
from hsgeo.recipe import read_builtin_recipe

TARGETS_BY_DATASET = {
    "australia": ["carbon", "ph", "clay"],
    "corn": ["moisture", "oil", "protein", "starch"],
    "geeves": ["TotalCarbon", "clay"],
    "leaf_ely": ["N_g_m2", "LMA_g_m2"],
    "nirsoil": ["Ciso", "Nt", "CEC"],
    "peru": ["C", "Fe", "Mn", "Cu", "Zn"],
    "icraf_isric": ["OC", "EC", "pH", "CaCO3", "clay"],
}
PUBLISHED_RECIPES = ["soil-iron", "soil-iron-lssvr", "soil-carbon", "soil-metals", "plant-metals"]
temporary_directory = tempfile.TemporaryDirectory()


def load_dataset(name):
    """Return the dataset's table and its training options."""
    table = pd.read_csv(REAL_DATA / "spectra" / f"{name}.csv", low_memory=False)
    options = {"task": "regression", "workers": arguments.workers}
    if name in ("corn", "nirsoil"):
        options["values"] = "absorbance"
    if name == "icraf_isric":
        options["group"] = "profile"
    return table, options


def write_recipe(name, *steps):
    path = Path(temporary_directory.name, name)
    path.write_text("".join(f"[[steps]]\n{step}\n" for step in steps))
    return path


def write_baseline_recipe(options):
    """Write a PLSR recipe that uses the table's own quantity: reflectance or absorbance."""
    preprocessing = ['step = "absorbance"'] if "values" in options else []
    return write_recipe("PLSR", *preprocessing, 'step = "plsr"')


def print_row(*cells):
    print(
        "|",
        " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def compare_auto_with_plsr():
    """Compare the default recipe with PLSR, in 5 folds."""
    print_row("Set", "Target", "PLSR's RMSE", "auto's", "Ratio")
    ratios = []
    for name, targets in TARGETS_BY_DATASET.items():
        table, options = load_dataset(name)
        for target in targets:
            results = hsgeo.compare(
                table, target=target, recipes=[write_baseline_recipe(options), "auto"], **options
            )
            baseline_rmse, auto_rmse = (result.validation[target].rmse for result in results)
            ratios.append(auto_rmse / baseline_rmse)
            print_row(name, target, baseline_rmse, auto_rmse, ratios[-1])
    print(f"Geometric mean of the ratios: {np.exp(np.mean(np.log(ratios))):.3f}")


def measure_interval_coverage():
    """Train on three quarters of each dataset, and measure interval coverage on the rest."""
    pooled_coverage = []
    flag_masks = []
    for name, targets in TARGETS_BY_DATASET.items():
        table, options = load_dataset(name)
        group_ids = table[options.get("group", "id")].factorize()[0]
        test_mask = np.random.default_rng(0).permutation(group_ids.max() + 1)[group_ids] % 4 == 0
        model = hsgeo.train(table[~test_mask], target=targets, **options)
        result = hsgeo.predict(table[test_mask], model=model)
        coverage_masks = [
            result[target].between(result[f"{target}_lower"], result[f"{target}_upper"])[
                result[target].notna()
            ]
            for target in targets
        ]
        pooled_coverage += coverage_masks
        flag_masks.append(result["flag"] != "")
        print_row(
            name,
            f"{np.concatenate(coverage_masks).mean():.1%} covered",
            f"{flag_masks[-1].mean():.1%} flagged",
        )
    coverage = np.concatenate(pooled_coverage).mean()
    flagged_fraction = np.concatenate(flag_masks).mean()
    print(f"Pooled: {coverage:.1%} covered, {flagged_fraction:.1%} flagged")


def score_nirsoil_split():
    """Score Ciso on NIRsoil's official split."""
    table, options = load_dataset("nirsoil")
    table = table[table["Ciso"].notna()]
    model = hsgeo.train(table[table["train"] == 1], target="Ciso", folds=0, **options)
    result = hsgeo.predict(table[table["train"] == 0], model=model)
    print(f"RMSE {np.sqrt(np.mean((result['Ciso_predicted'] - result['Ciso']) ** 2)):.3f}")


def compare_published_recipes():
    """Compare the RMSE of the papers' recipes on each dataset's first target, in 3 folds."""
    print_row("Set", "Target", "PLSR", "auto", *PUBLISHED_RECIPES)
    for name, (target, *_) in TARGETS_BY_DATASET.items():
        table, options = load_dataset(name)
        recipes = [write_baseline_recipe(options), "auto", *PUBLISHED_RECIPES]
        results = hsgeo.compare(table, target=target, recipes=recipes, folds=3, **options)
        print_row(name, target, *(result.validation[target].rmse for result in results))


def compare_carbon_models():
    """Reproduce the carbon paper's Table 2, with its SPXY split."""
    head, network = read_builtin_recipe("soil-carbon").split('[[steps]]\nstep = "cars"\n')
    swarm = 'step = "select_bands"\n'
    swarm += 'search = {{ optimiser = "{}", individuals = 20, generations = 100 }}'
    selectors = {
        "all": [],
        "CARS": ['step = "cars"'],
        "PSO": [swarm.format("pso")],
        "ACO": [swarm.format("aco")],
    }
    forest = 'step = "forest"\ntrees = 500\nband_share = 0.1'
    models = {"PLSR": 'step = "plsr"', "RF": forest, "CNN": network.replace("[[steps]]", "")}
    preprocessing_steps = head.split("[[steps]]")[1:]
    recipes = [
        write_recipe(
            f"{selector}, {model}", *preprocessing_steps, *selectors[selector], models[model]
        )
        for selector in selectors
        for model in models
    ]
    table, options = load_dataset("geeves")
    print_row("Bands, model", "Bands", "R2", "RMSE", "RPD", "RPIQ")
    for result in hsgeo.compare(
        table, target="TotalCarbon", recipes=recipes, split="spxy", **options
    ):
        scores = result.validation["TotalCarbon"]
        print_row(
            result.recipe, round(result.bands), scores.r2, scores.rmse, scores.rpd, scores.rpiq
        )


def compare_slime_mould_starts():
    """Compare SMA with SO-SMA over 20 seeds, each with a Kennard-Stone third held out."""
    table, options = load_dataset("peru")
    print_row("Target", "Start", "Cost at the start", "Cost at the end", "Held-out RMSE", "Its SD")
    for target in ("Fe", "Cu", "Zn"):
        for start in ("uniform", "spearman"):
            runs = []
            for seed in range(20):
                settings = {"select_bands.start": start, "svr.c": 30.0, "svr.gamma": 0.1}
                model = hsgeo.train(
                    table,
                    target=target,
                    recipe="soil-metals",
                    settings=settings,
                    split="kennard-stone",
                    seed=seed,
                    **options,
                )
                costs = (
                    next(figure for figure in model.record.figures if "selection" in figure.title)
                    .series[0]
                    .y
                )
                runs.append((costs[0], costs[-1], model.validation[target].rmse))
            print_row(
                target,
                start,
                *np.mean(runs, axis=0).tolist(),
                float(np.std(runs, axis=0, ddof=1)[2]),
            )


STUDIES = {
    "auto": compare_auto_with_plsr,
    "intervals": measure_interval_coverage,
    "nirsoil": score_nirsoil_split,
    "papers": compare_published_recipes,
    "carbon": compare_carbon_models,
    "slime": compare_slime_mould_starts,
}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("studies", nargs="+", choices=STUDIES)
parser.add_argument("--workers", type=int)
arguments = parser.parse_args()
logging.getLogger("hsgeo").setLevel(logging.ERROR)
for study in arguments.studies:
    print(f"\n{STUDIES[study].__doc__}")
    STUDIES[study]()

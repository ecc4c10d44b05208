"""Time CARS and EEMD against the usual libraries, and each content recipe on a real library.

Needs EMD-signal: pip install EMD-signal
"""

import argparse
import statistics
import tempfile
import time

import numpy as np
import pandas as pd
from harness import HSGEO_COMMAND, REAL_DATA, measure_command
from PyEMD import EEMD
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold

from hsgeo.core.bands import Bands
from hsgeo.core.sensors import GF5B, select_clean_bands
from hsgeo.ops import Chain
from hsgeo.recipe.steps import TrainingData
from hsgeo.recipe.steps.preprocessing.wavelets import EemdDenoise
from hsgeo.recipe.steps.selection.pls_selection import Cars
from hsgeo.simulation import compute_class_spectra

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("recipes", nargs="*", help="also time training with these")
arguments = parser.parse_args()


def measure_median_time(function):
    def time_call():
        start = time.perf_counter()
        function()
        return time.perf_counter() - start

    return statistics.median([time_call() for _ in range(4)][1:])


def run_baseline_cars(x, y, rng, iteration_count=50, component_count=10):
    def fit_plsr(rows, bands):
        return PLSRegression(min(component_count, len(bands)), scale=False).fit(
            x[rows][:, bands], y[rows]
        )

    bands = np.arange(x.shape[1])
    errors = []
    for keep_count in np.geomspace(len(bands), 2, iteration_count).round().astype(int):
        weights = np.abs(fit_plsr(rng.permutation(len(y))[: int(0.8 * len(y))], bands).coef_[0])
        top_indices = np.argsort(-weights)[:keep_count]
        probabilities = weights[top_indices] / weights[top_indices].sum()
        bands = np.unique(rng.choice(bands[top_indices], x.shape[1], p=probabilities))
        residuals = [
            fit_plsr(train_rows, bands).predict(x[test_rows][:, bands]) - y[test_rows]
            for train_rows, test_rows in KFold(10).split(y)
        ]
        errors.append(np.sqrt(np.mean(np.concatenate(residuals) ** 2)))
    return errors


def print_speedup(name, hsgeo_s, baseline_s):
    speedup = baseline_s / hsgeo_s
    print(
        f"{name}: {1000 * hsgeo_s:.1f} ms against {1000 * baseline_s:.0f}, or {speedup:.0f} times"
    )


geeves = REAL_DATA / "spectra" / "geeves.csv"
rng = np.random.default_rng(0)
table = pd.read_csv(geeves)
wavelength_nm = np.arange(400, 2401)
x, y = table[wavelength_nm.astype(str)].to_numpy(), table["TotalCarbon"].to_numpy()
data = TrainingData(
    x.astype(np.float32),
    Bands.from_wavelengths(wavelength_nm),
    y,
    np.arange(len(y)),
    ("carbon",),
    task="regression",
)
print_speedup(
    "CARS",
    measure_median_time(lambda: Cars().fit(data, rng)),
    measure_median_time(lambda: run_baseline_cars(x, y, rng)),
)

# Both on one core, as one contiguous spectrum, and into as many modes as the library finds.
wavelength_nm = GF5B.axis[select_clean_bands(GF5B)]
spectra = compute_class_spectra(wavelength_nm) + rng.normal(0, 0.006, (7, len(wavelength_nm)))
baseline_eemd = EEMD(trials=100, parallel=False)
step = EemdDenoise(trials=100, modes=len(baseline_eemd.eemd(spectra[1])))
chain = Chain(
    step.fit(TrainingData.from_unlabeled(spectra, Bands.from_count(len(wavelength_nm))), rng).ops
)
print_speedup(
    "EEMD",
    measure_median_time(lambda: chain.transform_table(spectra)) / 7,
    measure_median_time(lambda: baseline_eemd.eemd(spectra[1])),
)

for recipe in arguments.recipes:
    with tempfile.TemporaryDirectory() as directory:
        options = "--target", "TotalCarbon", "--recipe", recipe, "-o", f"{directory}/m.hsmodel"
        measurement = measure_command(*HSGEO_COMMAND, "train", geeves, *options)
        print(f"{recipe}: {measurement.seconds:.0f} s", flush=True)

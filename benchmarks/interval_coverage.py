"""How often the 95% intervals of corrected areas contain the truth, in simulated sampling.

Each design is a random population: class areas, and a pattern of errors. Run with no arguments.
"""

import argparse

import numpy as np

from hsgeo.stats.area_estimation import MapSample
from hsgeo.stats.stratified import StratifiedSample

# The points per stratum, the map's accuracy, and whether another map defines the strata.
SCENARIOS = [
    (20, 0.97, False),
    (20, 0.97, True),
    (5, 0.97, False),
    (20, 0.8, False),
    (100, 0.9, False),
    (100, 0.9, True),
]


def draw_errors(rng, class_count, accuracy):
    """Return the probability of each true class, for each mapped class."""
    errors = rng.dirichlet(np.full(class_count, rng.choice([0.2, 1, 50])), class_count) + 1e-9
    np.fill_diagonal(errors, 0)
    errors *= (1 - accuracy) / errors.sum(axis=1, keepdims=True)
    return errors + accuracy * np.eye(class_count)


def measure_coverage(rng, point_count, accuracy, has_other_strata, repeat_count):
    """Return the coverage of each class's interval in one random population."""
    class_count = rng.integers(2, 11)
    stratum_km2 = 1000 * rng.dirichlet(np.full(class_count, rng.choice([0.5, 2, 50])))
    overlap = draw_errors(rng, class_count, 0.6) if has_other_strata else np.eye(class_count)
    joint = overlap[:, :, None] * draw_errors(rng, class_count, accuracy)
    mapped_km2, true_km2 = stratum_km2 @ overlap, stratum_km2 @ joint.sum(axis=1)
    strata = StratifiedSample(
        np.arange(class_count).repeat(point_count), stratum_km2, np.zeros(class_count)
    )
    hit_counts = np.zeros(class_count)
    for _ in range(repeat_count):
        cells = [rng.choice(class_count**2, point_count, p=row.ravel()) for row in joint]
        sample = MapSample(mapped_km2, *np.divmod(np.ravel(cells), class_count), strata)
        for index, class_mask in enumerate(np.eye(class_count, dtype=bool)):
            area = sample.estimate_area(class_mask)
            hit_counts[index] += area.lower <= true_km2[index] <= area.upper
    return hit_counts / repeat_count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=11)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    print("points  accuracy  other strata  mean coverage  lowest class")
    for scenario in SCENARIOS:
        coverage = np.concatenate(
            [measure_coverage(rng, *scenario, arguments.repeats) for _ in range(arguments.designs)]
        )
        point_count, accuracy, has_other_strata = scenario
        print(
            f"{point_count:6}  {accuracy:8}  {has_other_strata!s:>12}  {coverage.mean():13.3f}  "
            f"{coverage.min():12.3f}"
        )


if __name__ == "__main__":
    main()

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom

import hsgeo
from hsgeo.analysis.sample_design import write_suggestions
from hsgeo.io.raster.class_map import MapFile
from hsgeo.stats.area_estimation import MapSample, estimate_adjusted_areas
from hsgeo.stats.stratified import StratifiedSample, compute_binomial_limits
from tests.support.maps import PIXEL_KM2, make_points, sample_array, write_class_map


def test_binomial_limits_have_mid_p_tails():
    lower, upper = compute_binomial_limits(3, 20)
    assert binom.sf(3, 20, lower) + binom.pmf(3, 20, lower) / 2 == pytest.approx(0.025)
    assert binom.cdf(2, 20, upper) + binom.pmf(3, 20, upper) / 2 == pytest.approx(0.025)


def test_intervals_cover_truth_with_few_points_and_rare_errors():
    rng, sizes = np.random.default_rng(0), np.array([700.0, 250, 50])
    probabilities = np.full((3, 3), 0.015) + 0.955 * np.eye(3)
    hit_counts = np.zeros(3)
    for _ in range(300):
        sample = MapSample.from_counts(sizes, rng.multinomial(20, probabilities))
        _, lower, upper = np.transpose(list(map(sample.estimate_area, np.eye(3, dtype=bool))))
        hit_counts += (lower <= sizes @ probabilities) & (sizes @ probabilities <= upper)
    assert hit_counts.min() >= 0.93 * 300


def test_sample_without_errors_has_positive_margins():
    sample = MapSample.from_counts(np.array([90.0, 10]), 20 * np.eye(2, dtype=int))
    adjustment = estimate_adjusted_areas("ab", sample, {})
    area, limit = adjustment.classes[1], 1 - 0.05 ** (1 / 20)
    assert_allclose([area.lower_km2, area.upper_km2], [10 - 10 * limit, 10 + 90 * limit], 1e-5)
    assert area.users_margin == pytest.approx(limit, abs=1e-4)
    assert min(area.producers_margin, adjustment.overall_margin) > 0.1


def test_unsampled_class_keeps_its_area_and_widens_intervals():
    counts = np.array([[50, 0, 0], [0, 50, 0], [0, 0, 0]])
    sample = MapSample.from_counts(np.array([40.0, 40, 20]), counts)
    first, _, unsampled = estimate_adjusted_areas("abc", sample, {}).classes
    assert (unsampled.adjusted_km2, unsampled.lower_km2) == (20, 0)
    assert first.adjusted_km2 == 40
    assert first.upper_km2 > 60


def test_other_strata_reproduce_example_of_stehman():
    mapped = "AAAAAAABBBABBBBBBBBBBBCCCCCCBBDDDDDDDDDD"
    true = "AAAAACBABCABBBBBAABBCCCCCDDBBADDDDDDDCCB"
    map_index, true_index = (np.array(list(map("ABCD".index, text))) for text in (mapped, true))
    strata = StratifiedSample(np.arange(4).repeat(10), np.array([40.0, 30, 20, 10]), np.zeros(4))
    sample = MapSample(np.full(4, 25.0), map_index, true_index, strata)
    adjustment = estimate_adjusted_areas("ABCD", sample, {})
    assert [area.adjusted_km2 for area in adjustment.classes[::2]] == [35, 20]
    assert adjustment.overall_accuracy == 0.63
    assert adjustment.classes[1].users_accuracy == pytest.approx(0.574, abs=1e-3)
    assert adjustment.classes[1].producers_accuracy == pytest.approx(0.794, abs=1e-3)


@pytest.fixture
def suggested_points(run_cli):
    """Points drawn from a map whose small stratum contains all of class 2 of the truth."""
    rows, columns = np.indices((40, 50))
    path = write_class_map("strata.tif", 1 + (columns < 5))
    write_suggestions(MapFile.from_path(path), hsgeo.areas(path), 200, 0, Path("points.gpkg"))
    write_class_map("map.tif", 1 + (rows < 20))
    write_class_map("part.tif", (1 + (rows < 20))[:, :25])
    points = gpd.read_file("points.gpkg")
    return points.assign(label=sample_array(1 + (columns < 5), points))


@pytest.mark.filterwarnings("ignore:Column names longer", "ignore:Normalized/laundered")
@pytest.mark.parametrize("name", ["labeled.gpkg", "labeled.shp"])
def test_suggested_points_are_weighted_by_their_own_strata(name, suggested_points):
    suggested_points.to_file(name)
    area = hsgeo.areas("map.tif", reference=name, target="label").adjusted.classes[1]
    assert area.adjusted_km2 == pytest.approx(200 * PIXEL_KM2, rel=1e-3)


def test_points_outside_smaller_map_need_no_label(suggested_points):
    is_inside = suggested_points.geometry.x < 690_750
    partly_labeled = suggested_points.assign(label=suggested_points.label.where(is_inside))
    area, expected = (
        hsgeo.areas("part.tif", reference=points, target="label").adjusted.classes[1]
        for points in (partly_labeled, suggested_points)
    )
    assert area == expected
    assert area.lower_km2 < 200 * PIXEL_KM2 < area.upper_km2 < 350 * PIXEL_KM2


def test_points_from_other_map_without_stratum_areas_are_refused(suggested_points):
    points = suggested_points.drop(columns=["stratum", "stratum_km2"])
    assert hsgeo.areas("strata.tif", reference=points, target="label").adjusted
    with pytest.raises(hsgeo.HsgeoError, match="stratum_km2"):
        hsgeo.areas("map.tif", reference=points, target="label")


def test_zone_table_contains_corrected_areas(run_cli, make_polygons):
    write_class_map("map.tif", np.ones((10, 30)))
    boxes = ([(x, 0), (x + 10, 0), (x + 10, 10), (x, 10)] for x in (0, 10, 20))
    make_polygons(*boxes, name=list("abc")).to_file("zones.gpkg")
    make_points([0] * 20, range(20), label=[2] * 4 + [1] * 16).to_file("points.gpkg")
    zones = "--zones", "zones.gpkg", "--zone-field", "name"
    run_cli(
        "areas", "map.tif", *zones, "--reference", "points.gpkg", "--target", "label", "-o", "a.csv"
    )
    table = pd.read_csv("a.csv").query("code == 2")
    assert_allclose(table.adjusted_km2 / PIXEL_KM2, [40, 0, np.nan], atol=0.1)
    assert_allclose(table.map_adjusted_km2 / PIXEL_KM2, 60, atol=0.1)

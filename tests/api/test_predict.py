from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from numpy.testing import assert_allclose

import hsgeo
from hsgeo.core.sensors import GF5B
from hsgeo.recipe import load_recipe
from tests.support.files import make_soil_table, read_raster, read_rows, write_raster

WAVELENGTH_NM = np.arange(400, 2401, 20)
PREDICTION_COLUMNS = ["iron_predicted", "iron_lower", "iron_upper"]
FAST_SETTINGS = {
    "soil-carbon": {"cnn.epochs": 40, "cnn.tune.individuals": 2, "cnn.tune.generations": 1},
    "soil-iron": {"residual_cnn.epochs": 30},
    "soil-iron-lssvr": {"lssvr.tune.generations": 4, "cars.runs": 3},
    "soil-metals": {"select_bands.search.generations": 10, "svr.tune.generations": 3},
    "plant-metals": {"eemd_denoise.trials": 10},
}


@pytest.fixture(scope="module")
def model():
    options = {"recipe": "plsr", "unit": ["g/kg", "%"]}
    return hsgeo.train(make_soil_table(), target=["iron", "clay"], **options)


@pytest.fixture
def scene_and_soils(tmp_path):
    """A scene of 40 soils, then a row each of water, vegetation, dry residue and nodata."""
    soils = make_soil_table(40, seed=1)
    residue = soils.iloc[0, 3:].to_numpy(float) - 0.05 * np.exp(
        -(((WAVELENGTH_NM - 2100) / 40) ** 2)
    )
    non_soil_spectra = [
        0.08 * np.exp(-WAVELENGTH_NM / 700),
        np.where(WAVELENGTH_NM > 720, 0.45, 0.04),
        residue,
        WAVELENGTH_NM * np.nan,
    ]
    spectra = np.r_[soils.iloc[:, 3:], np.repeat(non_soil_spectra, 8, axis=0)]
    return write_raster(
        tmp_path / "field.tif", np.float32(spectra.T).reshape(-1, 9, 8), WAVELENGTH_NM
    ), soils


@pytest.mark.parametrize(
    "recipe",
    ["auto", "forest", "plsr", *FAST_SETTINGS],
)
def test_regression_recipe_fits_and_round_trips_through_model_file(recipe, tmp_path):
    if {"cnn", "residual_cnn"} & set(load_recipe(recipe).steps):
        pytest.importorskip("torch")
    settings = FAST_SETTINGS.get(recipe, {})
    path = tmp_path / "m.hsmodel"
    trained = hsgeo.train(
        make_soil_table(), target="iron", recipe=recipe, settings=settings, folds=2, output=path
    )
    test_table = make_soil_table(30, seed=1)
    in_memory, reloaded = (hsgeo.predict(test_table, model=source) for source in (trained, path))
    assert np.corrcoef(in_memory["iron_predicted"], test_table["iron"])[0, 1] > 0.6
    pd.testing.assert_frame_equal(in_memory, reloaded)
    assert "held-out predictions" in Path(f"{path}.report.html").read_text("utf-8")


def test_content_map_has_values_bounds_units_and_grades(model, scene_and_soils, caplog):
    scene, soils = scene_and_soils
    result = hsgeo.predict(scene, model=model, target="iron", breaks=[5], bare_soil=True)
    with rasterio.open(result.path) as dataset:
        assert (dataset.dtypes, dataset.units) == (("float32",) * 3, ("g/kg",) * 3)
        value, lower, upper = dataset.read().reshape(3, -1)
    assert_allclose(value[:40], soils["iron"], atol=0.3)
    assert np.all((lower < value)[:40] & (value < upper)[:40])
    assert np.isnan(value[40:]).all()

    areas = {row["class"]: int(row["pixels"]) for row in read_rows(result.files[1])}
    assert areas == {
        "below 5 g/kg": np.sum(value < 5),
        "5 g/kg or more": np.sum(value >= 5),
        "masked: water": 8,
        "masked: vegetation": 8,
        "masked: dry residue": 8,
        "unrecognised": 0,
    }
    assert result.contents[0].statistics.sd == pytest.approx(value[:40].std(), rel=1e-5)
    assert "not apply to imagery" in caplog.text


def test_water_has_no_prediction_unless_extrapolating(model, scene_and_soils, tmp_path):
    checked, extrapolated = (
        read_raster(
            hsgeo.predict(
                scene_and_soils[0], model=model, output=tmp_path / name, **extra_options
            ).path,
            None,
        )
        for name, extra_options in (("a.tif", {}), ("b.tif", {"extrapolate": True}))
    )
    assert checked.shape == (6, 9, 8)
    assert np.isnan(checked[:, 5]).all()
    assert np.isfinite(extrapolated[3:, 5]).all()
    assert np.isnan(extrapolated[:3, 5]).all()  # which is outside the training range


def test_table_prediction_adds_values_bounds_and_flags(run_cli):
    make_soil_table().to_csv("lab.csv", index=False)
    test_table = make_soil_table(20, seed=1)
    test_table.iloc[0, 3:] = 0.08 * np.exp(-WAVELENGTH_NM / 700)  # water
    test_table.iloc[1, 30:36] = np.nan  # too long to interpolate
    test_table.to_csv("new.csv", index=False)
    run_cli("train", "lab.csv", "--target", "iron", "--recipe", "plsr", "-o", "m.hsmodel")
    result = run_cli("predict", "new.csv", "--model", "m.hsmodel")
    table = pd.read_csv("new_predicted.csv", keep_default_na=False)
    assert list(table) == ["id", "iron", "clay", *PREDICTION_COLUMNS, "flag"]
    assert table["flag"][:3].tolist() == ["unrecognised", "no data", ""]
    assert result["flagged"] == {"unrecognised": 1, "no data": 1}


def test_potsdam_map_equals_table_prediction(run_cli, real_data):
    scene = real_data / "potsdam" / "scene.tif"
    points = real_data / "potsdam" / "vegetation_fraction_points.gpkg"
    target = next(name for name in run_cli("info", points)["columns"] if "veg" in name.lower())
    run_cli("train", points, "--target", target, "--scene", scene, "--folds", 0, "-o", "m.hsmodel")
    run_cli("predict", scene, "--model", "m.hsmodel", "-o", "map.tif")
    cube = hsgeo.open_cube(scene)
    table = pd.DataFrame(cube.values.reshape(len(cube), -1).T, columns=cube["wavelength"].values)
    rows = hsgeo.predict(table, model="m.hsmodel")
    expected = rows.filter(like=target).to_numpy().T
    expected = np.where(rows["flag"] == "", expected, np.nan)
    assert np.isfinite(expected[0]).sum() > 17_000
    assert_allclose(read_raster("map.tif", None).reshape(3, -1), expected, atol=2e-5)


def test_model_stores_absorbance_input_type(model):
    table = make_soil_table()
    table.iloc[:, 3:] = -np.log10(table.iloc[:, 3:])
    absorbance_model = hsgeo.train(table, target="iron", recipe="plsr", values="absorbance")
    expected = hsgeo.predict(make_soil_table(), model=model)["iron_predicted"]
    assert_allclose(
        hsgeo.predict(table, model=absorbance_model)["iron_predicted"], expected, atol=0.1
    )


def test_laboratory_model_resamples_to_sensor_bands(tmp_path):
    trained = hsgeo.train(make_soil_table(), target="iron", recipe="plsr", bands_of="gf5b", folds=0)
    soils = make_soil_table(12, seed=1)
    resampled = np.array(
        [np.interp(GF5B.axis, WAVELENGTH_NM, row) for row in soils.iloc[:, 3:].to_numpy(float)]
    )
    scene = write_raster(
        tmp_path / "gf5b.tif", np.float32(resampled.T).reshape(-1, 3, 4), GF5B.axis
    )
    actual = read_raster(hsgeo.predict(scene, model=trained).path).ravel()
    assert_allclose(actual, soils["iron"], atol=0.3)


def test_network_trains_on_multiple_targets_with_missing_values():
    pytest.importorskip("torch")
    table = make_soil_table(150)
    table.loc[::3, "clay"] = np.nan
    settings = FAST_SETTINGS["soil-carbon"] | {"cnn.epochs": 80}
    multi_target_model = hsgeo.train(
        table, target=["iron", "clay"], recipe="soil-carbon", settings=settings, folds=2
    )
    assert [scores.samples for scores in multi_target_model.validation.values()] == [150, 100]
    assert min(scores.r2 for scores in multi_target_model.validation.values()) > 0.5


def test_shuffled_targets_score_at_chance():
    table = make_soil_table().assign(
        iron=np.random.default_rng(5).permutation(make_soil_table()["iron"])
    )
    settings = FAST_SETTINGS["soil-iron-lssvr"]
    recipes = ["auto", "soil-iron-lssvr"]
    for result in hsgeo.compare(table, target="iron", recipes=recipes, settings=settings):
        assert result.validation["iron"].r2 < 0.1

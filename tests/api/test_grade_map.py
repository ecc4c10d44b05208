import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hsgeo
from hsgeo.core.salinity import get_salinity_scale
from hsgeo.errors import OptionError
from hsgeo.model.serialization import save_model
from tests.support.files import make_soil_table, read_raster, write_raster

WAVELENGTH_NM = np.arange(400, 2401, 20)


@pytest.fixture(scope="module")
def model():
    return hsgeo.train(make_soil_table(), target="iron", recipe="plsr", unit="dS/m")


def write_scene(path, has_vegetation=False):
    spectra = make_soil_table(40, seed=1).iloc[:, 3:].to_numpy(np.float32, copy=True)
    if has_vegetation:
        spectra[:8] = np.where(WAVELENGTH_NM > 720, 0.45, 0.04)
    return write_raster(path, spectra.T.reshape(-1, 5, 8), WAVELENGTH_NM)


def test_breaks_write_a_class_map_for_areas_and_change(model, tmp_path):
    scene = write_scene(tmp_path / "a.tif")
    options = {"model": model, "breaks": model.targets[0].breaks, "bare_soil": True}
    result = hsgeo.predict(scene, output=tmp_path / "before.tif", **options)
    before = tmp_path / "before.grades.tif"
    assert {before, tmp_path / "before.grades.qml"} <= set(result.files)
    values = read_raster(result.path)
    valid_mask = np.isfinite(values)
    expected = np.digitize(values[valid_mask], options["breaks"]) + 1
    assert_array_equal(read_raster(before)[valid_mask], expected)
    assert hsgeo.areas(before).classes == result.contents[0].areas.classes

    # Vegetation hides the soil, which is no change of grade.
    hsgeo.predict(write_scene(tmp_path / "b.tif", True), output=tmp_path / "after.tif", **options)
    change = hsgeo.change(before, tmp_path / "after.grades.tif", output=tmp_path / "change.tif")
    matrix = np.array(change.changes.matrix_km2)
    assert matrix.sum() == pytest.approx(np.trace(matrix))

    hsgeo.predict(scene, model=model, output=result.path, overwrite=True)
    assert not list(tmp_path.glob("before.grades*"))


def test_salinity_breaks_name_the_grades(model, tmp_path, run_cli):
    save_model(model, tmp_path / "salt.hsmodel")
    scene = write_scene(tmp_path / "a.tif")
    event = run_cli("predict", scene, "--model=salt.hsmodel", "--breaks=salinity", "-o", "s.tif")
    assert any("ECe" in warning for warning in event["warnings"])
    names = hsgeo.areas(tmp_path / "s.grades.tif").legend.names
    assert names[1] == "slightly saline (2 to 4 dS/m)"
    assert names[4] == "extremely saline (16 dS/m or more)"


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        ("mS cm-1", [2, 4, 8, 16]),
        ("µS/cm", [2000, 4000, 8000, 16000]),
        ("g·kg⁻¹", [1, 2, 4, 6]),
        ("%", [0.1, 0.2, 0.4, 0.6]),
    ],
)
def test_salinity_breaks_are_converted_to_the_unit(unit, expected):
    assert get_salinity_scale("salt", unit).convert_breaks(unit) == expected


@pytest.mark.parametrize("unit", ["", "cmol/kg"])
def test_salinity_breaks_refuse_other_units(unit):
    with pytest.raises(OptionError, match="unit"):
        get_salinity_scale("salt", unit)

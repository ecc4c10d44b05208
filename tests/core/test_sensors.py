import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import hsgeo
from hsgeo.core import sensors
from hsgeo.core.bands import Bands
from hsgeo.core.sensor_table import SENSORS
from hsgeo.errors import BandError
from hsgeo.ops.band_match import compute_resampling_matrix
from hsgeo.options.scenes import SceneOptions
from hsgeo.readers.dataarray import open_dataarray

MULTISPECTRAL = [name for name, sensor in SENSORS.items() if sensor.is_multispectral]


@pytest.mark.parametrize("name", MULTISPECTRAL)
def test_six_band_stack_is_blue_to_swir_2(name):
    bands = sensors.get_sensor_bands(name, 6, "stack.tif")
    assert_allclose(bands.axis, [485, 560, 660, 845, 1640, 2210], rtol=0.025)
    assert sensors.identify_sensor(bands).name == name
    assert len(sensors.select_clean_bands(bands)) == 6


@pytest.mark.parametrize("name", MULTISPECTRAL)
def test_band_centers_are_those_of_the_published_responses(name):
    bands = SENSORS[name].bands
    for center_nm, fwhm_nm in zip(bands.axis, bands.fwhm_nm, strict=True):
        wavelength_nm, response = sensors.find_response(center_nm, fwhm_nm)
        assert np.average(wavelength_nm, weights=response) == pytest.approx(center_nm, abs=0.06)


def test_descriptions_name_the_bands_of_a_stack():
    bands = sensors.get_sensor_bands("Sentinel-2", 4, "x", ["B04", "T50_B8A_20m", "B2", "B11"])
    assert bands.axis.tolist() == [664.6, 864.7, 492.4, 1613.7]
    numbered = sensors.get_sensor_bands("landsat8", 6, "x", [f"Band {n}" for n in range(1, 7)])
    assert numbered.axis[0] == 482.6
    with pytest.raises(BandError, match="B10"):
        sensors.get_sensor_bands("landsat8", 2, "x", ["SR_B4", "ST_B10"])
    with pytest.raises(BandError, match="usual stack"):
        sensors.get_sensor_bands("landsat5", 7, "x")


@pytest.mark.parametrize(
    "order",
    [
        np.r_[0:200],
        np.r_[199:-1:-1],
        np.r_[90:200, 0:90],
        np.r_[89:-1:-1, 199:89:-1],
    ],
    ids=["ascending", "descending", "SWIR first", "each detector descending"],
)
def test_detector_overlap_is_dropped_in_any_detector_order(order):
    centers_nm = np.r_[np.linspace(420, 995, 90), np.linspace(905, 2440, 110)]
    expected = Bands.from_wavelengths(centers_nm)
    expected = expected.select_bands(sensors.select_clean_bands(expected))
    assert np.sum(expected.axis <= 995) == 90
    actual = Bands.from_wavelengths(centers_nm[order])
    actual = actual.select_bands(sensors.select_clean_bands(actual))
    assert_array_equal(actual.axis, expected.axis)
    assert_array_equal(actual.segment, expected.segment)


@pytest.mark.parametrize("order", [np.r_[0:10, 50, 10:50, 51:90], np.r_[0:90:2, 1:90:2]])
def test_misplaced_bands_are_not_taken_for_an_overlap(order):
    bands = Bands.from_wavelengths(400.0 + 10 * order)
    clean_bands = bands.select_bands(sensors.select_clean_bands(bands))
    assert str(clean_bands.format_ranges()) == "400-1290 nm"
    assert len(clean_bands) == 90


def test_broad_bands_are_resampled_with_their_published_responses():
    source = Bands.from_wavelengths(np.arange(400.0, 2500))
    spectrum = 0.3 + 0.2 * np.sin(source.axis / 40)
    target = SENSORS["landsat5"].bands
    expected = []
    for center_nm, fwhm_nm in zip(target.axis, target.fwhm_nm, strict=True):
        wavelength_nm, response = sensors.find_response(center_nm, fwhm_nm)
        expected.append(np.average(0.3 + 0.2 * np.sin(wavelength_nm / 40), weights=response))
    assert_allclose(compute_resampling_matrix(source, target) @ spectrum, expected)


def test_common_band_names_give_the_order():
    names = ["red", "green", "blue", "nir08", "SWIR 2", "swir16"]
    expected = sensors.get_sensor_bands("landsat8", 6, "stack.tif").axis[[2, 1, 0, 3, 5, 4]]
    assert (
        sensors.get_sensor_bands("landsat8", 6, "stack.tif", names).axis.tolist()
        == expected.tolist()
    )


@pytest.mark.parametrize(
    ("sensor", "headings"),
    [("sentinel2", "B11,B12,B2,B3,B4,B8A"), ("landsat8", "SR_B6,SR_B7,SR_B2,SR_B3,SR_B4,SR_B5")],
)
def test_table_headings_give_the_band_order(sensor, headings, tmp_path):
    (tmp_path / "in.csv").write_text(f"id,{headings}\na,0.5,0.6,0.1,0.2,0.3,0.4\n")
    hsgeo.extract(tmp_path / "in.csv", sensor=sensor, output=tmp_path / "out.csv")
    spectrum = pd.read_csv(tmp_path / "out.csv", index_col="id").rename(columns=float).iloc[0]
    assert spectrum.sort_index().tolist() == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5, 0.6])


def test_labels_of_a_dataarray_give_the_band_order():
    labels = ["B11", "B12", "B02", "B03", "B04", "B08"]
    values = np.random.default_rng(0).uniform(0.1, 0.5, (6, 4, 4))
    array = xr.DataArray(values, {"band": labels}, ("band", "y", "x"))
    bands = open_dataarray(array, SceneOptions(sensor="sentinel2")).bands
    assert np.argsort(bands.axis).tolist() == [2, 3, 4, 5, 0, 1]

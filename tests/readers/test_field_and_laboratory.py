import numpy as np
import pandas as pd
import pytest
import rasterio

import hsgeo
from hsgeo.core.sensors import GF5B, select_clean_bands
from hsgeo.readers.correction.empirical_line import fit_lines
from tests.support.level1_products import (
    STEM,
    SUMMER,
    SURFACE_SPECTRA,
    compute_gains,
    create_rpcs,
    geolocate_pixels,
    read_scaled_values,
    sample_spectra,
)

FIELD_NM = np.arange(350, 2501)
CLEAN_BANDS = select_clean_bands(GF5B)
RPCS = create_rpcs((30, 36), view_zenith=SUMMER["view_zenith"])


def create_targets(stripes=(3, 4, 1)):
    """Return a table of field spectra of simulated surfaces: by default two greys and the sand."""
    order = np.argsort(GF5B.axis)
    spectra = [
        np.interp(FIELD_NM, GF5B.axis[order], SURFACE_SPECTRA[index, order]) for index in stripes
    ]
    lon, lat = geolocate_pixels(RPCS, [15] * len(stripes), 3 + 6 * np.array(stripes))
    coordinates = pd.DataFrame({"经度": lon, "纬度": lat})
    return pd.concat([coordinates, pd.DataFrame(spectra, columns=FIELD_NM.astype(str))], axis=1)


def compute_validation_errors(path, bands=CLEAN_BANDS):
    """Return the RMS errors of the vegetation and the salt, which are not targets."""
    actual = sample_spectra(path, SUMMER, [15, 15], [3, 15])
    return np.sqrt(np.mean((actual - SURFACE_SPECTRA[[0, 2]])[:, bands] ** 2, axis=1))


def test_empirical_line_is_independent_of_gains_and_solar_metadata(run_cli, product_copy):
    (product_copy / f"{STEM}.xml").unlink()
    np.savetxt(
        product_copy / "GF5B_AHSI_RadCal_VNIR.raw", np.transpose(compute_gains())[:150] * 1.2
    )
    create_targets().to_csv("地面.csv", index=False, encoding="gbk")
    result = run_cli("ingest", product_copy, "-o", "out.tif", "--empirical-line", "地面.csv")
    assert (result["targets"], result["warnings"]) == (3, [])
    assert result["left_out_error"] < 0.01
    assert compute_validation_errors("out.tif").max() < 0.02  # the salt is brighter than any target


def test_polygon_counts_as_one_target(product, tmp_path):
    import geopandas as gpd

    table = create_targets((3, 5))
    points = gpd.GeoSeries.from_xy(table.pop("经度"), table.pop("纬度"), crs=4326)
    plots = gpd.GeoDataFrame(table, geometry=points.to_crs(32651).buffer(45))
    scene = hsgeo.ingest(product, output=tmp_path / "out.tif", empirical_line=plots)
    assert scene.facts["targets"] == 2
    assert compute_validation_errors(scene.path).max() < 0.01


def test_bands_missing_from_field_spectra_are_marked_bad(product, tmp_path, caplog):
    partial_targets = (create_targets().iloc[:, : 2 + 1075 - 350 + 1]).astype(float)
    partial_targets.iloc[0, 400:450] = np.nan
    scene = hsgeo.ingest(product, output=tmp_path / "out.tif", empirical_line=partial_targets)
    missing_mask = (GF5B.axis > 1080) | (np.abs(GF5B.axis - 772) < 20)
    assert not scene.bands.usable[missing_mask].any()
    assert np.isnan(read_scaled_values(scene.path)[missing_mask]).all()
    assert compute_validation_errors(scene.path, scene.bands.usable).max() < 0.02
    assert "does not cover" in caplog.text


@pytest.mark.parametrize(
    ("modify_table", "expected_text"),
    [
        (lambda table: table[:1], "requires a dark and a bright target"),
        (lambda table: table.iloc[:, :2], "has no field spectra"),
        (lambda table: table.assign(经度=table["经度"].to_numpy()[::-1]), "not brighter"),
    ],
)
def test_invalid_targets_are_rejected(modify_table, expected_text, product, tmp_path):
    with pytest.raises(hsgeo.HsgeoError, match=expected_text):
        hsgeo.ingest(
            product, output=tmp_path / "o.tif", empirical_line=modify_table(create_targets((3, 4)))
        )


def test_line_fit_and_leave_one_out_residuals_match_polyfit():
    image, field = np.random.default_rng(0).random((2, 6, 1))
    slope, intercept, residuals = fit_lines(image, field)
    np.testing.assert_allclose([slope[0], intercept[0]], np.polyfit(image[:, 0], field[:, 0], 1))
    leave_one_out_fit = np.polyfit(image[1:, 0], field[1:, 0], 1)
    assert residuals[0, 0] == pytest.approx(
        field[0, 0] - np.polyval(leave_one_out_fit, image[0, 0])
    )


LAB_NM = np.linspace(400, 1000, 12)
LEAF = np.linspace(0.05, 0.6, 12)[:, None, None] * np.linspace(0.5, 1, 20)[:, None] * np.ones(300)


def write_scan(path, reflectance, illumination=None, wavelength_nm=LAB_NM):
    """Write a line scanner's counts. By default, illumination and dark current vary by column."""
    columns = np.arange(reflectance.shape[2])
    dark, illumination = (
        (100 + columns % 7, 3000 - 5 * columns) if illumination is None else (100, illumination)
    )
    counts = np.rint(
        dark + reflectance * illumination * np.linspace(0.6, 1, len(wavelength_nm))[:, None, None]
    )
    with rasterio.open(
        path, "w", "ENVI", *counts.shape[::-1], dtype="uint16", interleave="bil"
    ) as dataset:
        dataset.write(counts)
    with path.with_suffix(".hdr").open("a") as header:
        header.write(f"wavelength = {{{', '.join(map(str, wavelength_nm))}}}\n")
    return path.with_suffix(".hdr")


def test_white_and_dark_references_calibrate_each_column(run_cli, tmp_path):
    flicker = np.array([0.9, 1.1, 1.0])[:, None] * np.ones((12, 1, 300))
    write_scan(tmp_path / "叶.raw", LEAF)
    write_scan(tmp_path / "white.raw", flicker)
    write_scan(tmp_path / "dark.raw", 0 * flicker)
    result = run_cli(
        "ingest", "叶.hdr", "--white", "white.hdr", "--dark", "dark.raw", "-o", "out.tif"
    )
    assert (result["crs"], result["warnings"]) == (None, [])
    np.testing.assert_allclose(read_scaled_values("out.tif"), LEAF, atol=0.001)
    np.testing.assert_allclose(hsgeo.info("out.tif")["wavelength_nm"], LAB_NM, atol=1e-4)


def test_cropped_reference_is_averaged_over_columns(tmp_path):
    scene = hsgeo.ingest(
        write_scan(tmp_path / "leaf.raw", LEAF, 3000),
        white=write_scan(tmp_path / "white.raw", np.ones((12, 5, 9)), 3000),
        dark=write_scan(tmp_path / "dark.raw", np.zeros((12, 1, 4)), 3000),
        output=tmp_path / "out.tif",
    )
    np.testing.assert_allclose(read_scaled_values(scene.path), LEAF, atol=0.001)


@pytest.mark.parametrize(
    ("white_reflectance", "wavelength_nm", "expected_text"),
    [
        (0, LAB_NM, "swapped"),
        (1, LAB_NM[1:], "has 11 bands"),
        (1, LAB_NM + 9, "different wavelengths"),
    ],
)
def test_invalid_white_reference_is_rejected(
    white_reflectance, wavelength_nm, expected_text, tmp_path
):
    with pytest.raises(hsgeo.HsgeoError, match=expected_text):
        hsgeo.ingest(
            write_scan(tmp_path / "leaf.raw", LEAF),
            white=write_scan(
                tmp_path / "white.raw",
                np.full((len(wavelength_nm), 2, 300), white_reflectance),
                wavelength_nm=wavelength_nm,
            ),
            dark=write_scan(tmp_path / "dark.raw", np.full((12, 2, 300), 0.01)),
            output=tmp_path / "out.tif",
        )

"""Each simulated pixel stores its row and column, so warped values identify their source pixel."""

import shutil
import subprocess

import numpy as np
import pytest
import rasterio
from rasterio import warp
from rasterio.rpc import RPC

import hsgeo
from hsgeo.core.bands import Bands
from hsgeo.io.raster import raw_reader
from tests.support.level1_products import (
    LATITUDE,
    LONGITUDE,
    STEM,
    create_rpcs,
    geolocate_pixels,
    read_scaled_values,
    replace_text,
    write_product,
)

SHAPE = (300, 420)
HEIGHT_M = 3000


def create_position_image(shape=SHAPE):
    return (1 + np.indices(shape)).astype(np.uint16)


def write_position_product(directory, cameras=None, swir_shape=SHAPE):
    """Write a product with two bands in each detector, and gains of 1."""
    cameras = cameras or [create_rpcs(SHAPE, HEIGHT_M)] * 2
    write_product(
        directory, (create_position_image(), create_position_image(swir_shape)), cameras=cameras
    )
    for detector, nm in (("VNIR", 500), ("SWIR", 1600)):
        (directory / f"GF5B_AHSI_RadCal_{detector}.raw").write_text("1,0\n1,0\n")
        (directory / f"GF5B_AHSI_Spectralresponse_{detector}.raw").write_text(
            f"{nm},9\n{nm + 9},9\n"
        )
    return directory


def write_dem(path, columns=slice(None), has_void=False, shift=0):
    """Write sinusoidal terrain with an amplitude of 600 m, on a grid of 3 arc seconds."""
    y, x = np.mgrid[:400, :400]
    heights = np.rint(HEIGHT_M + 300 + 600 * np.sin(x / 25) * np.cos(y / 31))[:, columns]
    if has_void:
        heights[190:210, 190:210] = -32768
    corner = LONGITUDE - 1 / 6 + shift, LATITUDE + 1 / 6
    transform = rasterio.transform.from_origin(*corner, 1 / 1200, 1 / 1200)
    size = heights.shape[::-1]
    with rasterio.open(path, "w", "GTiff", *size, 1, "EPSG:4326", transform, "int16") as dem:
        dem.write(heights, 1)
    return path


def warp_with_gdal(image, grid, tmp_path, **transformer_options):
    """Warp `image` onto `grid` with `gdalwarp -rpc`, or with rasterio if that is not installed."""
    if shutil.which("gdalwarp"):
        options = [
            word for key, value in transformer_options.items() for word in ("-to", f"{key}={value}")
        ]
        grid_args = ["-t_srs", grid.crs, "-te", *grid.bounds, "-ts", grid.width, grid.height]
        command = ["gdalwarp", "-q", "-overwrite", "-rpc", "-et", 0, *options, *grid_args, image]
        subprocess.run([*map(str, command), tmp_path / "peer.tif"], check=True)
        warped = read_scaled_values(tmp_path / "peer.tif")
    else:
        warped = np.zeros((2, grid.height, grid.width), np.float32)
        with rasterio.open(image) as source:
            target = {"src_crs": "EPSG:4326", "dst_crs": grid.crs, "dst_transform": grid.transform}
            options = target | transformer_options
            warp.reproject(source.read(), warped, rpcs=source.rpcs, tolerance=0, **options)
    return np.where(warped == 0, np.nan, warped)


def assert_positions_match(actual, expected):
    """Compare integer positions. The fraction that differ by 1 is the mean offset in pixels."""
    offsets = np.abs(actual - expected)
    print(f"mean offset {np.nanmean(offsets.max(axis=0)):.5f} pixels")
    assert np.nanmax(offsets) <= 1
    assert np.nanmean(offsets.max(axis=0)) < 0.05
    assert np.mean(np.isnan(actual) != np.isnan(expected)) < 0.001


def ingest_radiance(directory, **options):
    scene = hsgeo.ingest(directory, output=directory.with_name("out.tif"), to="radiance", **options)
    return scene.grid, read_scaled_values(scene.path)


def test_positions_match_gdalwarp_at_rpc_height_offset(tmp_path):
    grid, actual = ingest_radiance(write_position_product(tmp_path / "in"))
    image = tmp_path / "in" / f"{STEM}_VN.tif"
    assert_positions_match(actual[:2], warp_with_gdal(image, grid, tmp_path, RPC_HEIGHT=HEIGHT_M))
    assert (
        np.nanmean(np.abs(actual[1] - warp_with_gdal(image, grid, tmp_path)[1])) > 30
    )  # at height 0

    assert (grid.crs.to_epsg(), grid.transform.a, grid.transform.c % 30) == (32651, 30, 0)
    assert np.nanmin(actual[:2], axis=(1, 2)).tolist() == [1, 1]
    assert np.nanmax(actual[:2], axis=(1, 2)).tolist() == list(SHAPE)
    assert np.isfinite(actual[0]).sum() == pytest.approx(np.prod(SHAPE), rel=0.01)


def test_positions_match_gdalwarp_with_dem(tmp_path):
    dem = write_dem(tmp_path / "地形.tif")
    grid, actual = ingest_radiance(write_position_product(tmp_path / "in"), dem=dem)
    assert_positions_match(
        actual[:2], warp_with_gdal(tmp_path / "in" / f"{STEM}_VN.tif", grid, tmp_path, RPC_DEM=dem)
    )
    assert np.isnan(actual[0, [0, -1]]).mean() > 0.9  # the grid covers the entire image
    assert np.isnan(actual[0, :, [0, -1]]).mean() > 0.9


@pytest.mark.parametrize("gaps", [{"columns": slice(200)}, {"has_void": True}])
def test_dem_gaps_fall_back_to_rpc_height_offset(gaps, tmp_path, caplog):
    grid, actual = ingest_radiance(
        write_position_product(tmp_path / "in"), dem=write_dem(tmp_path / "d.tif", **gaps)
    )
    expected = warp_with_gdal(
        tmp_path / "in" / f"{STEM}_VN.tif", grid, tmp_path, RPC_HEIGHT=HEIGHT_M
    )
    assert np.isfinite(actual[0]).sum() == pytest.approx(np.prod(SHAPE), rel=0.02)
    row, column = np.floor(
        grid.to_pixel(*np.ravel(project_coordinates([LONGITUDE + 0.003], [LATITUDE], grid)))
    )
    center = np.s_[:2, int(row) - 5 : int(row) + 5, int(column) : int(column) + 5]
    np.testing.assert_allclose(actual[center], expected[center], atol=1)
    assert "d.tif has no heights for" in caplog.text


def project_coordinates(longitude, latitude, grid):
    return np.array(warp.transform("EPSG:4326", grid.crs, longitude, latitude))


def test_dem_outside_scene_is_rejected(tmp_path):
    with pytest.raises(hsgeo.HsgeoError, match=r"far\.tif has no heights within the scene"):
        ingest_radiance(
            write_position_product(tmp_path / "in"), dem=write_dem(tmp_path / "far.tif", shift=5)
        )


def test_each_detector_uses_its_rpcs(tmp_path):
    cameras = [create_rpcs(SHAPE, HEIGHT_M), create_rpcs((310, 400), HEIGHT_M, shift=(17.3, -4.6))]
    grid, actual = ingest_radiance(write_position_product(tmp_path / "in", cameras, (310, 400)))
    image = tmp_path / "in" / f"{STEM}_SW.tif"
    assert_positions_match(actual[2:], warp_with_gdal(image, grid, tmp_path, RPC_HEIGHT=HEIGHT_M))
    assert np.isfinite(actual[2]).sum() == pytest.approx(310 * 400, rel=0.01)


def test_positions_match_gdalwarp_in_southern_and_western_hemispheres(tmp_path):
    rpcs = RPC(**create_rpcs(SHAPE).to_dict() | {"lat_off": -LATITUDE, "long_off": -68.2})
    grid, actual = ingest_radiance(write_position_product(tmp_path / "in", [rpcs] * 2))
    assert grid.crs.to_epsg() == 32719
    assert_positions_match(
        actual[:2],
        warp_with_gdal(tmp_path / "in" / f"{STEM}_VN.tif", grid, tmp_path, RPC_HEIGHT=300),
    )


@pytest.mark.parametrize("invalid_fields", [{"line_num_coeff": [0] * 20}, {"lat_scale": 0}])
def test_degenerate_rpcs_are_rejected(invalid_fields, tmp_path):
    rpcs = RPC(**create_rpcs(SHAPE).to_dict() | invalid_fields)
    with pytest.raises(hsgeo.HsgeoError, match=r"RPCs.*cube\.dat"):
        hsgeo.info(write_flaash_cube(tmp_path / "cube.dat", create_position_image(), rpcs))


def test_metadata_corners_inconsistent_with_rpcs_warn(run_cli, product_copy):
    replace_text(product_copy / f"{STEM}.xml", "<TopLeftLatitude>43.1", "<TopLeftLatitude>43.2")
    (warning,) = run_cli("ingest", product_copy, "-o", "out.tif")["warnings"]
    assert "from the corners computed from the RPCs" in warning


def write_flaash_cube(path, values, rpcs, crop=(0, 0), interleave="bil"):
    """Write reflectance x 10000 in the format that ENVI uses before orthorectification."""
    order = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}[interleave]
    values.astype("<i2").transpose(order).tofile(path)
    axes = "line", "samp", "lat", "long", "height"
    terms = rpcs.to_dict()
    numbers = [terms[f"{axis}_{kind}"] for kind in ("off", "scale") for axis in axes]
    numbers += [c for a in axes[:2] for part in ("num", "den") for c in terms[f"{a}_{part}_coeff"]]
    bands = Bands.from_wavelengths(2000 + 10 * np.arange(len(values)))
    path.with_suffix(".hdr").write_text(
        f"ENVI\nsamples = {values.shape[2]}\nlines = {values.shape[1]}\nbands = {len(values)}\n"
        f"data type = 2\ninterleave = {interleave}\nbyte order = 0\n"
        "reflectance scale factor = 10000\n"
        "pseudo projection info = {Geographic Lat/Lon, WGS-84, units=Degrees}\n"
        f"wavelength = {{{', '.join(map(str, bands.axis))}}}\n"
        f"rpc info = {{{', '.join(map(str, [*numbers, *crop, 1]))}}}\n"
    )
    return path


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
def test_cropped_flaash_cube_is_geolocated_with_its_crop_offset(interleave, tmp_path, monkeypatch):
    monkeypatch.setattr(raw_reader, "MIN_FILE_BYTES", 0)
    crop = create_position_image()[:, 20:, 35:]
    cube = write_flaash_cube(
        tmp_path / "cube.dat", crop, create_rpcs(SHAPE, HEIGHT_M), (20, 35), interleave
    )
    scene = hsgeo.ingest(cube, output=tmp_path / "out.tif")

    uncropped_image = write_position_product(tmp_path / "in") / f"{STEM}_VN.tif"
    expected = warp_with_gdal(uncropped_image, scene.grid, tmp_path, RPC_HEIGHT=HEIGHT_M)
    expected[:, (expected[0] <= 20) | (expected[1] <= 35)] = np.nan
    assert_positions_match(np.rint(read_scaled_values(scene.path) * 10_000), expected)
    np.testing.assert_allclose(hsgeo.open_cube(cube), read_scaled_values(scene.path), 1e-6)


def test_real_flaash_header_is_geolocated(real_data, tmp_path):
    header = shutil.copyfile(real_data / "ahsi" / "chihu_ahsi.hdr", tmp_path / "chihu.hdr")
    values = np.full((264, 59, 581), 3000, "<i2")
    values[:, :2] = create_position_image((264, 581)).transpose(1, 0, 2)
    values.tofile(tmp_path / "chihu.dat")
    scene = hsgeo.ingest(header, output=tmp_path / "out.tif")

    with rasterio.open(tmp_path / "chihu.dat") as source:
        # The header says "x start = 769" and "y start = 752".
        coordinates = geolocate_pixels(source.rpcs, [751 + 100], [768 + 200])
    row, column = scene.grid.to_pixel(*project_coordinates(*coordinates, scene.grid))
    actual = read_scaled_values(scene.path)[:2, int(row[0]), int(column[0])] * 10_000
    np.testing.assert_allclose(actual, [101, 201], atol=1.01)
    assert (scene.grid.crs.to_epsg(), scene.grid.transform.a) == (32646, 30)


def test_label_raster_in_sensor_geometry_aligns_after_orthorectification(tmp_path):
    cube = write_flaash_cube(tmp_path / "cube.dat", create_position_image(), create_rpcs(SHAPE))
    labels = np.zeros(SHAPE, np.uint8)
    labels[40:44, 300:304] = 7
    with rasterio.open(tmp_path / "l.tif", "w", "GTiff", 420, 300, 1, dtype="uint8") as file:
        file.write(labels, 1)
    table = hsgeo.extract(tmp_path / "l.tif", scene=cube, label_nodata=0)
    assert set(np.rint(table["2000"] * 10_000)) == {41, 42, 43, 44}
    assert set(np.rint(table["2010"] * 10_000)) == {301, 302, 303, 304}

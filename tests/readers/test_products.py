"""Surface reflectance products, simulated in each provider's layout, and real samples."""

import pickle
import shutil
import tempfile
import zipfile
from functools import partial
from itertools import product

import h5py
import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.windows import Window

import hsgeo
from hsgeo.core.sensors import select_clean_bands
from hsgeo.errors import DataError, FileFormatError, MissingFileError, TruncatedFileError
from hsgeo.options.scenes import SceneOptions
from hsgeo.readers.registry import open_scene
from tests.support import products
from tests.support.files import UTM_PROFILE, read_raster, write_raster

WAVELENGTH_NM = np.arange(425.0, 2400, 50)
LABELS = np.repeat(np.uint8([1, 2, 3]), 10) * np.ones((22, 1), np.uint8)
CLOUD_MASK = np.zeros(LABELS.shape, bool)
CLOUD_MASK[12:16, 3:14] = True


def simulate_reflectance(band_count=WAVELENGTH_NM.size):
    slope = np.linspace(0.05, 0.15, band_count)[:, None, None]
    noise = np.random.default_rng(0).uniform(0, 0.01, (band_count, *LABELS.shape))
    reflectance = (0.05 + slope * LABELS + noise).round(4)
    reflectance[:, :3, :5] = np.nan
    return reflectance


def write_product(write_files, directory, **settings):
    directory.mkdir()
    return write_files(directory, simulate_reflectance(), WAVELENGTH_NM, CLOUD_MASK, **settings)


def read_reflectance(cube, window=None):
    window = window or cube.grid.full_window
    bands = np.arange(len(cube.bands))
    spectra = cube.read_block(window, bands).compute_spectra(bands)
    return spectra.reshape(-1, window.height, window.width)


def package_product(main_file, directory, form):
    if form == "main file":
        return main_file
    if form == "directory":
        return directory
    if form != "stored zip":
        return shutil.make_archive(directory, form, directory.parent, directory.name)
    with zipfile.ZipFile(directory.with_suffix(".zip"), "w") as archive:
        for path in directory.rglob("*"):
            archive.write(path, path.relative_to(directory))
    return directory.with_suffix(".zip")


HYPERSPECTRAL_WRITERS = {
    "enmap": products.write_enmap,
    "enmap bil": partial(products.write_enmap, interleave="bil"),
    "desis": products.write_desis,
    "emit": products.write_emit,
    "emit chunked": partial(products.write_emit, chunks=(7, 5, 40)),
    "prisma": products.write_prisma,
    "neon": products.write_neon,
}
PRODUCT_CASES = [
    *product(HYPERSPECTRAL_WRITERS, ["main file", "zip", "tar"]),
    *product(["enmap", "emit"], ["directory", "stored zip", "gztar"]),
]


@pytest.mark.parametrize(("name", "form"), PRODUCT_CASES)
def test_hyperspectral_product_yields_its_reflectance(name, form, tmp_path):
    main_file = write_product(HYPERSPECTRAL_WRITERS[name], tmp_path / "产品")
    cube = open_scene(package_product(main_file, tmp_path / "产品", form), SceneOptions())
    expected = simulate_reflectance()
    if name != "prisma":  # it has no cloud mask
        expected[:, CLOUD_MASK] = np.nan
    assert_allclose(read_reflectance(cube), expected, atol=2e-5)
    restored = pickle.loads(pickle.dumps(cube))
    assert_allclose(
        read_reflectance(restored, Window(9, 11, 13, 7)), expected[:, 11:18, 9:22], atol=2e-5
    )
    assert_array_equal(cube.bands.wavelength_nm, WAVELENGTH_NM)
    assert set(cube.bands.fwhm_nm) == {8.5}
    bad_nm = [] if name.startswith(("enmap", "desis")) else [1375, 1425]
    assert WAVELENGTH_NM[~cube.bands.usable].tolist() == bad_nm
    assert (cube.grid.crs, cube.grid.transform) == tuple(UTM_PROFILE.values())


@pytest.mark.parametrize("name", ["enmap", "emit", "prisma"])
def test_pixel_with_many_defective_bands_is_excluded(name, tmp_path):
    directory = tmp_path / "product"
    main_file = write_product(HYPERSPECTRAL_WRITERS[name], directory)
    defect_mask = np.zeros((WAVELENGTH_NM.size, *LABELS.shape), np.uint8)
    defect_mask[24:, 8, 20] = defect_mask[30:33, 9] = 1
    if name == "enmap":
        write_raster(directory / f"{products.ENMAP_STEM}-QL_PIXELMASK.TIF", defect_mask)
    elif name == "emit":
        with h5py.File(next(directory.glob("*MASK*")), "r+") as file:
            file["band_mask"] = np.packbits(defect_mask[:, ::-1].T, axis=2)
    else:
        with h5py.File(main_file, "r+") as file:
            errors = file["HDFEOS/SWATHS/PRS_L2D_HCO/Data Fields/SWIR_PIXEL_L2_ERR_MATRIX"]
            errors[:, 3:] |= defect_mask[WAVELENGTH_NM >= 1000][::-1].swapaxes(0, 1)
    for quality_mask, expected in ((True, [[0, 20]]), (False, [])):
        cube = open_scene(main_file, SceneOptions(quality_mask=quality_mask))
        assert np.argwhere(np.isnan(read_reflectance(cube)[0, 8:10])).tolist() == expected


@pytest.mark.parametrize("form", ["main file", "directory", "zip", "tar"])
@pytest.mark.parametrize(
    ("write_files", "band_count", "title", "pixel_size_m"),
    [
        (products.write_landsat, 7, "Landsat 8 OLI", 30),
        (partial(products.write_landsat, mission="LT05"), 6, "Landsat 5 TM", 30),
        (products.write_sentinel2, 10, "Sentinel-2 MSI", 20),
        (partial(products.write_sentinel2, shift=0), 10, "Sentinel-2 MSI", 20),
    ],
)
def test_multispectral_product_yields_its_reflectance(
    write_files, band_count, title, pixel_size_m, form, tmp_path
):
    (directory := tmp_path / "product").mkdir()
    expected = simulate_reflectance(band_count)
    path = package_product(write_files(directory, expected, CLOUD_MASK), directory, form)
    cube = open_scene(path, SceneOptions())
    expected[:, CLOUD_MASK] = np.nan
    assert_allclose(read_reflectance(cube), expected, atol=2e-5)
    assert cube.grid.transform[:3] == (pixel_size_m, 0, 690_000)
    assert hsgeo.info(path)["sensor"] == title


def test_enmap_emit_and_geotiff_give_the_same_map(tmp_path):
    reflectance = np.float32(simulate_reflectance())
    reflectance[:, CLOUD_MASK] = np.nan
    geotiff = write_raster(tmp_path / "scene.tif", reflectance, WAVELENGTH_NM)
    labels = write_raster(tmp_path / "labels.tif", LABELS)
    model = hsgeo.train(labels, scene=geotiff, recipe="forest", folds=2)
    expected = read_raster(hsgeo.classify(geotiff, model=model, report=False).path)
    assert len(np.unique(expected)) >= 4
    for name in ("enmap", "emit"):
        write_product(HYPERSPECTRAL_WRITERS[name], tmp_path / name)
        result = hsgeo.classify(tmp_path / name, model=model, report=False)
        assert_array_equal(read_raster(result.path)[..., ~CLOUD_MASK], expected[..., ~CLOUD_MASK])


@pytest.mark.parametrize("settings", [{}, {"min_area": 0.2, "confidence": True}, {"folds": 2}])
def test_flagged_cloud_and_shadow_are_classes_of_the_map(settings, tmp_path):
    path = write_product(products.write_enmap, tmp_path / "enmap")
    if "folds" in settings:
        labels = write_raster(tmp_path / "labels.tif", LABELS)
        settings = settings | {"samples": labels, "recipe": "forest"}
    result = hsgeo.classify(path, report=False, **settings)
    codes = read_raster(result.path).reshape(LABELS.shape)
    shadow_mask = np.arange(LABELS.size).reshape(LABELS.shape) % 3 == 1
    assert_array_equal(codes[CLOUD_MASK], np.where(shadow_mask, 13, 11)[CLOUD_MASK])


def test_landsat_metadata_file_is_a_scene_and_not_a_table(tmp_path):
    path = products.write_landsat(tmp_path, simulate_reflectance(7), CLOUD_MASK)
    assert read_raster(hsgeo.cover(path, report=False).path).shape == LABELS.shape


@pytest.mark.parametrize("name", ["enmap", "emit", "prisma"])
def test_ingest_converts_a_product_to_a_geotiff(name, tmp_path):
    path = write_product(HYPERSPECTRAL_WRITERS[name], tmp_path / "product")
    expected = hsgeo.open_cube(path)
    actual = hsgeo.open_cube(hsgeo.ingest(path, output=tmp_path / "scene.tif").path)
    assert_allclose(actual[expected["usable"]], expected[expected["usable"]], atol=1e-4)


def test_enmap_zip_inside_its_delivery_archive_is_read(tmp_path):
    write_product(products.write_enmap, tmp_path / "product")
    inner_path = tmp_path / "delivery/ENMAP.HSI.L2A" / products.ENMAP_STEM
    shutil.make_archive(inner_path, "zip", tmp_path / "product")
    path = shutil.make_archive(tmp_path / "dims_op_oc_oc-en_1_1", "gztar", tmp_path / "delivery")
    actual = read_reflectance(open_scene(path, SceneOptions(quality_mask=False)))
    assert_allclose(actual, simulate_reflectance(), atol=2e-5)


@pytest.mark.parametrize("form", ["stored zip", "tar"])
def test_uncompressed_archive_is_read_in_place(form, tmp_path, monkeypatch):
    main_file = write_product(products.write_enmap, tmp_path / "product")
    path = package_product(main_file, tmp_path / "product", form)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert open_scene(path, SceneOptions()).grid.width == 30


def test_missing_quality_file_is_reported(tmp_path, caplog):
    path = write_product(products.write_emit, tmp_path / "product")
    next(path.parent.glob("*MASK*")).unlink()
    assert np.isfinite(read_reflectance(open_scene(path, SceneOptions()))[:, CLOUD_MASK]).all()
    assert "EMIT_L2A_MASK" in caplog.text


def test_main_file_selects_one_of_several_scenes(tmp_path):
    path = write_product(products.write_enmap, tmp_path / "product")
    products.write_desis(path.parent, simulate_reflectance() / 2, WAVELENGTH_NM, CLOUD_MASK)
    assert np.nanmax(read_reflectance(open_scene(path, SceneOptions()))) > 0.5
    with pytest.raises(DataError, match="2 scenes"):
        hsgeo.info(path.parent)


def test_incomplete_product_names_the_missing_file(tmp_path):
    path = products.write_landsat(tmp_path, simulate_reflectance(7), CLOUD_MASK)
    next(tmp_path.glob("*SR_B6*")).unlink()
    with pytest.raises(MissingFileError, match=r"_SR_B6\.TIF"):
        hsgeo.info(path)


@pytest.mark.parametrize("name", ["enmap", "emit", "prisma", "neon"])
def test_truncated_main_file_is_refused(name, tmp_path):
    path = write_product(HYPERSPECTRAL_WRITERS[name], tmp_path / "product")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(FileFormatError, match="truncated"):
        hsgeo.info(path)


def test_other_processing_level_is_refused(tmp_path):
    path = write_product(products.write_prisma, tmp_path / "prisma", level="L2C")
    with pytest.raises(FileFormatError, match=r"L2C.*L2D"):
        hsgeo.info(path)
    write_product(products.write_emit, tmp_path / "emit")
    with pytest.raises(FileFormatError, match=r"Masks.*EMIT_L2A_RFL"):
        hsgeo.info(next(tmp_path.glob("emit/*MASK*")))


def test_real_neon_file_agrees_with_gdal(real_data):
    path = real_data / "products/neon_reflectance.h5"
    cube = open_scene(path, SceneOptions())
    with rasterio.open(f'HDF5:"{path}"://SJER/Reflectance/Reflectance_Data') as dataset:
        expected = dataset.read().transpose(2, 0, 1) / 10000
    with h5py.File(path) as file:
        wavelength_nm = file["SJER/Reflectance/Metadata/Spectral_Data/Wavelength"][()]
    clean_indices = select_clean_bands(cube.bands)
    assert len(clean_indices) > 360
    assert_allclose(read_reflectance(cube)[clean_indices], expected[clean_indices], atol=1e-6)
    assert_allclose(cube.bands.wavelength_nm, wavelength_nm)
    assert (cube.grid.crs, cube.grid.bounds) == ("EPSG:32611", (257000, 4111970, 257030, 4112000))


def test_real_emit_crop_agrees_with_gdal(real_data):
    (path,) = real_data.glob("products/EMIT_L2A_RFL_*.nc")
    with rasterio.open(f'HDF5:"{path}"://reflectance') as dataset:
        expected = dataset.read().transpose(2, 0, 1)
    assert_array_equal(read_reflectance(open_scene(path, SceneOptions())), expected)


def test_real_emit_lookup_table_agrees_with_its_latitudes_and_longitudes(real_data, tmp_path):
    """The real mask file has the geometry. Its positions are written as the reflectance."""
    (source,) = real_data.glob("products/EMIT_L2A_MASK_*.nc")
    shutil.copyfile(source, tmp_path / source.name)
    path = shutil.copyfile(source, tmp_path / source.name.replace("MASK", "RFL"))
    with h5py.File(path, "r+") as file:
        positions = np.dstack([file["location/lon"][()] - 61, file["location/lat"][()] - 36])
        file["reflectance"] = np.float32(positions)
        del file["sensor_band_parameters"]
    cube = open_scene(path, SceneOptions())
    longitude, latitude = read_reflectance(cube)
    row, column = np.nonzero(np.isfinite(longitude))
    x, y = cube.grid.to_map(row + 0.5, column + 0.5)
    errors = np.array([longitude[row, column] + 61 - x, latitude[row, column] + 36 - y])
    errors /= cube.grid.transform.a
    assert len(row) > 40_000
    # The table itself is offset by 0.38 and 0.19 pixels, and selects the nearest pixel.
    assert np.abs(np.median(errors, axis=1)).max() < 0.5
    assert np.percentile(np.abs(errors), 99) < 1.2


def test_real_enmap_metadata_describes_a_simulated_image(real_data, tmp_path):
    """The real archive has empty images, so one is simulated."""
    archive = real_data / "products/enmap_L2A_gtif_qualification.zip"
    with pytest.raises(TruncatedFileError, match=r"SPECTRAL_IMAGE\.TIF .* is empty"):
        hsgeo.info(archive)
    shutil.unpack_archive(archive, tmp_path)
    (metadata,) = tmp_path.glob("*/*METADATA.XML")
    stored = np.random.default_rng(0).integers(500, 4000, (218, 8, 8), np.int16)
    write_raster(str(metadata).replace("METADATA.XML", "SPECTRAL_IMAGE.TIF"), stored)
    cube = open_scene(metadata, SceneOptions(quality_mask=False))
    parts = metadata.read_text().split("<wavelengthCenterOfBand>")[1:]
    assert cube.bands.wavelength_nm.tolist() == [float(part.split("<")[0]) for part in parts]
    assert cube.bands.fwhm_nm[0] == 6.93
    assert_allclose(read_reflectance(cube), stored / 10000, atol=1e-6)

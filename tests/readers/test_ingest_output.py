"""The output of 'hsgeo ingest', and direct use of Level-1 products by other commands."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import rasterio

import hsgeo
from hsgeo.cli.main import run_command_line
from hsgeo.core.sensors import GF5B
from hsgeo.readers.ahsi.reader import open_level1
from tests.support.level1_products import (
    LIBRADTRAN,
    STEM,
    SUMMER,
    create_archive,
    create_rpcs,
    geolocate_pixels,
    read_scaled_values,
    write_striped_product,
)


def test_output_embeds_all_metadata_without_sidecars(ingested_scene):
    with rasterio.open(ingested_scene.path) as scene:
        assert scene.files == [str(ingested_scene.path)]
        assert (scene.block_shapes[0], scene.compression.name) == ((256, 256), "zstd")
        assert (scene.nodata, set(scene.scales), scene.dtypes[0]) == (-32768, {1e-4}, "int16")
        assert scene.descriptions[2] == "band 3 (395.5971 Nanometers)"
        assert scene.tags(3, "IMAGERY") == {
            "CENTRAL_WAVELENGTH_UM": "0.3955971",
            "FWHM_UM": "0.0043300",
        }
        assert scene.tags(3) == {
            "wavelength": "395.5971",
            "wavelength_units": "Nanometers",
            "fwhm": "4.3300",
            "bbl": "1",
        }
        assert scene.tags(195)["bbl"] == "0"
        assert scene.tags()["HSGEO_SOURCE"] == STEM
        assert scene.tags()["HSGEO_AEROSOL"] == "0.13"


def test_info_reads_sensor_and_bad_bands_from_output(ingested_scene):
    info = hsgeo.info(ingested_scene.path)
    assert (info["sensor"], info["clean_bands"], info["simulated"]) == ("GF-5B AHSI", 283, True)
    assert info["bad_bands"] == GF5B.number[~ingested_scene.bands.usable].tolist()


def test_deflate_and_zstd_store_identical_values(product, ingested_scene, tmp_path):
    scene = hsgeo.ingest(product, output=tmp_path / "out.tif", compress="deflate", workers=1)
    np.testing.assert_array_equal(
        read_scaled_values(scene.path), read_scaled_values(ingested_scene.path)
    )
    with rasterio.open(scene.path) as dataset:
        assert dataset.compression.name == "deflate"


@pytest.mark.parametrize("interleave", ["band", "pixel"])
def test_lazy_product_cube_equals_written_scene(interleave, tmp_path):
    directory = write_striped_product(tmp_path / "in", shape=(40, 400), interleave=interleave)
    scene = hsgeo.ingest(directory, output=tmp_path / "out.tif")
    lazy_cube = hsgeo.open_cube(directory)
    assert lazy_cube.data.npartitions > 1
    np.testing.assert_array_equal(lazy_cube, hsgeo.open_cube(scene.path))


def test_cli_reports_origin_of_atmospheric_parameters(product, tmp_path, capsys):
    assert run_command_line(["ingest", str(product), "-o", str(tmp_path / "out.tif")]) == 0
    captured = capsys.readouterr()
    assert "water vapour (retrieved) and an aerosol optical depth of 0.13 (assumed)" in captured.err
    assert "surface reflectance, simulated" in captured.out


def test_existing_output_is_not_overwritten(run_cli, product, tmp_path):
    (tmp_path / "out.tif").write_text("existing content")
    assert "overwrite" in run_cli("ingest", product, "-o", "out.tif")["message"]
    assert (tmp_path / "out.tif").read_text() == "existing content"


def test_train_and_classify_accept_a_level1_product(run_cli, product, ingested_scene, tmp_path):
    row, column = (axis.ravel() for axis in np.mgrid[2:28:3, 3:36:6])
    lon, lat = geolocate_pixels(
        create_rpcs((30, 36), view_zenith=SUMMER["view_zenith"]), row, column
    )
    labels = np.array(list(LIBRADTRAN["reflectance"]))[column // 6]
    pd.DataFrame({"lon": lon, "lat": lat, "cover": labels}).to_csv("samples.csv", index=False)
    archive = create_archive(product, tmp_path / f"{STEM}.tar.gz")

    train_options = ["--target", "cover", "--recipe", "forest", "--folds", 0, "--no-report"]
    assert run_cli("train", "samples.csv", "--scene", archive, *train_options, "-o", "m.hsmodel")[
        "files"
    ]
    classify_options = ["--model", "m.hsmodel", "--no-report"]
    direct = run_cli("classify", archive, *classify_options)
    staged = run_cli("classify", ingested_scene.path, *classify_options, "-o", "staged.tif")

    assert (tmp_path / f"{STEM}_classes.tif").samefile(direct["map"])
    np.testing.assert_array_equal(
        read_scaled_values(direct["map"]), read_scaled_values(staged["map"])
    )
    stripe_km2 = 30 * 6 * 0.03**2
    assert [area["area_km2"] for area in direct["areas"][:6]] == pytest.approx(
        [stripe_km2] * 6, rel=0.04
    )


def list_modules_imported_by_info(path):
    """Run `hsgeo.info` on `path` in a new process, and return the names of its modules."""
    script = "import sys, hsgeo.cli.main; hsgeo.info(sys.argv[1]); print(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", script, path], text=True).split()


def test_ingestion_modules_are_imported_only_for_level1_products(product, ingested_scene):
    module = open_level1.__module__
    package_prefix = module.rpartition(".")[0] + "."
    assert module in list_modules_imported_by_info(product)
    geotiff_modules = list_modules_imported_by_info(ingested_scene.path)
    assert [name for name in geotiff_modules if name.startswith(package_prefix)] == []

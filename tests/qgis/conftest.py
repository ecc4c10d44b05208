"""Fixtures that install the plugin in QGIS, with conflicting variables and Chinese paths."""

import os
import shutil
import sys

import pytest
import rasterio
from qgis_profile import QGIS_PROCESS, Profile, build_plugin

import hsgeo

collect_ignore = ["conftest.py", "desktop_scenarios.py"]


@pytest.fixture(scope="session")
def plugin_zip(tmp_path_factory):
    repository_url = "https://example.org/hsgeo"
    options = ["--repository", repository_url, "--email", "maintainer@example.org"]
    return build_plugin(tmp_path_factory.mktemp("dist"), *options)


@pytest.fixture(scope="session")
def conflicting_variables(tmp_path_factory):
    """Environment variables that each break hsgeo if it inherits them."""
    directory = tmp_path_factory.mktemp("conflicting")
    (directory / "numpy.py").write_text("raise ImportError('the NumPy of another Python')")
    (directory / "proj.db").write_text("the database of another PROJ")
    return dict.fromkeys(["PYTHONHOME", "PYTHONPATH", "PROJ_DATA"], str(directory))


@pytest.fixture(scope="session")
def profile_factory(tmp_path_factory, conflicting_variables):
    """A factory of empty profiles, whose QGIS sets `conflicting_variables` after startup."""
    if os.name == "nt":
        pytest.skip("Wine has no QGIS: these tests drive the Linux build through xvfb")
    if not (QGIS_PROCESS and shutil.which("xvfb-run")):
        abort = pytest.fail if os.environ.get("HSGEO_REQUIRE_QGIS") else pytest.skip
        abort("the plugin was not tested in QGIS: install qgis and xvfb")
    startup = tmp_path_factory.mktemp("startup") / "startup.py"
    startup.write_text(f"import os; os.environ.update({conflicting_variables!r})")
    return lambda: Profile(
        tmp_path_factory.mktemp("qgis") / "用户 配置", PYQGIS_STARTUP=str(startup)
    )


@pytest.fixture(scope="session")
def qgis(profile_factory, plugin_zip):
    """A profile with the plugin, configured to use the interpreter that runs the tests."""
    profile = profile_factory().install_plugin(plugin_zip)
    profile.run_algorithm("hsgeo:setup", EXISTING=sys.executable)
    return profile


@pytest.fixture(scope="session")
def data_directory(simulated_directory, tmp_path_factory):
    """The simulated files, with a map.tif, a synthetic soil.csv and its soil.hsmodel.

    large.vrt is a scene that is slow enough to interrupt.
    """
    directory = shutil.copytree(
        simulated_directory, tmp_path_factory.mktemp("data") / "荒漠化 数据"
    )
    hsgeo.classify(
        directory / "scene.tif", model=directory / "model.hsmodel", output=directory / "map.tif"
    )
    soil = hsgeo.extract(directory / "samples.gpkg", scene=directory / "scene.tif")
    soil.insert(0, "有机质", 100 * soil.iloc[:, -50:-20].mean(axis=1))
    soil.insert(0, "盐分", 10 * soil.iloc[:, 30:60].mean(axis=1))
    soil.to_csv(directory / "soil.csv", index=False)
    fast_options = {"recipe": "plsr", "folds": 2, "report": False}
    hsgeo.train(
        soil, target="有机质", unit="g/kg", output=directory / "soil.hsmodel", **fast_options
    )
    with rasterio.open(directory / "scene.tif") as scene:
        bands = "".join(
            f'<VRTRasterBand dataType="Int16" band="{band}">'
            f'<Metadata><MDI key="wavelength">{scene.tags(band)["wavelength"]}</MDI></Metadata>'
            '<SimpleSource><SourceFilename relativeToVRT="1">scene.tif</SourceFilename>'
            f'<SourceBand>{band}</SourceBand><SrcRect xOff="0" yOff="0" xSize="64" ySize="64"/>'
            '<DstRect xOff="0" yOff="0" xSize="4096" ySize="4096"/></SimpleSource></VRTRasterBand>'
            for band in scene.indexes
        )
        geotransform = ",".join(map(str, scene.transform.to_gdal()))
        (directory / "large.vrt").write_text(
            f'<VRTDataset rasterXSize="4096" rasterYSize="4096"><SRS>{scene.crs}</SRS>'
            f"<GeoTransform>{geotransform}</GeoTransform>{bands}</VRTDataset>"
        )
    return directory


@pytest.fixture
def output_directory(tmp_path):
    (tmp_path / "结果 输出").mkdir()
    return tmp_path / "结果 输出"

"""Run every algorithm through qgis_process, and compare with hsgeo's direct output."""

import os
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from process_monitor import find_writer_pids, has_staged_raster

import hsgeo
from tests.support.products import write_emit


def read_pixels(path):
    with rasterio.open(path) as dataset:
        return dataset.read()


def wait_until(condition, timeout_s):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("name", ["PYTHONHOME", "PYTHONPATH", "PROJ_DATA"])
def test_conflicting_variable_breaks_unisolated_interpreter(conflicting_variables, name):
    command = [sys.executable, "-c", "import rasterio; rasterio.CRS.from_epsg(32650)"]
    variables = os.environ | {name: conflicting_variables[name]}
    assert subprocess.run(command, env=variables, capture_output=True).returncode


def test_classify_potsdam_matches_cli(qgis, real_data, output_directory, run_cli):
    scene, samples = (
        real_data / "potsdam" / name for name in ("scene.tif", "landcover_points.gpkg")
    )
    # QGIS writes statistics beside a raster that it opens, so it gets links to the files.
    for file in (scene, samples):
        (output_directory / file.name).symlink_to(file)
    result = qgis.run_algorithm(
        "hsgeo:classify",
        SCENE=output_directory / scene.name,
        SAMPLES=output_directory / samples.name,
        TARGET="level_2",
        FOLDS=2,
        OUTPUT=output_directory / "波茨坦.tif",
    )
    training_options = "--samples", samples, "--target", "level_2", "--folds", 2
    run_cli("classify", scene, *training_options, "-o", "map.tif")
    assert (output_directory / "波茨坦.tif").read_bytes() == Path("map.tif").read_bytes()
    assert Path(result.results["AREAS"]).read_bytes() == Path("map.areas.csv").read_bytes()
    assert "57 samples used, 63 dropped" in result.log


def test_classify_with_saved_model_matches_api(qgis, data_directory, output_directory):
    scene, model = data_directory / "scene.tif", data_directory / "model.hsmodel"
    results = qgis.run_algorithm(
        "hsgeo:classify", SCENE=scene, MODEL=model, OUTPUT=output_directory / "地图.tif"
    ).results
    assert np.array_equal(read_pixels(results["OUTPUT"]), read_pixels(data_directory / "map.tif"))
    assert Path(results["AREAS"]).read_bytes() == (data_directory / "map.areas.csv").read_bytes()
    assert Path(results["REPORT"]) == output_directory / "地图.report.html"


def test_grade_map_suggests_points_and_change_matches_api(qgis, data_directory, output_directory):
    result = qgis.run_algorithm(
        "hsgeo:classify",
        SCENE=data_directory / "scene.tif",
        SUGGEST=30,
        OUTPUT=output_directory / "初.tif",
    )
    assert "only in drylands" in result.log
    assert hsgeo.info(result.results["SUGGESTED"])["samples"] == 30

    maps = {"BEFORE": data_directory / "map.tif", "AFTER": output_directory / "初.tif"}
    results = qgis.run_algorithm(
        "hsgeo:change", **maps, OUTPUT=output_directory / "变化.tif"
    ).results
    hsgeo.change(*maps.values(), output=output_directory / "expected.tif")
    assert Path(results["NET"]).read_bytes() == (output_directory / "expected.net.csv").read_bytes()


def test_cover_matches_api(qgis, data_directory, output_directory):
    scene = data_directory / "scene.tif"
    result = qgis.run_algorithm("hsgeo:cover", SCENE=scene, OUTPUT=output_directory / "盖度.tif")
    hsgeo.cover(scene, output=output_directory / "expected.tif")
    expected = (output_directory / "expected.areas.csv").read_bytes()
    assert Path(result.results["AREAS"]).read_bytes() == expected


def test_train_accepts_extracted_table(qgis, data_directory, output_directory):
    samples, scene, table = (
        data_directory / "samples.gpkg",
        data_directory / "scene.tif",
        output_directory / "光谱.csv",
    )
    extracted = qgis.run_algorithm(
        "hsgeo:extract", SAMPLES=samples, SCENE=scene, PLOT_BY="cover", OUTPUT=table
    )
    assert "yellow sand" in Path(extracted.results["PLOT"]).read_text("utf-8")
    hsgeo.extract(samples, scene=scene, output=output_directory / "expected.csv")
    assert table.read_bytes() == (output_directory / "expected.csv").read_bytes()

    result = qgis.run_algorithm(
        "hsgeo:train",
        SAMPLES=table,
        TARGET="field_1",  # what QGIS calls "cover" in a table whose header has numbers
        RECIPE="forest",
        SETTINGS="forest.trees=3; forest.depth=4",
        FOLDS=2,
        OUTPUT=output_directory / "模型.hsmodel",
    )
    model = hsgeo.load_model(result.results["OUTPUT"])
    forest = tomllib.loads(model.record.recipe)["steps"][-1]
    assert (forest["trees"], forest["depth"], model.record.folds) == (3, 4, 2)
    assert f"accuracy {model.validation.overall_accuracy:.3f}" in result.log


def test_multi_target_table_prediction_matches_api(qgis, data_directory, output_directory):
    table, model = data_directory / "soil.csv", output_directory / "土壤.hsmodel"
    contents = {"TARGET": "盐分;有机质", "UNIT": "%; g/kg", "TASK": "regression"}
    log = qgis.run_algorithm(
        "hsgeo:train", SAMPLES=table, **contents, RECIPE="plsr", FOLDS=2, OUTPUT=model
    ).log
    assert "盐分 %: R2 " in log
    assert "有机质 g/kg: R2 " in log

    qgis.run_algorithm(
        "hsgeo:predicttable",
        SPECTRA=table,
        MODEL=model,
        LEVEL=0.5,
        OUTPUT=output_directory / "预测.csv",
    )
    hsgeo.predict(table, model=model, level=0.5, output=output_directory / "expected.csv")
    assert (output_directory / "预测.csv").read_bytes() == (
        output_directory / "expected.csv"
    ).read_bytes()


def test_predict_scene_matches_api(qgis, data_directory, output_directory):
    scene, model, expected = (
        data_directory / "scene.tif",
        data_directory / "soil.hsmodel",
        output_directory / "expected.tif",
    )
    values = {"SCENE": scene, "MODEL": model, "BREAKS": "-5,20,30", "BARE_SOIL": "yes"}
    results = qgis.run_algorithm(
        "hsgeo:predict", **values, OUTPUT=output_directory / "含量.tif"
    ).results
    hsgeo.predict(scene, model=model, breaks=[-5, 20, 30], bare_soil=True, output=expected)
    assert np.array_equal(read_pixels(results["OUTPUT"]), read_pixels(expected), equal_nan=True)
    assert (
        Path(results["AREAS"]).read_bytes()
        == (output_directory / "expected.areas.csv").read_bytes()
    )
    assert hsgeo.areas(results["GRADES"]).legend.names[0] == "below -5 g/kg"


def test_ingest_matches_api(qgis, output_directory, monkeypatch):
    from tests.support.level1_products import create_archive, write_striped_product

    directory, archive = (
        write_striped_product(output_directory / "一级 产品"),
        output_directory / "一级 产品.tar.gz",
    )
    create_archive(directory, archive)
    log = qgis.run_algorithm(
        "hsgeo:ingest", DELIVERY=archive, AEROSOL=0, OUTPUT=output_directory / "反射率.tif"
    ).log
    expected = hsgeo.ingest(directory, aerosol=0, output=output_directory / "expected.tif")
    assert np.array_equal(read_pixels(output_directory / "反射率.tif"), read_pixels(expected.path))
    assert "The scene contains surface reflectance." in log


@pytest.mark.parametrize("parameter", ["SCENE_FILE", "SCENE_DIRECTORY", "SCENE"])
def test_product_is_a_file_a_directory_or_a_subdataset(
    parameter, qgis, data_directory, output_directory
):
    cube = hsgeo.open_cube(data_directory / "scene.tif")[:, :24, :24]
    (directory := output_directory / "产品").mkdir()
    cloud_mask = np.eye(24, dtype=bool)
    path = write_emit(directory, cube.to_numpy(), cube["wavelength"].to_numpy(), cloud_mask)
    # qgis_process loads a subdataset only as a layer of a project.
    (project := output_directory / "project.qgs").write_text(
        '<qgis version="3.22.0"><projectlayers><maplayer type="raster"><id>emit</id>'
        f'<datasource>HDF5:"{path}"://reflectance</datasource><layername>emit</layername>'
        "<provider>gdal</provider></maplayer></projectlayers></qgis>",
        encoding="utf-8",
    )
    source = {"SCENE_FILE": path, "SCENE_DIRECTORY": directory, "SCENE": "emit"}[parameter]
    model, output = data_directory / "model.hsmodel", output_directory / "map.tif"
    values = {parameter: source, "MODEL": model, "OUTPUT": output}
    qgis.run_algorithm("hsgeo:classify", project=project, **values)
    expected = hsgeo.classify(path, model=model, output=output_directory / "expected.tif")
    assert np.array_equal(read_pixels(output), read_pixels(expected.path))


def test_denoise_matches_api(qgis, data_directory, output_directory):
    qgis.run_algorithm(
        "hsgeo:denoise", SCENE=data_directory / "scene.tif", OUTPUT=output_directory / "去噪.tif"
    )
    expected = hsgeo.denoise(data_directory / "scene.tif", output=output_directory / "expected.tif")
    assert np.array_equal(
        read_pixels(output_directory / "去噪.tif"), read_pixels(expected), equal_nan=True
    )


def test_areas_overwrites_only_with_overwrite_set(qgis, data_directory, output_directory):
    values = {"MAP": data_directory / "map.tif", "OUTPUT": output_directory / "面积.csv"}
    values["OUTPUT"].write_text("existing content")
    assert '"Replace existing outputs"' in qgis.try_algorithm("hsgeo:areas", **values).log
    assert values["OUTPUT"].read_text() == "existing content"
    qgis.run_algorithm("hsgeo:areas", **values, OVERWRITE=True)
    assert values["OUTPUT"].read_bytes() == (data_directory / "map.areas.csv").read_bytes()


def test_table_output_requires_csv_suffix(qgis, data_directory, output_directory):
    result = qgis.try_algorithm(
        "hsgeo:areas", MAP=data_directory / "map.tif", OUTPUT=output_directory / "areas.gpkg"
    )
    assert "Use a file name that ends in .csv" in result.log
    assert list(output_directory.iterdir()) == []


def test_extra_arguments_are_passed_verbatim(qgis, data_directory, output_directory):
    legend = output_directory / r"图例 #1 \t $(x).csv"
    names = pd.read_csv(data_directory / "map.areas.csv")["class"][:7]
    rows = [f"{code},第{code}类,{name}\n" for code, name in enumerate(names, 1)]
    legend.write_text("code,class,aliases\n" + "".join(rows), "gbk")
    extra = f'--legend "{legend}" --encoding gbk'
    qgis.run_algorithm(
        "hsgeo:areas",
        MAP=data_directory / "map.tif",
        EXTRA=extra,
        OUTPUT=output_directory / "areas.csv",
    )
    assert pd.read_csv(output_directory / "areas.csv")["class"][0] == "第1类"


def test_samples_and_model_are_mutually_exclusive(qgis, data_directory, output_directory):
    values = {"SAMPLES": data_directory / "samples.gpkg", "MODEL": data_directory / "model.hsmodel"}
    result = qgis.try_algorithm(
        "hsgeo:classify",
        SCENE=data_directory / "scene.tif",
        **values,
        OUTPUT=output_directory / "a.tif",
    )
    assert result.status
    assert 'Set only one of "Model", "Samples" and' in result.log


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"], ids=["Ctrl-C", "crash"])
def test_qgis_termination_stops_hsgeo_and_removes_files(
    qgis, data_directory, output_directory, signal_name
):
    values = {"SCENE": data_directory / "large.vrt", "MODEL": data_directory / "model.hsmodel"}
    with qgis.start_algorithm(
        "hsgeo:classify", **values, OUTPUT=output_directory / "map.tif"
    ) as process:
        wait_until(lambda: has_staged_raster(output_directory), 60)
        assert find_writer_pids(output_directory)
        process.send_signal(signal.Signals[signal_name])
        wait_until(lambda: not find_writer_pids(output_directory), 5)
    assert list(output_directory.iterdir()) == []


def test_closing_stdin_stops_hsgeo_and_removes_files(data_directory, output_directory):
    arguments = [
        data_directory / "large.vrt",
        "--model",
        data_directory / "model.hsmodel",
        "-o",
        output_directory / "map.tif",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "hsgeo", "classify", *arguments],
        env=os.environ | {"HSGEO_LIFELINE": "stdin"},
        stdin=subprocess.PIPE,
    ) as process:
        wait_until(lambda: has_staged_raster(output_directory), 60)
        process.stdin.close()
        assert process.wait(5) == 130
    assert list(output_directory.iterdir()) == []

"""Scenarios that run inside the QGIS desktop and write their observations to results.json."""

import json
import os
import shutil
import signal
import sys
import time
import traceback
from pathlib import Path

import processing
import pyplugin_installer
from processing.core.ProcessingResults import resultsList
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from processing.modeler.ModelerUtils import ModelerUtils
from qgis import core
from qgis.PyQt.QtCore import QEventLoop, QTimer
from qgis.PyQt.QtWidgets import QTextEdit
from qgis.utils import iface

sys.path.append(os.environ["TESTS"])
from process_monitor import find_writer_pids, has_staged_raster, list_open_files

DATA_DIRECTORY, OUTPUT_DIRECTORY = Path(os.environ["DATA"]), Path(os.environ["OUT"])
SCENE, MODEL = str(DATA_DIRECTORY / "scene.tif"), str(DATA_DIRECTORY / "model.hsmodel")
FAST_TRAINING = {"RECIPE": "forest", "SETTINGS": "forest.trees=5", "FOLDS": 0}
project, registry = core.QgsProject.instance(), core.QgsApplication.processingRegistry()


def install_plugin(directory):
    pyplugin_installer.instance().installFromZipFile(os.environ["PLUGIN"])
    processing.run("hsgeo:setup", {"EXISTING": os.environ["HSGEO_PYTHON"]})
    return {
        algorithm.name(): {
            parameter.name(): {
                "help": parameter.help(),
                "default": parameter.defaultValue() if parameter.type() == "enum" else None,
                "options": parameter.options() if parameter.type() == "enum" else None,
            }
            for parameter in algorithm.parameterDefinitions()
        }
        for algorithm in registry.providerById("hsgeo").algorithms()
    }


def list_flags(directory):
    from hsgeo_qgis.algorithms import COMMANDS

    return [
        [command.subcommand, parameter.flag]
        for command in COMMANDS
        for parameter in (*command.inputs.parameters, command.output)
        if parameter.flag
    ]


def classify_selection(directory):
    """Classify from two selected classes of a memory layer, with temporary outputs."""
    layer = open_samples().materialize(core.QgsFeatureRequest())
    project.addMapLayer(layer)
    layer.selectByExpression("cover IN ('yellow sand', 'lush vegetation')")
    selected = core.QgsProcessingFeatureSourceDefinition(layer.id(), True)
    values = {"SCENE": SCENE, "SAMPLES": selected, "TARGET": "cover", **FAST_TRAINING}
    log = run_in_dialog("hsgeo:classify", values | {"WRITE_CONFIDENCE": True})
    return {
        "log": log,
        "layers": describe_project_layers(),
        "reports": [report.filename for report in resultsList.getResults()],
    }


def overwrite_open_map(directory):
    """Write over a map that is open in the project."""
    shutil.copy(DATA_DIRECTORY / "map.tif", directory)
    iface.addRasterLayer(str(directory / "map.tif"))
    two_classes = open_samples()
    two_classes.setSubsetString("cover IN ('yellow sand', 'lush vegetation')")
    values = {
        "SCENE": SCENE,
        "SAMPLES": two_classes,
        "TARGET": "cover",
        **FAST_TRAINING,
        "OVERWRITE": True,
    }
    processing.runAndLoadResults("hsgeo:classify", values | {"OUTPUT": str(directory / "map.tif")})
    (layer,) = list_raster_layers()
    block = layer.dataProvider().block(1, layer.extent(), layer.width(), layer.height())
    return {
        "legend": [entry.value for entry in layer.renderer().classes()],
        "pixels": sorted(set(bytes(block.data()))),
    }


def release_open_layers(directory):
    """Record the open files during a run that replaces them, and the layers after a failed run."""
    values = {"SCENE": SCENE, "MODEL": MODEL, "OUTPUT": str(directory / "map.tif")}
    processing.runAndLoadResults("hsgeo:classify", values)
    (raster,) = list_raster_layers()
    raster.renderer().setOpacity(0.5)
    observations = {"open_before": list_open_files(directory), "before": describe_project_layers()}

    def observe_when_running():
        if not find_writer_pids(directory):
            QTimer.singleShot(20, observe_when_running)
            return
        observations["open_during"] = list_open_files(directory)
        project.write(str(directory / "project.qgs"))
        observations["saved_project"] = (directory / "project.qgs").read_text("utf-8")

    observe_when_running()
    observations["log"] = run_in_dialog("hsgeo:classify", values)  # fails without OVERWRITE
    return observations | {
        "after": describe_project_layers(),
        "opacity": raster.renderer().opacity(),
    }


def list_raster_layers():
    return [item for item in project.mapLayers().values() if isinstance(item, core.QgsRasterLayer)]


def denoise_scene(directory):
    processing.runAndLoadResults("hsgeo:denoise", {"SCENE": SCENE, "OUTPUT": "TEMPORARY_OUTPUT"})
    (layer,) = project.mapLayers().values()
    return {
        "bands": [layer.bandName(band) for band in layer.renderer().usesBands()],
        "red_maximum": layer.renderer().redContrastEnhancement().maximumValue(),
    }


def predict_contents(directory):
    """Map a content, and predict for a layer of points that has spectra."""
    model = str(DATA_DIRECTORY / "soil.hsmodel")
    run_in_dialog("hsgeo:predict", {"SCENE": SCENE, "MODEL": model})
    (layer,) = list_raster_layers()
    uri = f"{(DATA_DIRECTORY / 'soil.csv').as_uri()}?xField=lon&yField=lat&crs=EPSG:4326"
    points = project.addMapLayer(core.QgsVectorLayer(uri, "soil", "delimitedtext"))
    run_in_dialog("hsgeo:predicttable", {"SPECTRA": points.id(), "MODEL": model})
    project.removeMapLayer(points)
    return {"renderer": layer.renderer().type(), "layers": describe_project_layers()}


def extract_modified_layers(directory):
    """Extract spectra for layers that differ from their files."""

    def extract_spectra(source):
        output = str(directory / f"{len(list(directory.iterdir()))}.csv")
        processing.run("hsgeo:extract", {"SCENE": SCENE, "SAMPLES": source, "OUTPUT": output})
        return output

    filtered, edited = open_samples(), open_samples()
    filtered.setSubsetString("cover = 'yellow sand'")
    edited.startEditing()
    for feature in edited.getFeatures():
        edited.changeAttributeValue(feature.id(), edited.fields().indexOf("cover"), "黄沙")
    outputs = {"filtered": extract_spectra(filtered), "edited": extract_spectra(edited)}
    edited.rollBack()

    # A merge repeats each "fid", and a filtered table has no geometry.
    merge = {"LAYERS": [filtered, filtered], "OUTPUT": "memory:"}
    outputs["merged"] = extract_spectra(processing.run("native:mergevectorlayers", merge)["OUTPUT"])
    table = core.QgsVectorLayer(outputs["edited"], "光谱")
    table.setSubsetString("FID <= 4")  # QGIS parses the header as the first row
    return outputs | {"table": extract_spectra(table)}


def train_on_spectra_table(directory):
    """Load a table of spectra as a result, then manually, and train on a selection of it."""
    table = str(directory / "spectra.csv")
    values = {"SCENE": SCENE, "SAMPLES": open_samples(), "OUTPUT": table}
    processing.runAndLoadResults("hsgeo:extract", values)
    (result,) = project.mapLayers().values()
    manual_layer = iface.addVectorLayer(
        shutil.copy(table, str(directory / "copy.csv")), "copy", "ogr"
    )
    manual_layer.selectByIds(list(range(2, 102)))
    selected = core.QgsProcessingFeatureSourceDefinition(manual_layer.id(), True)
    values = {"SAMPLES": selected, "TARGET": ["field_1"], **FAST_TRAINING, "WRITE_REPORT": False}
    return {"fields": result.fields().names(), "log": run_in_dialog("hsgeo:train", values)}


def train_on_points(directory):
    values = {"SCENE": SCENE, "SAMPLES": open_samples(), "TARGET": ["cover"], **FAST_TRAINING}
    output = {"FOLDS": 2, "OUTPUT": str(directory / "model.hsmodel")}
    processing.runAndLoadResults("hsgeo:train", values | output)
    (layer,) = project.mapLayers().values()
    rules = layer.renderer().rootRule().children()
    return {"count": layer.featureCount(), "rules": [rule.label() for rule in rules]}


def train_on_wide_table(directory):
    """Train on a subset of a table that exceeds QGIS's column limit."""
    row = ",".join(["cover", *map(str, range(350, 2501))])
    (directory / "asd.csv").write_text(f"{row}\n" * 4)
    table = core.QgsVectorLayer(str(directory / "asd.csv"), "asd")
    table.setSubsetString("FID <= 2")
    project.addMapLayer(table)
    return {"log": run_in_dialog("hsgeo:train", {"SAMPLES": table.id(), "TARGET": ["cover"]})}


def run_batch(directory):
    rows = [
        {"MAP": str(DATA_DIRECTORY / "map.tif"), "OUTPUT": str(directory / f"{name}.csv")}
        for name in "甲乙"
    ]
    window = create_batch_dialog("hsgeo:areas", rows)
    window.runButton().click()
    wait_until(window.runButton().isEnabled)
    sources = [layer.source() for layer in project.mapLayers().values()]
    return {"loaded": [Path(source.partition("|")[0]).name for source in sources]}


def run_model_chain(directory):
    """Train, then classify with that model. The model is saved and read back before it is run."""
    source = core.QgsProcessingModelChildParameterSource
    model = core.QgsProcessingModelAlgorithm("chain", "tests")

    def add_child(name, **values):
        child = core.QgsProcessingModelChildAlgorithm(f"hsgeo:{name}")
        child.setChildId(name)
        for key, value in values.items():
            parameter_source = value if isinstance(value, source) else source.fromStaticValue(value)
            child.addParameterSources(key, [parameter_source])
        model.addChildAlgorithm(child)
        return model.childAlgorithm(name)

    add_child(
        "train",
        SCENE=SCENE,
        SAMPLES=str(DATA_DIRECTORY / "samples.gpkg"),
        TARGET="cover",
        **FAST_TRAINING,
    )
    classify_child = add_child(
        "classify", SCENE=SCENE, MODEL=source.fromChildOutput("train", "OUTPUT")
    )
    output = core.QgsProcessingModelOutput("Map")
    output.setChildId("classify")
    output.setChildOutputName("OUTPUT")
    classify_child.setModelOutputs({"Map": output})
    model.updateDestinationParameters()
    model.toFile(str(Path(ModelerUtils.modelsFolders()[0], "chain.model3")))
    registry.providerById("model").refreshAlgorithms()
    return {"log": run_in_dialog("model:chain", {}), "layers": describe_project_layers()}


def cancel_run(directory):
    window = processing.createAlgorithmDialog("hsgeo:classify", build_large_scene_values(directory))
    return cancel_during_write(window, directory)


def cancel_suspended_run(directory):
    """Cancel while hsgeo is unresponsive, as during a long call into compiled code."""
    window = processing.createAlgorithmDialog("hsgeo:classify", build_large_scene_values(directory))
    return cancel_during_write(window, directory, suspend=True)


def cancel_batch_run(directory):
    return cancel_during_write(
        create_batch_dialog("hsgeo:classify", [build_large_scene_values(directory)]), directory
    )


def open_samples():
    return core.QgsVectorLayer(str(DATA_DIRECTORY / "samples.gpkg"), "样点 2024")


def build_large_scene_values(directory):
    return {
        "SCENE": str(DATA_DIRECTORY / "large.vrt"),
        "MODEL": MODEL,
        "OUTPUT": str(directory / "map.tif"),
    }


def run_in_dialog(algorithm, values):
    window = processing.createAlgorithmDialog(algorithm, values)
    finished = []
    window.algorithmFinished.connect(lambda *_: finished.append(True))
    window.show()
    window.runButton().click()
    wait_until(lambda: finished and window.runButton().isEnabled())
    return window.findChild(QTextEdit, "txtLog").toPlainText()


def create_batch_dialog(algorithm, rows):
    window = BatchAlgorithmDialog(registry.createAlgorithmById(algorithm), iface.mainWindow())
    panel = window.mainWidget()
    panel.checkLoadLayersOnCompletion.setChecked(True)
    while panel.batchRowCount() < len(rows):
        panel.addRow()
    for row_index, values in enumerate(rows):
        for name, value in values.items():
            column = panel.parameter_to_column[name]
            if name == "OUTPUT":
                panel.tblParameters.cellWidget(row_index + 1, column).setValue(value)
            else:
                panel.wrappers[row_index][column].setParameterValue(
                    value, core.QgsProcessingContext()
                )
    return window


def cancel_during_write(window, directory, suspend=False):
    observations = {}

    def cancel_when_writing():
        if not has_staged_raster(directory):
            QTimer.singleShot(20, cancel_when_writing)
            return
        observations["running"] = find_writer_pids(directory)
        if suspend:
            os.kill(observations["running"][0], signal.SIGSTOP)
        observations["cancel_time"] = time.monotonic()
        window.cancelButton().click()

    window.show()
    cancel_when_writing()
    window.runButton().click()
    wait_until(lambda: "cancel_time" in observations and window.runButton().isEnabled())
    return {
        "seconds": time.monotonic() - observations["cancel_time"],
        "running_before": observations["running"],
        "running_after": find_writer_pids(directory),
        "files": [file.name for file in directory.iterdir()],
        "log": window.findChild(QTextEdit, "txtLog").toPlainText(),
    }


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        loop = QEventLoop()
        QTimer.singleShot(10, loop.quit)
        loop.exec()


def describe_project_layers():
    """Return the legend of each raster and the rows of each table, by layer name."""

    def describe_layer(layer):
        if isinstance(layer, core.QgsRasterLayer):
            return [label for label, _ in layer.legendSymbologyItems()]
        names = layer.fields().names()
        return [dict(zip(names, row.attributes(), strict=True)) for row in layer.getFeatures()]

    return {layer.name(): describe_layer(layer) for layer in project.mapLayers().values()}


def main():
    results = {}
    for scenario in (
        install_plugin,
        list_flags,
        classify_selection,
        overwrite_open_map,
        release_open_layers,
        denoise_scene,
        predict_contents,
        extract_modified_layers,
        train_on_spectra_table,
        train_on_points,
        train_on_wide_table,
        run_batch,
        run_model_chain,
        cancel_run,
        cancel_suspended_run,
        cancel_batch_run,
    ):
        (OUTPUT_DIRECTORY / scenario.__name__).mkdir()
        try:
            results[scenario.__name__] = scenario(OUTPUT_DIRECTORY / scenario.__name__)
        except Exception:
            results[scenario.__name__] = {"traceback": traceback.format_exc()}
        project.removeAllMapLayers()
    (OUTPUT_DIRECTORY / "results.json").write_text(json.dumps(results, default=str))
    os._exit(0)


QTimer.singleShot(0, main)

"""Go from two scenes, samples and townships to every exported file, through qgis_process."""

from pathlib import Path

from tests.support.exports import MAP_EXPORT_NAMES, assert_exports_agree, write_townships


def test_two_scenes_samples_and_townships_to_all_files(
    qgis, quadrant_paths, simulated_directory, output_directory
):
    scenes = {"SCENE": quadrant_paths[0], "MORE_SCENES": quadrant_paths[3]}
    townships = write_townships(output_directory / "乡镇.gpkg")
    zones = {"ZONES": f"{townships}|layername=乡镇", "ZONE_FIELD": "name"}
    model, class_map = output_directory / "m.hsmodel", output_directory / "map.tif"
    qgis.run_algorithm(
        "hsgeo:train",
        SAMPLES=simulated_directory / "samples.gpkg",
        TARGET="cover",
        RECIPE="forest",
        SETTINGS="forest.trees=10",
        FOLDS=2,
        OUTPUT=model,
        **scenes,
    )
    mapped = qgis.run_algorithm("hsgeo:classify", MODEL=model, OUTPUT=class_map, **scenes, **zones)
    assert quadrant_paths[3].name in mapped.log
    for name in MAP_EXPORT_NAMES:
        qgis.run_algorithm("hsgeo:export", MAP=class_map, OUTPUT=output_directory / name, **zones)
    assert_exports_agree(output_directory, mapped.results["AREAS"])

    figures = qgis.run_algorithm("hsgeo:exportmodel", MODEL=model, OUTPUT=output_directory / "图")
    names = {file.name for file in Path(figures.results["OUTPUT"]).iterdir()}
    assert {"methods.txt", "confusion-matrix.pdf", "confusion-matrix.csv"} <= names

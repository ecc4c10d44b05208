"""The algorithms: the hsgeo command behind each, its help, its basic options and its outputs."""

from __future__ import annotations

from html import escape

from .build_info import CLASS_RECIPES, DENOISING_RECIPES, TRAINING_RECIPES
from .command import Command
from .destinations import DirectoryDestination, FileDestination, RasterDestination, TableDestination
from .parameters import Features, File, Raster
from .results import VALIDATION_LAYER_SUFFIX, Sidecar
from .signatures import MODEL_FILE_FILTER, build_inputs, build_output
from .translation import translate_text


def _join_paragraphs(*texts: str) -> str:
    return "".join(f"{translate_text(text)}\n" for text in texts)


def _format_recipe_list(recipes: dict[str, str]) -> str:
    lines = (
        f"<b>{escape(name)}</b>: {escape(translate_text(text))}" for name, text in recipes.items()
    )
    return _join_paragraphs("<b>The recipes:</b>", *lines)


_MAP_HELP = translate_text("A GeoTIFF. Its tables, style and report are written beside it.")
_AREA_TABLE = Sidecar("AREAS", "Areas", ".areas.csv")
_GROUP_TABLE = Sidecar("GROUP_AREAS", "Areas by group", ".groups.csv")
_REPORT_PAGE = Sidecar("REPORT", "Report", ".report.html")

# `predict` is two algorithms, each of which omits the options that only the other accepts.
_TABLE_ONLY_OPTIONS = ("values", "average", "splice", "join", "join_on")
_SCENE_ONLY_OPTIONS = (
    *("breaks", "force", "zones", "zone_field", "clip", "mask", "report", "scheduler"),
    *("dem", "aerosol", "water_vapour", "vnir_radcal", "swir_radcal", "quality_mask", "variable"),
)

_CLASSIFY = Command(
    name="classify",
    subcommand="classify",
    title="Classify a scene",
    help=_join_paragraphs(
        "Maps a scene's classes, measures their areas and writes a report.",
        "Set <b>samples</b> and their class field to train now, or a saved <b>model</b>. With "
        "neither, the classes are five grades of vegetation cover, which give a first look.",
    )
    + _format_recipe_list(CLASS_RECIPES),
    inputs=build_inputs(
        "classify",
        basic=(
            "scene",
            "samples",
            "target",
            "recipe",
            "model",
            "method",
            "min_area",
            "suggest_samples",
        ),
        recipes=list(CLASS_RECIPES),
    ),
    output=build_output(RasterDestination, "Class map", _MAP_HELP),
    sidecars=(
        _AREA_TABLE,
        _GROUP_TABLE,
        Sidecar("CONFIDENCE", "Confidence", ".confidence.tif"),
        Sidecar("SUGGESTED", "Points to label", ".samples.gpkg"),
        _REPORT_PAGE,
    ),
)

_TRAIN = Command(
    name="train",
    subcommand="train",
    title="Train a model",
    help=_join_paragraphs(
        "Validates a recipe on samples, fits it to all of them, and saves the model with a report.",
        'A model of classes is for "Classify a scene". A regression, of organic carbon or salt '
        'for example, is for "Predict soil content".',
        "Without a scene, the samples must be a table with a column for each wavelength.",
    )
    + _format_recipe_list(TRAINING_RECIPES),
    inputs=build_inputs(
        "train",
        basic=("samples", "target", "scene", "join", "join_on", "task", "unit", "recipe"),
        recipes=list(TRAINING_RECIPES),
    ),
    output=build_output(FileDestination, "Model", "The file to save.", filter=MODEL_FILE_FILTER),
    sidecars=(
        Sidecar("VALIDATION_TABLE", "Held-out predictions", ".validation.csv"),
        Sidecar("VALIDATION_LAYER", "Suspect samples", VALIDATION_LAYER_SUFFIX),
        _REPORT_PAGE,
    ),
)

_COMPARE = Command(
    name="compare",
    subcommand="compare",
    title="Compare recipes",
    help=_join_paragraphs(
        "Scores several recipes on the same validation folds, and writes a row for each recipe and "
        'target. Then use the best one in "Train a model".'
    )
    + _format_recipe_list(TRAINING_RECIPES),
    inputs=build_inputs(
        "compare",
        basic=("samples", "target", "scene", "join", "join_on", "task", "recipes"),
        recipes=list(TRAINING_RECIPES),
    ),
    output=build_output(TableDestination, "Scores", "A CSV file."),
)

_PREDICT = Command(
    name="predict",
    subcommand="predict",
    title="Predict soil content",
    help=_join_paragraphs(
        'Maps a content with a regression model from "Train a model", measures the area of each '
        "grade, and writes a report.",
        "Each content has three bands: its value, then its lower and upper bound.",
    ),
    inputs=build_inputs(
        "predict", basic=("source", "model", "breaks", "bare_soil"), omitted=_TABLE_ONLY_OPTIONS
    ),
    output=build_output(RasterDestination, "Content map", _MAP_HELP),
    sidecars=(
        Sidecar("GRADES", "Grades", ".grades.tif"),
        _AREA_TABLE,
        Sidecar("ZONAL", "Contents by zone", ".zones.csv"),
        _REPORT_PAGE,
    ),
)

_SPECTRA = Features(
    "SPECTRA",
    "Spectra",
    "A table with a column for each wavelength.",
    required=True,
    option="source",
    with_geometry=False,
)
_COVER = Command(
    name="cover",
    subcommand="cover",
    title="Vegetation cover",
    help=_join_paragraphs(
        "Maps the fractions of green vegetation, dry vegetation and bare ground, without samples. "
        "The scene is hyperspectral surface reflectance, or a Landsat or Sentinel-2 stack.",
        "The map is displayed with bare ground in red, green vegetation in green and dry "
        "vegetation in blue. Its fourth band is the uncertainty.",
    ),
    inputs=build_inputs(
        "cover", basic=("source", "sensor", "zones", "zone_field"), omitted=_TABLE_ONLY_OPTIONS
    ),
    output=build_output(RasterDestination, "Cover map", _MAP_HELP),
    sidecars=(
        _AREA_TABLE,
        _GROUP_TABLE,
        Sidecar("ZONAL", "Cover by zone", ".zones.csv"),
        _REPORT_PAGE,
    ),
)

_PREDICT_TABLE = Command(
    name="predicttable",
    subcommand="predict",
    title="Predict soil content from a table",
    help=_join_paragraphs(
        'Applies a model from "Train a model" to each row of a table of spectra.'
    ),
    inputs=build_inputs(
        "predict",
        basic=("source", "model", "values"),
        omitted=_SCENE_ONLY_OPTIONS,
        replacements=[_SPECTRA],
    ),
    output=build_output(TableDestination, "Predictions", "A CSV file."),
)

_EXTRACT = Command(
    name="extract",
    subcommand="extract",
    title="Extract spectra",
    help=_join_paragraphs(
        "Writes the scene's reflectance at each sample: a row for each pixel, with its "
        'feature\'s fields. "Train a model" accepts this table without a scene.'
    ),
    inputs=build_inputs("extract", basic=("scene", "samples", "plot_by")),
    output=build_output(TableDestination, "Spectra", "A CSV file."),
    sidecars=(Sidecar("PLOT", "Spectra by class", ".spectra.html"),),
)

_DENOISE = Command(
    name="denoise",
    subcommand="denoise",
    title="Denoise a scene",
    help=_join_paragraphs(
        "Writes the scene after a recipe's preprocessing: the steps before band selection and the "
        "model. The result is float32, so up to twice the size of a 16-bit scene."
    )
    + _format_recipe_list(DENOISING_RECIPES),
    inputs=build_inputs(
        "denoise",
        basic=("scene", "recipe", "model"),
        recipes=list(DENOISING_RECIPES),
        default_recipe="denoise",
    ),
    output=build_output(RasterDestination, "Denoised scene", "A GeoTIFF with wavelengths."),
)

_AREAS = Command(
    name="areas",
    subcommand="areas",
    title="Area statistics",
    help=_join_paragraphs(
        "Measures each class of a map on the WGS 84 ellipsoid, so the map's projection does not "
        "distort the result. A legend names the codes of a map that hsgeo did not make."
    ),
    inputs=build_inputs(
        "areas", basic=("map", "zones", "zone_field", "reference", "target", "legend")
    ),
    output=build_output(TableDestination, "Areas", "A CSV file."),
    sidecars=(_GROUP_TABLE, Sidecar("ADJUSTED", "Adjusted areas", ".adjusted.csv")),
)

_CHANGE = Command(
    name="change",
    subcommand="change",
    title="Change between two maps",
    help=_join_paragraphs(
        "Maps the transitions between classes, with the gains and losses in km². Classes are "
        "matched by name, and pixels without valid data at either date are excluded.",
        "For two maps of contents or of vegetation cover, maps the difference, and marks where it "
        "exceeds their uncertainty.",
    ),
    inputs=build_inputs("change", basic=("before", "after", "zones", "zone_field", "reference")),
    output=build_output(RasterDestination, "Change map", _MAP_HELP),
    sidecars=(
        _AREA_TABLE,
        Sidecar("NET", "Gains and losses", ".net.csv"),
        Sidecar("MATRIX", "From-to matrix", ".matrix.csv"),
        Sidecar("ZONE_NET", "Gains and losses by zone", ".zone_net.csv"),
        Sidecar("ZONE_MATRIX", "From-to matrix by zone", ".zone_matrix.csv"),
        Sidecar("ZONAL", "Mean change by zone", ".zones.csv"),
        Sidecar("ADJUSTED", "Adjusted areas of change", ".adjusted.csv"),
        Sidecar("SUGGESTED", "Points to label", ".samples.gpkg"),
        _REPORT_PAGE,
    ),
)

_EXPORT_FILTERS = (
    "GeoPackage (*.gpkg)",
    "Shapefile (*.shp)",
    "Excel (*.xlsx)",
    "PDF (*.pdf)",
    "PNG (*.png)",
    "SVG (*.svg)",
)
_EXPORT = Command(
    name="export",
    subcommand="export",
    title="Export polygons, a workbook or a map sheet",
    help=_join_paragraphs(
        "Exports a map of classes, grades or change. The output's file type selects the result.",
        "<b>.gpkg</b> or <b>.shp</b>: styled polygons, cut by the zones, with their areas.",
        "<b>.xlsx</b>: the area of each class in each zone, in km², hectares and mu.",
        "<b>.pdf</b>, <b>.png</b> or <b>.svg</b>: an A4 map sheet, with labelled zones.",
    ),
    inputs=build_inputs(
        "export",
        basic=("source", "zones", "zone_field", "title"),
        replacements=[
            Raster(
                "MAP", "Map", "A map of classes, grades or change.", required=True, option="source"
            )
        ],
    ),
    output=build_output(
        FileDestination, "Exported file", "The file to save.", filter=";;".join(_EXPORT_FILTERS)
    ),
)

_MAP_EXPORT_OPTIONS = (
    *("title", "zones", "zone_field", "legend", "reference", "target"),
    *("samples_crs", "join", "join_on", "encoding"),
)
_EXPORT_MODEL = Command(
    name="exportmodel",
    subcommand="export",
    title="Export a model's figures and methods",
    help=_join_paragraphs(
        "Writes each figure of a model's report as PDF and PNG at the width of a journal's column, "
        "with its data as CSV, and a draft of a methods paragraph."
    ),
    inputs=build_inputs(
        "export",
        basic=("source",),
        omitted=_MAP_EXPORT_OPTIONS,
        replacements=[
            File(
                "MODEL",
                "Model",
                'A model from "Train a model".',
                required=True,
                option="source",
                filter=MODEL_FILE_FILTER,
            )
        ],
    ),
    output=build_output(DirectoryDestination, "Figures", "The directory to write into."),
)

_INGEST = Command(
    name="ingest",
    subcommand="ingest",
    title="Prepare a Level-1 scene",
    help=_join_paragraphs(
        "Converts an AHSI product from GF-5, GF-5B, GF-5 01A or ZY-1 into a scene for the other "
        "algorithms: calibrated, corrected for the atmosphere and orthorectified."
    ),
    inputs=build_inputs("ingest", basic=("delivery", "to", "dem"), omitted=["average"]),
    output=build_output(RasterDestination, "Scene", "A GeoTIFF with wavelengths."),
)

COMMANDS = (
    _INGEST,
    _COVER,
    _CLASSIFY,
    _TRAIN,
    _COMPARE,
    _PREDICT,
    _PREDICT_TABLE,
    _EXTRACT,
    _DENOISE,
    _AREAS,
    _CHANGE,
    _EXPORT,
    _EXPORT_MODEL,
)

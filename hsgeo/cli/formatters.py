"""Format a command's summary for the terminal."""

from collections.abc import Callable, Iterator

from rich.console import Console
from rich.table import Table

from hsgeo.cli import scores
from hsgeo.cli.change_formatters import format_change, format_content_change
from hsgeo.cli.options import format_message
from hsgeo.cli.results import Summary
from hsgeo.cli.sample_summary import format_samples
from hsgeo.cli.tables import Cell, append_row, build_class_cell, build_property_table, build_table
from hsgeo.language import mark_label, translate_label
from hsgeo.messages import Message, Text
from hsgeo.report.summaries import format_number, format_settings

type Blocks = Iterator[Text | str | Table]

_MAX_LISTED_ZONES = 20
_METRIC_FORMATS = {"rmse": ".4g", "mae": ".3g", "bias": ".2g", "rpd": ".2f", "rpiq": ".2f"}


def print_result(summary: Summary) -> None:
    """Print the blocks for the summary's kind, then the files that were written."""
    # Users' labels and file names are text, never markup.
    console = Console(markup=False, highlight=False, emoji=False)
    formatter = _FORMATTERS.get(summary["kind"])
    file_lines = [t"Wrote {file}" for file in summary.get("files", ())]
    for block in [*(formatter(summary) if formatter else ()), *file_lines]:
        if isinstance(block, Table):
            console.print(block)
        else:
            console.print(format_message(block), soft_wrap=True)


def _format_class_map(summary: Summary) -> Blocks:
    if summary["trained_now"]:
        yield from _format_model(summary)
    elif summary["simulated"]:
        yield t"The model was trained on simulated data."
    yield from _format_areas(summary)


def _format_content_map(summary: Summary) -> Blocks:
    for content in summary["contents"]:
        statistics, target = content["statistics"], content["target"]
        yield _format_rating(target, content["validation"])
        if statistics["pixels"]:
            mean = f"{statistics['mean']:.4g} {content['unit']}".rstrip()
            sd, minimum, maximum = statistics["sd"], statistics["minimum"], statistics["maximum"]
            yield (
                t"{target}: mean {mean}, standard deviation {sd:.3g}, from {minimum:.4g} to "
                t"{maximum:.4g}."
            )
        yield from _format_areas(content)


def _format_cover_map(summary: Summary) -> Blocks:
    fractions = summary["fractions"]
    if fractions["bare"]["pixels"]:
        green, dry, bare, uncertainty = (statistics["mean"] for statistics in fractions.values())
        yield (
            t"The visible land is {green:.1%} green vegetation, {dry:.1%} dry vegetation and "
            t"{bare:.1%} bare. The mean uncertainty of a pixel is {uncertainty:.1%}."
        )
    yield from _format_areas(summary)


def _format_rating(target: str, scores: Summary | None) -> Text:
    if scores is None:
        return t"The model for {target} has not been validated."
    rating = translate_label(scores["rpd_rating"])
    r2, rmse = format_number(scores["r2"], ".2f"), scores["rmse"]
    return t"The model for {target} is rated {rating} (held-out R2 {r2}, RMSE {rmse:.3g})."


def _format_predictions(summary: Summary) -> Blocks:
    row_count = summary["rows"]
    flag_counts = {translate_label(flag): count for flag, count in summary["flagged"].items()}
    flags = (
        Message.join(t"{count:,} {flag}" for flag, count in flag_counts.items())
        if flag_counts
        else t"none"
    )
    yield t"{row_count:,} spectra. Flagged: {flags}."


def _format_model(summary: Summary) -> Blocks:
    recipe, band_count = summary["recipe"], summary["bands"]
    used_count, dropped_count = summary["samples_used"], summary["samples_dropped"]
    yield (
        t"Recipe {recipe}: {used_count:,} samples used, {dropped_count:,} dropped. The model reads "
        t"{band_count} bands."
    )
    if "path" in summary:
        yield scores.format_model_bands(summary)
    yield from map(_format_search, summary["searches"])
    if summary["simulated"]:
        yield t"The data is simulated: these scores are not accuracy on real data."
    if not summary["validation"]:
        yield t"Not validated."
    elif summary["task"] == "regression":
        split = summary["validation"]["description"]
        yield t"Held-out scores ({split}):"
        rows = [row | row["validation"] for row in summary["targets"] if row["validation"]]
        yield _build_regression_table(rows)
        for row in rows:
            yield from scores.format_rmse_details(row)
    else:
        yield from _format_class_scores(summary)
    if suspect_count := summary["suspects"]:
        yield t"Samples with a probably wrong label or value: {suspect_count:,}. Check them."


def _format_search(search: Summary) -> Text:
    step = f"{search['step']} ({search['target']})" if search["target"] else search["step"]
    settings, metric = format_settings(search["chosen"]), translate_label(search["measure"])
    score = search["score"]
    return t"{step} selected {settings} (its {metric} of {score:.3g} is not a held-out score)."


def _format_class_scores(summary: Summary) -> Blocks:
    validation = summary["validation"]
    accuracy, kappa = validation["overall_accuracy"], validation["kappa"]
    split = validation["description"]
    yield t"Held-out overall accuracy {accuracy:.3f}, kappa {kappa:.3f} ({split})."
    yield from scores.format_accuracy_details(validation)
    keys = "producers_accuracy", "users_accuracy", "f1"
    rows: Iterator[list[Cell]] = (
        [build_class_cell(row), f"{row['samples']:,}", *(format_number(row[key]) for key in keys)]
        for row in summary["classes"]
    )
    yield build_table([t"class", t"samples", t"producer's", t"user's", "F1"], rows)


def _build_regression_table(rows: list[Summary]) -> Table:
    def format_row(row: Summary) -> list[str]:
        name = " ".join(filter(None, (row.get(key) for key in ("recipe", "target", "unit"))))
        metrics = (format_number(row[key], spec) for key, spec in _METRIC_FORMATS.items())
        return [name, format_number(row["r2"]), *metrics, translate_label(row["rpd_rating"])]

    return build_table(
        ["", "R2", "RMSE", "MAE", t"bias", "RPD", "RPIQ", t"rating"], map(format_row, rows)
    )


def _format_areas(summary: Summary) -> Blocks:
    # A field plot needs square meters.
    area_format = ",.3f" if (summary["area_km2"] or 1) >= 0.01 else ",.6f"

    def format_sizes(row: Summary) -> list[str]:
        return [
            f"{row['pixels']:,}",
            format_number(row["area_km2"], area_format),
            f"{row['percent']:.1f}",
        ]

    rows: Iterator[list[Cell]] = (
        [build_class_cell(row), str(row["code"]), *format_sizes(row)] for row in summary["areas"]
    )
    table = build_table([t"class", t"code", t"pixels", "km2", "%"], rows)
    table.add_section()
    append_row(table, [t"all mapped", "", *format_sizes(summary | {"percent": 100})], "bold")
    for group in summary["groups"]:
        append_row(table, [f"  {translate_label(group['group'])}", "", *format_sizes(group)])
    yield table
    if summary["zones"]:
        yield from _format_zones(summary["zones"])
    if summary["adjusted"]:
        yield from _format_adjusted_areas(summary["adjusted"])


def _format_zones(zones: list[Summary]) -> Blocks:
    def format_row(zone: Summary) -> list[str]:
        *classes, uncovered = zone["areas"]
        dominant = max(classes, key=lambda row: row["percent"])
        name, percent = translate_label(dominant["class"]), dominant["percent"]
        label = f"{name} ({percent:.0f}%)" if percent else "-"
        area_km2 = format_number(zone["area_km2"], ",.3f")
        return [zone["zone"], area_km2, f"{uncovered['percent']:.1f}", label]

    rows = map(format_row, zones[:_MAX_LISTED_ZONES])
    yield build_table([t"zone", "km2", t"% not covered", t"dominant class"], rows)
    if (zone_count := len(zones)) > _MAX_LISTED_ZONES:
        yield t"The area table lists all {zone_count:,} zones."


def _format_adjusted_areas(adjustment: Summary) -> Blocks:
    def format_row(row: Summary) -> list[Text | str]:
        lower, upper = row["lower_km2"], row["upper_km2"]
        return [
            translate_label(row["name"]),
            str(row["points"]),
            f"{row['adjusted_km2']:,.2f}",
            t"{lower:,.2f} to {upper:,.2f}",
            format_number(row["users_accuracy"], ".2f"),
            format_number(row["producers_accuracy"], ".2f"),
        ]

    yield t"Areas corrected for map errors, with area-weighted accuracies:"
    rows = (*adjustment["classes"], *adjustment["groups"])
    yield build_table(
        ["", t"points", "km2", t"95% interval", t"user's", t"producer's"],
        (format_row(row) for row in rows if row["upper_km2"] or row["points"]),
    )
    accuracy, margin = adjustment["overall_accuracy"], adjustment["overall_margin"]
    unweighted = adjustment["counted_overall_accuracy"]
    yield (
        t"Area-weighted overall accuracy is {accuracy:.3f} +/- {margin:.3f}. Unweighted, it is "
        t"{unweighted:.3f}."
    )


def _format_batch(summary: Summary) -> Blocks:
    for scene in summary["scenes"]:
        name, detail = scene["scene"], scene["message"] or scene["path"]
        yield {
            "mapped": t"mapped  {name}: {detail}",
            "skipped": t"skipped {name}: {detail}",
            "failed": t"failed  {name}: {detail}",
        }[scene["status"]]


def _format_comparison(summary: Summary) -> Blocks:
    split = summary["description"]
    yield t"Held-out scores ({split}):"
    if "rmse" in summary["recipes"][0]:
        yield _build_regression_table(summary["recipes"])
        yield scores.build_calibration_table(summary["recipes"])
    else:
        yield scores.build_class_comparison_table(summary["recipes"])
    yield t"Calibration scores are on the training samples, so they are optimistically biased."


def _format_size(summary: Summary) -> Text:
    width, height, band_count = summary["width"], summary["height"], summary["bands"]
    return t"{width} x {height} pixels, {band_count} bands"


def _format_grid(summary: Summary) -> Text:
    crs, pixel_size_m = summary["crs"], summary["pixel_size_m"]
    return t"{crs}, {pixel_size_m:.3g} m pixels" if pixel_size_m else t"not georeferenced"


def _format_wavelength_range(wavelengths_nm: list[float] | None) -> Text:
    if not wavelengths_nm:
        return t"none: set `sensor` or `wavelengths`"
    first_nm, last_nm = min(wavelengths_nm), max(wavelengths_nm)
    return t"{first_nm:.1f} to {last_nm:.1f} nm"


def _format_scene(summary: Summary) -> Blocks:
    path = summary["path"]
    yield t"{path}: a simulated scene" if summary["simulated"] else t"{path}: a scene"
    classes = summary.get("classes", {})
    # As templates, so that the options that they reference are shown as flags.
    decisions = {
        topic: Message(text.replace("{", "{{").replace("}", "}}"))
        for topic, text in summary["decisions"].items()
    }
    yield build_property_table(
        [
            (t"size", _format_size(summary)),
            (t"grid", _format_grid(summary)),
            (t"values", _format_scene_values(summary)),
            (
                t"classes",
                ", ".join(f"{code} {translate_label(name)}" for code, name in classes.items()),
            ),
            (t"scale", decisions.get("scale")),
            (t"offset", decisions.get("offset")),
            (t"missing values", decisions.get("fill")),
            (t"sensor", summary["sensor"]),
            (t"wavelengths", _format_wavelength_range(summary["wavelength_nm"])),
            (t"bands flagged bad", decisions.get("flagged_bands")),
            (t"empty bands", decisions.get("empty_bands")),
            (t"non-spectral bands", decisions.get("non_spectral_bands")),
            (t"repaired", decisions.get("repaired_columns")),
            (t"clean bands", f"{summary['clean_bands']}: {summary['clean_ranges']}"),
        ]
    )


def _format_scene_values(summary: Summary) -> Text:
    dtype, nodata = summary["dtype"], summary["nodata"]
    scale, offset = summary["scale"], summary.get("offset")
    if scale is None:
        return t"{dtype}, nodata {nodata}"
    if offset:
        return t"{dtype} x {scale:g} {offset:+g}, nodata {nodata}"
    return t"{dtype} x {scale:g}, nodata {nodata}"


def _format_ingested_scene(summary: Summary) -> Blocks:
    quantity = translate_label(summary.get("quantity", mark_label("reflectance")))
    yield build_property_table(
        [
            (t"values", t"{quantity}, simulated" if summary["simulated"] else quantity),
            (t"size", _format_size(summary)),
            (t"grid", _format_grid(summary)),
            (t"surface elevation", "height_m" in summary and f"{summary['height_m']} m"),
            (t"bad bands", len(summary["bad_bands"])),
            (t"targets", summary.get("targets")),
            (t"leave-one-out error", summary.get("left_out_error")),
        ]
    )


def _format_spectra(summary: Summary) -> Blocks:
    used_count, dropped_count = summary["samples_used"], summary["samples_dropped"]
    yield t"{used_count:,} samples used, {dropped_count:,} dropped."


def _format_recipe_list(summary: Summary) -> Blocks:
    yield build_property_table(
        (name, translate_label(description)) for name, description in summary["recipes"].items()
    )


def _format_recipe(summary: Summary) -> Blocks:
    yield summary["toml"].rstrip()


_FORMATTERS: dict[str, Callable[[Summary], Blocks]] = {
    "areas": _format_areas,
    "batch": _format_batch,
    "change": format_change,
    "comparison": _format_comparison,
    "content change": format_content_change,
    "content map": _format_content_map,
    "cover map": _format_cover_map,
    "ingested": _format_ingested_scene,
    "map": _format_class_map,
    "model": _format_model,
    "predictions": _format_predictions,
    "recipe": _format_recipe,
    "recipes": _format_recipe_list,
    "samples": format_samples,
    "scene": _format_scene,
    "spectra": _format_spectra,
}

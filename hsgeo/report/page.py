"""Write a report as one self-contained HTML file."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import imagecodecs
import jinja2
import numpy as np

from hsgeo.analysis.change_matrix import Changes
from hsgeo.analysis.content_change import ContentChanges
from hsgeo.analysis.quicklook import Quicklook
from hsgeo.analysis.results import MapResult
from hsgeo.core.grades import floor_to_round_number
from hsgeo.core.grid import Grid
from hsgeo.io.drop_reasons import format_drop_counts
from hsgeo.io.paths import redact_url
from hsgeo.language import get_language, translate_label, translate_template
from hsgeo.messages import format_text
from hsgeo.options.types import PathLike
from hsgeo.report import charts, scores, summaries
from hsgeo.runtime.array_types import Array

if TYPE_CHECKING:
    from hsgeo.model.types import Model

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    optimized=False,  # a template is rendered once, so folding its constants only takes time
    extensions=["jinja2.ext.i18n"],
)
_TEMPLATES.policies["ext.i18n.trimmed"] = True
_TEMPLATES.filters |= {
    "label": translate_label,
    "number": summaries.format_number,
    "settings": summaries.format_settings,
}
_TEMPLATES.globals |= {
    "format_drop_counts": format_drop_counts,
    "get_language": get_language,
    "gettext": translate_template,
    "layout": charts,
}


def write_model_report(path: Path, name: str, model: Model) -> None:
    """Write the report of `model`, with `name` in its title."""
    _write_report(
        path, model, title=format_text(t"Model {name}"), simulated=model.record.simulated, maps=[]
    )


def write_map_report(path: Path, model: Model, result: MapResult) -> None:
    """Write the report of a map, followed by that of its `model`."""
    quicklook = result.quicklook
    # A legend that grades several quantities is shown once, with the first of them.
    map_summaries = []
    for legend_index, table in enumerate(result.areas):
        content = next((content for content in result.contents if content.areas is table), None)
        summary = (
            summaries.summarize_content(content) if content else summaries.summarize_areas(table)
        )
        image = encode_png_uri(quicklook.render_classes_rgba(legend_index))
        map_summaries.append(summary | {"image": image})
    name = Path(result.name).name
    _write_report(
        path,
        model,
        title=format_text(t"Map of {name}"),
        simulated=result.simulated or model.record.simulated,
        maps=map_summaries,
        normalizations=summaries.summarize_normalizations(result.normalizations),
        scene=_build_scene_figure(result),
        scale=_compute_scale_bar(quicklook.grid),
    )


def write_cover_report(path: Path, caveat: str, result: MapResult, composite: Array) -> None:
    """Write the report of a cover map. `composite` is ``(3, y, x)`` fractions to show as RGB."""
    opacity = ~np.isnan(composite[:1])
    rgba = np.concatenate([np.nan_to_num(composite), opacity]) * 255
    name = Path(result.name).name
    html = _TEMPLATES.get_template("cover.html").render(
        title=format_text(t"Vegetation cover of {name}"),
        simulated=result.simulated,
        caveat=caveat,
        cover=summaries.summarize_cover(result.areas[0], result.contents),
        scene=_build_scene_figure(result),
        fraction_image=encode_png_uri(rgba.astype(np.uint8)),
        grade_image=encode_png_uri(result.quicklook.render_classes_rgba(0)),
        scale=_compute_scale_bar(result.quicklook.grid),
    )
    path.write_text(html, encoding="utf-8")


def write_change_report(
    path: Path,
    map_paths: Sequence[PathLike],
    caveats: list[str],
    changes: Changes,
    quicklook: Quicklook,
) -> None:
    """Write the report of the change between the two maps at `map_paths`."""
    transitions = changes.areas.legend.classes
    html = _TEMPLATES.get_template("change.html").render(
        title=_format_change_title(map_paths),
        caveats=caveats,
        change=summaries.summarize_change(changes),
        group_colors={transition.groups[0]: transition.color for transition in transitions},
        image=encode_png_uri(quicklook.render_classes_rgba(0)),
        scale=_compute_scale_bar(quicklook.grid),
    )
    path.write_text(html, encoding="utf-8")


def write_content_change_report(
    path: Path,
    map_paths: Sequence[PathLike],
    caveats: list[str],
    changes: ContentChanges,
    quicklook: Quicklook,
) -> None:
    """Write the report of the change between the two content or cover maps at `map_paths`."""
    images = map(quicklook.render_classes_rgba, range(len(changes.contents)))
    html = _TEMPLATES.get_template("content_change.html").render(
        title=_format_change_title(map_paths),
        caveats=caveats,
        change=summaries.summarize_content_change(changes),
        images=list(map(encode_png_uri, images)),
        scale=_compute_scale_bar(quicklook.grid),
    )
    path.write_text(html, encoding="utf-8")


def write_chart_page(
    path: Path, title: str, page_charts: Sequence[charts.Chart], is_simulated: bool
) -> None:
    """Write a page that contains only `page_charts`."""
    template = _TEMPLATES.get_template("charts.html")
    html = template.render(title=title, charts=page_charts, simulated=is_simulated)
    path.write_text(html, encoding="utf-8")


def _format_change_title(map_paths: Sequence[PathLike]) -> str:
    before_name, after_name = (Path(redact_url(map_path)).name for map_path in map_paths)
    return format_text(t"Change from {before_name} to {after_name}")


def _write_report(path: Path, model: Model, **context: Any) -> None:
    summary = summaries.summarize_model(model)
    class_colors = {row["class"]: row["colour"] for row in summary.get("classes", ())}
    html = _TEMPLATES.get_template("report.html").render(
        model=summary,
        record=model.record,
        review=model.review,
        separability=model.review and scores.summarize_separability(model.review, [*class_colors]),
        charts=[charts.build_chart(figure, class_colors) for figure in model.record.figures],
        **context,
    )
    path.write_text(html, encoding="utf-8")


def _build_scene_figure(result: MapResult) -> dict[str, str]:
    return {
        "caption": format_text(t"True colour" if result.is_true_color else t"False colour"),
        "image": encode_png_uri(result.quicklook.render_scene_rgba()),
    }


def encode_png_uri(rgba: Array) -> str:
    """Return a ``(4, y, x)`` uint8 image as a data URI."""
    pixels = np.ascontiguousarray(np.moveaxis(rgba, 0, -1))
    png = imagecodecs.png_encode(pixels, level=1, filter=imagecodecs.PNG.FILTER.SUB)
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _compute_scale_bar(grid: Grid) -> dict[str, Any]:
    """Return a round distance's label, and its percentage of the width of `grid`."""
    pixel_width_m = grid.pixel_width_m
    grid_width = grid.width * (pixel_width_m or 1)
    bar_length = floor_to_round_number(grid_width / 3)
    if not pixel_width_m:
        label = format_text(t"{bar_length:g} pixels")
    elif bar_length >= 1000:
        label = f"{bar_length / 1000:g} km"
    else:
        label = f"{bar_length:g} m"
    return {"percent": 100 * bar_length / grid_width, "label": label}

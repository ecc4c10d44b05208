"""Draw a model's figures at the width of a journal's column, each with its data as CSV."""

import colorsys
import re
from collections.abc import Mapping
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D

from hsgeo.core.figures import Figure
from hsgeo.core.legend import UNRECOGNIZED_NAME
from hsgeo.io.atomic_output import Output
from hsgeo.io.table.writer import write_table
from hsgeo.language import translate_label
from hsgeo.messages import Text, format_text
from hsgeo.model.types import ClassModel, Model
from hsgeo.report.export.plotting import create_figure, save_figure
from hsgeo.report.export.text import wrap_text

FIGURE_SUFFIXES = (".pdf", ".png", ".csv")

_CONFUSION_STEM = "confusion-matrix"
_SINGLE_COLUMN_MM, _DOUBLE_COLUMN_MM = 90, 190
_MAX_SINGLE_COLUMN_CLASSES = 9
_MAX_ANNOTATED_CLASSES = 30
_MAX_LEGEND_ENTRIES = 40
_LEGEND_LINE_MM = 3.6
_LEGEND_WIDTH_EM = 28
_MAX_STEM_LENGTH = 60
_MAX_LIGHTNESS = 0.7
_DEFAULT_COLORS = ("#1f6fb2", "#c8553d", "#8a94a3", "#2e8b3d", "#a23b9c", "#c9a227")


def list_captions(model: Model) -> dict[str, Text | str]:
    """Return each figure's caption by the stem of its files, which no language changes."""
    captions: dict[str, Text | str] = {}
    for number, figure in enumerate(model.record.figures, 1):
        words = re.findall(r"[^\W_]+", figure.title.lower())
        stem = f"{number:02}-{'-'.join(words)[:_MAX_STEM_LENGTH]}"
        title, note = translate_label(figure.title), translate_label(figure.note)
        captions[stem] = t"{title}. {note}" if note else title
    if isinstance(model, ClassModel) and model.validation:
        captions[_CONFUSION_STEM] = t"Confusion matrix of the held-out samples"
    return captions


def write_figures(stage: Output, model: Model) -> None:
    """Write the files of each figure of `list_captions` beside `stage`."""
    classes = model.legend.classes if isinstance(model, ClassModel) else ()
    class_colors = {map_class.name: map_class.color for map_class in classes}
    for stem, figure in zip(list_captions(model), model.record.figures, strict=False):
        *image_paths, table_path = _list_paths(stage, stem)
        _write_chart(image_paths, figure, class_colors)
        rows = (
            (series.name, x, y)
            for series in figure.series
            for x, y in zip(series.x, series.y, strict=True)
            if y is not None
        )
        write_table(table_path, ["series", figure.x_label, figure.y_label], rows)
    if isinstance(model, ClassModel) and model.validation:
        *image_paths, table_path = _list_paths(stage, _CONFUSION_STEM)
        _write_confusion_matrix(image_paths, table_path, model)


def _list_paths(stage: Output, stem: str) -> list[Path]:
    return [stage.path.with_name(stem + suffix) for suffix in FIGURE_SUFFIXES]


def _write_chart(paths: list[Path], chart: Figure, class_colors: Mapping[str, str]) -> None:
    has_legend = 1 < len(chart.series) <= _MAX_LEGEND_ENTRIES
    names = [translate_label(series.name) for series in chart.series] if has_legend else []
    labels = [wrap_text(name, _LEGEND_WIDTH_EM / 2) for name in names]
    line_count = sum(1 + label.count("\n") for label in labels)
    height_mm = (85 if chart.diagonal else 62) + _LEGEND_LINE_MM * np.ceil(line_count / 2)
    with create_figure(_SINGLE_COLUMN_MM, height_mm, "constrained") as figure:
        axes = figure.add_subplot()
        handles = _draw_series(axes, chart, class_colors)
        axes.set(xlabel=translate_label(chart.x_label), ylabel=translate_label(chart.y_label))
        axes.spines[["top", "right"]].set_visible(False)
        if chart.diagonal:
            limits = np.array([axes.get_xlim(), axes.get_ylim()])
            value_range = limits.min(), limits.max()
            axes.plot(value_range, value_range, "--", color="#555555", linewidth=0.6)
            axes.set(xlim=value_range, ylim=value_range, aspect="equal")
        if has_legend:
            figure.legend(handles, labels, loc="outside lower center", ncols=2)
        save_figure(figure, *paths)


def _draw_series(axes: Axes, chart: Figure, class_colors: Mapping[str, str]) -> list[Line2D]:
    """Draw each series, and return its handle for a legend."""
    default_colors = cycle(_DEFAULT_COLORS)
    handles = []
    for series in chart.series:
        color = _darken_color(class_colors.get(series.name) or next(default_colors))
        y = np.array(series.y, float)
        if chart.style == "stems":
            axes.vlines(series.x, 0, y, color=color, linewidth=0.7)
            handles.append(Line2D([], [], color=color))
        elif chart.style == "points":
            outline: dict[str, Any] = {"markeredgecolor": "#333333", "markeredgewidth": 0.2}
            handles += axes.plot(series.x, y, "o", color=color, markersize=2.8, **outline)
        else:
            marker = "o" if len(y) == 1 else ""
            handles += axes.plot(series.x, y, color=color, linewidth=1, marker=marker)
    return handles


def _darken_color(color: str) -> tuple[float, float, float]:
    """Return `color`, darkened if a thin line in it would be invisible on white paper."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*to_rgb(color))
    if lightness > _MAX_LIGHTNESS:
        lightness, saturation = _MAX_LIGHTNESS, saturation / 2
    return colorsys.hls_to_rgb(hue, lightness, saturation)


def _write_confusion_matrix(image_paths: list[Path], table_path: Path, model: ClassModel) -> None:
    assert model.validation is not None
    counts, names = np.array(model.validation.counts), model.legend.names
    predicted_names = names
    if any(unrecognized_counts := model.validation.unrecognized_counts):
        counts = np.c_[counts, unrecognized_counts]
        predicted_names = [*names, UNRECOGNIZED_NAME]
    rows = ((name, *row) for name, row in zip(names, counts.tolist(), strict=True))
    write_table(table_path, ["true \\ predicted", *predicted_names], rows)

    is_small = len(names) <= _MAX_SINGLE_COLUMN_CLASSES
    width_mm = _SINGLE_COLUMN_MM if is_small else _DOUBLE_COLUMN_MM
    fractions = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    labels = [wrap_text(translate_label(name), 13) for name in predicted_names]
    with create_figure(width_mm, width_mm, "constrained") as figure:
        axes = figure.add_subplot()
        axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1, interpolation="none", aspect="auto")
        axes.set(xlabel=format_text(t"Predicted class"), ylabel=format_text(t"True class"))
        size = min(6.5, 300 / len(names))
        rotation: dict[str, Any] = {
            "rotation": 50,
            "rotation_mode": "anchor",
            "ha": "right",
            "va": "center",
        }
        axes.set_xticks(range(len(labels)), labels, size=size, **rotation)
        axes.set_yticks(range(len(names)), labels[: len(names)], size=size)
        for row, column in np.argwhere(counts) if len(names) <= _MAX_ANNOTATED_CLASSES else ():
            color = "white" if fractions[row, column] > 0.6 else "black"
            count = str(counts[row, column])
            axes.text(column, row, count, color=color, size=size, ha="center", va="center")
        save_figure(figure, *image_paths)

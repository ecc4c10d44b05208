"""Plot the spectra of samples by class, as an HTML page."""

from pathlib import Path

import numpy as np

from hsgeo.core.bands import Bands
from hsgeo.core.figures import build_spectra_figure
from hsgeo.core.legend import DESERTIFICATION_LEGEND, Legend, assign_classes
from hsgeo.language import mark_label
from hsgeo.messages import format_text
from hsgeo.report.charts import build_chart
from hsgeo.report.page import write_chart_page
from hsgeo.runtime.array_types import Array

_MEAN = mark_label("mean")
_MINIMUM = mark_label("minimum")
_MAXIMUM = mark_label("maximum")
_RANGE_COLORS = {_MINIMUM: "#b4bbc6", _MAXIMUM: "#6b7585"}


def write_spectra_page(
    path: Path, name: str, spectra: Array, bands: Bands, labels: Array, is_simulated: bool
) -> None:
    """Plot the class means of ``(sample, band)`` `spectra`, then the range of each class.

    A sample whose label is None is omitted.
    """
    distinct_labels = sorted(set(labels) - {None})
    label_classes = assign_classes(distinct_labels, DESERTIFICATION_LEGEND)
    codes = dict(zip(distinct_labels, (entry.code for entry in label_classes), strict=True))
    sample_codes = np.array([codes.get(label) for label in labels])
    legend = Legend(tuple(dict.fromkeys(label_classes))).assign_colors()

    y_label = mark_label("Reflectance")
    means, class_charts = {}, []
    for map_class in legend.classes:
        members = spectra[sample_codes == map_class.code]
        class_name, sample_count = map_class.name, len(members)
        means[class_name] = members.mean(axis=0)
        curves = {_MAXIMUM: members.max(axis=0), _MEAN: means[class_name]}
        curves[_MINIMUM] = members.min(axis=0)
        title = format_text(t"{class_name} (spectra: {sample_count:,})")
        figure = build_spectra_figure(title, y_label, bands, curves)
        class_charts.append(build_chart(figure, _RANGE_COLORS | {_MEAN: map_class.color}))
    figure = build_spectra_figure(mark_label("Mean spectra by class"), y_label, bands, means)
    overview = build_chart(figure, {entry.name: entry.color for entry in legend.classes})
    write_chart_page(
        path, format_text(t"Spectra of {name}"), [overview, *class_charts], is_simulated
    )

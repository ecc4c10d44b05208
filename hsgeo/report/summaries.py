"""Results as dictionaries, which are printed as JSON and formatted for the terminal and reports.

Users' scripts read the keys, so each is written out and none is taken from an attribute's name.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from hsgeo.analysis.areas import Area, AreaTable
from hsgeo.analysis.zonal_statistics import ContentStatistics
from hsgeo.core.bare_soil import BareSoilLimits
from hsgeo.core.figures import SearchScore
from hsgeo.language import translate_label
from hsgeo.report import columns
from hsgeo.report.scores import summarize_scores, summarize_split
from hsgeo.stats.area_estimation import AdjustedArea, AreaAdjustment
from hsgeo.stats.metrics import SummaryStatistics

if TYPE_CHECKING:
    from hsgeo.analysis.change_matrix import AdjustedChange, Changes, NetChange
    from hsgeo.analysis.content_change import ContentChanges
    from hsgeo.analysis.results import MappedContent
    from hsgeo.io.raster.normalization import Normalization
    from hsgeo.model.types import ClassModel, Model, Target

Summary = dict[str, Any]

_NOT_COVERED_COLOR = "#ffffff"


def summarize_model(model: Model) -> Summary:
    """Summarize a model's outputs, training data and validation scores."""
    # Importing the models loads numba, which would double the time of 'hsgeo areas'.
    from hsgeo.model.types import ClassModel, ContentModel

    record = model.record
    wavelength_nm = model.bands.wavelength_nm
    summary: Summary = {
        "recipe": record.recipe_name,
        "simulated": record.simulated,
        "caveat": record.caveat,
        "samples_used": record.samples,
        "samples_dropped": sum(record.dropped.values()),
        "dropped": record.dropped,
        "bands": len(model.bands),
        "wavelength_nm": None if wavelength_nm is None else wavelength_nm.tolist(),
        "validation": summarize_split(record.split_design, record.folds) if record.folds else None,
        "searches": [_summarize_search(search) for search in record.searches],
        "band_numbers": model.bands.number.tolist(),
        "suspects": model.review.suspect_count if model.review else None,
    }
    if isinstance(model, ContentModel):
        return summary | {
            "task": "regression",
            "targets": [_summarize_target(target) for target in model.targets],
            "bare_soil": _summarize_bare_soil(model.bare_soil) if model.bare_soil else None,
        }

    assert isinstance(model, ClassModel)
    if matrix := model.validation:
        scores = summarize_scores(matrix) | {"confusion": matrix.counts}
        summary["validation"] = (summary["validation"] or {}) | scores
    return summary | {
        "task": "classification",
        "classes": _summarize_classes(model),
        "smoothing": model.smoothing,
    }


def summarize_content(content: "MappedContent") -> Summary:
    """Summarize one target of a content map."""
    areas = summarize_areas(content.areas)
    for zone in areas["zones"]:
        zone["statistics"] = _summarize_statistics(content.zones[zone["zone"]])
    return {
        "target": content.name,
        "unit": content.unit,
        "statistics": _summarize_statistics(content.statistics),
        **areas,
    }


def summarize_cover(areas: AreaTable, fractions: Collection[MappedContent]) -> Summary:
    """Summarize a cover map: the areas of its grades, and the statistics of each of its bands."""
    summary = summarize_areas(areas)
    for zone in summary["zones"]:
        zone["fractions"] = {
            fraction.name: _summarize_statistics(fraction.zones[zone["zone"]])
            for fraction in fractions
        }
    return summary | {
        "fractions": {
            fraction.name: _summarize_statistics(fraction.statistics) for fraction in fractions
        }
    }


def summarize_change(changes: "Changes") -> Summary:
    """Summarize the transition matrix and the net changes, of the map and of each zone."""
    return summarize_areas(replace(changes.areas, zones={})) | {
        "zones": [{"zone": name, **summarize_change(zone)} for name, zone in changes.zones.items()],
        "names": changes.names,
        "matrix_km2": changes.matrix_km2,
        "unseen_km2": changes.unseen_km2,
        "class_changes": [_summarize_net_change(change) for change in changes.classes],
        "group_changes": [_summarize_net_change(change) for change in changes.groups],
        "adjusted_changes": [_summarize_adjusted_change(change) for change in changes.adjusted],
    }


def summarize_content_change(changes: ContentChanges) -> Summary:
    """Summarize the difference in each quantity of two content or cover maps."""
    return {"level": changes.level, "contents": list(map(summarize_content, changes.contents))}


def summarize_rating(target: Target) -> Summary:
    """Summarize the validation of a mapped `target`."""
    return {"validation": _summarize_target(target)["validation"]}


def summarize_normalizations(normalizations: Sequence[Normalization]) -> list[Summary]:
    """Summarize each scene's correction. A `reference` of None is the model's training scene."""
    return [
        {
            "scene": result.scene,
            "reference": result.reference or None,
            "status": result.status.value,
            "pixels_used": result.pixel_count,
            "pixels_compared": result.common_count,
            "gain_range": result.gain_range,
            "offset_range": result.offset_range,
        }
        for result in normalizations
    ]


def summarize_areas(table: AreaTable) -> Summary:
    """Summarize a map's areas by class, group and zone."""
    colors = [*(map_class.color for map_class in table.legend.classes), _NOT_COVERED_COLOR]
    return {
        "pixels": table.total.pixels,
        "area_km2": table.total.area_km2,
        "areas": [
            {"code": area.code, "class": area.name, "colour": color, **_summarize_size(area)}
            for area, color in zip(table.classes, colors, strict=False)
        ],
        "groups": [{"group": group.name, **_summarize_size(group)} for group in table.groups],
        "zones": [{"zone": name, **summarize_areas(zone)} for name, zone in table.zones.items()],
        "adjusted": _summarize_adjustment(table.adjusted) if table.adjusted else None,
    }


def format_number(value: float | None, format_spec: str = ".3f") -> str:
    """Format `value` for a table. None becomes a dash."""
    return "-" if value is None else format(value, format_spec)


def format_settings(settings: dict[str, Any]) -> str:
    """Return the `settings` that a search selected, as a phrase."""
    return ", ".join(
        f"{translate_label(key)} {translate_label(str(value))}" for key, value in settings.items()
    )


def _summarize_classes(model: ClassModel) -> list[Summary]:
    classes: list[Summary] = [
        {
            "code": map_class.code,
            "class": map_class.name,
            "colour": map_class.color,
            "samples": sample_count,
        }
        for map_class, sample_count in zip(
            model.legend.classes, model.class_sample_counts, strict=True
        )
    ]
    if not model.validation:
        return classes
    return [
        {
            "samples": row["samples"],
            "producers_accuracy": score.producers_accuracy,
            "users_accuracy": score.users_accuracy,
            "f1": score.f1,
            **row,
        }
        for row, score in zip(classes, model.validation.per_class, strict=True)
    ]


def _summarize_target(target: Target) -> Summary:
    return {
        "target": target.name,
        "unit": target.unit,
        "measured": _summarize_measurements(target.measured),
        "validation": summarize_scores(target.validation) if target.validation else None,
    }


def _summarize_size(area: Area) -> Summary:
    return {"pixels": area.pixels, "area_km2": area.area_km2, "percent": area.percent}


def _summarize_adjustment(adjustment: AreaAdjustment) -> Summary:
    return {
        "classes": tuple(map(_summarize_adjusted_area, adjustment.classes)),
        "groups": tuple(map(_summarize_adjusted_area, adjustment.groups)),
        "overall_accuracy": adjustment.overall_accuracy,
        "overall_margin": adjustment.overall_margin,
        "counted_overall_accuracy": adjustment.counted_overall_accuracy,
        "counts": adjustment.counts,
    }


def _summarize_adjusted_area(area: AdjustedArea) -> Summary:
    row = columns.build_adjusted_area_row(area)
    return dict(zip(columns.ADJUSTED_AREA_COLUMNS, row, strict=True))


def _summarize_net_change(change: "NetChange") -> Summary:
    row = columns.build_net_change_row(change)
    return dict(zip(columns.NET_CHANGE_COLUMNS, row, strict=True))


def _summarize_adjusted_change(change: AdjustedChange) -> Summary:
    row = columns.build_adjusted_change_row(change)
    return dict(zip(columns.ADJUSTED_CHANGE_COLUMNS, row, strict=True))


def _summarize_statistics(statistics: ContentStatistics) -> Summary:
    row = columns.build_statistics_row(statistics)
    return dict(zip(columns.STATISTICS_COLUMNS, row, strict=True))


def _summarize_search(search: SearchScore) -> Summary:
    return {
        "step": search.step,
        "optimiser": search.optimiser,
        "evaluations": search.evaluations,
        "measure": search.measure,
        "score": search.score,
        "chosen": search.chosen,
        "target": search.target,
    }


def _summarize_bare_soil(limits: BareSoilLimits) -> Summary:
    return {"max_ndwi": limits.max_ndwi, "max_ndvi": limits.max_ndvi, "max_cai": limits.max_cai}


def _summarize_measurements(measured: SummaryStatistics) -> Summary:
    return {
        "samples": measured.samples,
        "minimum": measured.minimum,
        "median": measured.median,
        "maximum": measured.maximum,
        "mean": measured.mean,
        "sd": measured.sd,
        "cv_percent": measured.cv_percent,
        "skewness": measured.skewness,
        "kurtosis": measured.kurtosis,
    }

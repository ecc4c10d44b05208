"""Run each command's Python function, and summarise its result for printing.

Imports are local, so that a command loads only the libraries that it uses.
"""

from collections.abc import Callable
from typing import Any

import hsgeo

type Arguments = dict[str, Any]
type Summary = dict[str, Any]


def _run_areas(arguments: Arguments) -> Summary:
    from hsgeo.api.areas import list_area_sidecars
    from hsgeo.report.summaries import summarize_areas

    summary = summarize_areas(hsgeo.areas(**arguments))
    files = _list_outputs(arguments, list_area_sidecars(arguments.get("output")))
    return {"kind": "areas", **summary, "files": files}


def _run_change(arguments: Arguments) -> Summary:
    from hsgeo.analysis.content_change import ContentChanges
    from hsgeo.report.summaries import summarize_change, summarize_content_change

    result = hsgeo.change(**arguments)
    if isinstance(result.changes, ContentChanges):
        summary = {"kind": "content change", **summarize_content_change(result.changes)}
    else:
        summary = {"kind": "change", **summarize_change(result.changes)}
    return summary | _summarize_files(result)


def _run_classify(arguments: Arguments) -> Summary:
    return _summarize_class_map(hsgeo.classify(**arguments), is_trained="samples" in arguments)


def _run_compare(arguments: Arguments) -> Summary:
    from hsgeo.report.scores import summarize_comparison

    summary = summarize_comparison(hsgeo.compare(**arguments))
    return {"kind": "comparison", **summary, "files": _list_outputs(arguments)}


def _run_cover(arguments: Arguments) -> Summary:
    from hsgeo.api.cover import CoverMap
    from hsgeo.api.table_inputs import derive_table_output
    from hsgeo.inference.batch import BatchResult
    from hsgeo.report.summaries import summarize_cover

    arguments = {"output": derive_table_output(arguments["source"][0], "_cover.csv")} | arguments
    match hsgeo.cover(**arguments):
        case BatchResult() as batch:
            return _summarize_batch(batch)
        case CoverMap() as result:
            summary = summarize_cover(result.areas, result.fractions.values())
            return {"kind": "cover map", **summary, **_summarize_files(result)}
        case table:
            return _summarize_predictions(table, arguments)


def _run_demo(arguments: Arguments) -> Summary:
    return _summarize_class_map(hsgeo.demo(**arguments), is_trained=True)


def _run_denoise(arguments: Arguments) -> Summary:
    return {"kind": "cube", "files": [str(hsgeo.denoise(**arguments))]}


def _run_export(arguments: Arguments) -> Summary:
    return {"kind": "export", "files": [str(file) for file in hsgeo.export(**arguments)]}


def _run_extract(arguments: Arguments) -> Summary:
    from hsgeo.api.extract import EXTRACT_SIDECARS

    table = hsgeo.extract(**arguments)
    dropped = table.attrs["dropped"]
    return {
        "kind": "spectra",
        "samples_used": len(table),
        "samples_dropped": sum(dropped.values()),
        "dropped": dropped,
        "files": _list_outputs(arguments, EXTRACT_SIDECARS),
    }


def _run_info(arguments: Arguments) -> Summary:
    return hsgeo.info(**arguments)


def _run_ingest(arguments: Arguments) -> Summary:
    scene = hsgeo.ingest(**arguments)
    grid, bands = scene.grid, scene.bands
    return {
        "kind": "ingested",
        "width": grid.width,
        "height": grid.height,
        "crs": grid.crs.to_string() if grid.crs else None,
        "pixel_size_m": grid.pixel_size_m and round(grid.pixel_size_m, 4),
        "bands": len(bands),
        "bad_bands": bands.number[~bands.usable].tolist(),
        "simulated": scene.simulated,
        **scene.facts,
        "files": [str(scene.path)],
    }


def _run_predict(arguments: Arguments) -> Summary:
    from hsgeo.api.predict import ContentMap
    from hsgeo.api.table_inputs import derive_table_output
    from hsgeo.inference.batch import BatchResult
    from hsgeo.report.summaries import summarize_content, summarize_rating

    # Python returns a table's predictions. The command line has to write them somewhere.
    arguments = {
        "output": derive_table_output(arguments["source"][0], "_predicted.csv")
    } | arguments
    match hsgeo.predict(**arguments):
        case BatchResult() as batch:
            return _summarize_batch(batch)
        case ContentMap() as result:
            contents = [
                summarize_content(content) | summarize_rating(target)
                for content, target in zip(result.contents, result.model.targets, strict=True)
            ]
            return {"kind": "content map", "contents": contents, **_summarize_files(result)}
        case table:
            return _summarize_predictions(table, arguments)


def _run_recipes(arguments: Arguments) -> Summary:
    if name := arguments.get("name"):
        return {"kind": "recipe", "name": name, "toml": hsgeo.recipes(name)}
    return {"kind": "recipes", "recipes": hsgeo.recipes()}


def _run_train(arguments: Arguments) -> Summary:
    from hsgeo.api.train import MODEL_SIDECARS
    from hsgeo.report.summaries import summarize_model

    summary = summarize_model(hsgeo.train(**arguments))
    return {"kind": "model", **summary, "files": _list_outputs(arguments, MODEL_SIDECARS)}


RUNNERS: dict[str, Callable[[Arguments], Summary]] = {
    "areas": _run_areas,
    "change": _run_change,
    "classify": _run_classify,
    "compare": _run_compare,
    "cover": _run_cover,
    "demo": _run_demo,
    "denoise": _run_denoise,
    "export": _run_export,
    "extract": _run_extract,
    "info": _run_info,
    "ingest": _run_ingest,
    "predict": _run_predict,
    "recipes": _run_recipes,
    "train": _run_train,
}


def _list_outputs(arguments: Arguments, sidecars: tuple[str, ...] = ()) -> list[str]:
    from hsgeo.io.atomic_output import Output

    path = arguments.get("output")
    return [str(file) for file in Output(path, sidecars).list_existing_files()] if path else []


def _summarize_files(result: Any) -> Summary:
    from hsgeo.report.summaries import summarize_normalizations

    summary: Summary = {"map": str(result.path), "files": [str(file) for file in result.files]}
    normalizations = getattr(result, "normalizations", ())
    if any(normalization.is_applied for normalization in normalizations):
        summary["normalizations"] = summarize_normalizations(normalizations)
    return summary


def _summarize_predictions(table: Any, arguments: Arguments) -> Summary:
    files = _list_outputs(arguments)
    return {"kind": "predictions", "rows": len(table), **table.attrs, "files": files}


def _summarize_class_map(result: Any, is_trained: bool) -> Summary:
    from hsgeo.inference.batch import BatchResult
    from hsgeo.report.summaries import summarize_areas, summarize_model

    if isinstance(result, BatchResult):
        return _summarize_batch(result)
    return {
        "kind": "map",
        **summarize_model(result.model),
        "trained_now": is_trained,
        **summarize_areas(result.areas),
        **_summarize_files(result),
    }


def _summarize_batch(batch: Any) -> Summary:
    from hsgeo.cli.options import format_message

    scenes = [
        {
            "scene": outcome.scene,
            "path": str(outcome.path),
            "status": outcome.status.value,
            "message": format_message(outcome.error or ""),
        }
        for outcome in batch.outcomes
    ]
    failures = [scene for scene in scenes if scene["status"] == "failed"]
    return {"kind": "batch", "scenes": scenes, "failures": failures, "files": [str(batch.summary)]}

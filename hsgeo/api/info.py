"""The ``info`` command."""

from typing import Any

from hsgeo.api.command import define_command
from hsgeo.api.scene_description import describe_scene
from hsgeo.api.signatures.scenes import InfoOptions
from hsgeo.errors import FileFormatError
from hsgeo.io.input_type import InputType, detect_input_type
from hsgeo.io.paths import redact_url
from hsgeo.model.serialization import load_model
from hsgeo.options.samples import TableOptions
from hsgeo.options.scenes import SceneOptions
from hsgeo.readers.registry import find_reader
from hsgeo.report.summaries import summarize_model


@define_command(InfoOptions)
def info(options: InfoOptions) -> dict[str, Any]:
    """
    Returns
    -------
    dict
        The description. Its ``kind`` is "scene", "samples" or "model".
    """
    path = options.path
    input_type = detect_input_type(path, find_reader)
    if input_type is InputType.MODEL:
        return {"kind": "model", "path": str(path)} | summarize_model(load_model(path))
    if input_type.is_scene:
        return _describe_scene(options, input_type)
    from hsgeo.samples.description import describe_samples

    try:
        summary = describe_samples(path, TableOptions.from_options(options))
    except FileFormatError:
        if input_type is not InputType.UNKNOWN:
            raise
        # GDAL may read it. Otherwise the error says what the file seems to be.
        return _describe_scene(options, input_type)
    return {"kind": "samples", "path": str(path)} | summary


def _describe_scene(options: InfoOptions, input_type: InputType) -> dict[str, Any]:
    summary = describe_scene(options.path, input_type, SceneOptions.from_options(options))
    return {"kind": "scene", "path": redact_url(options.path)} | summary

"""The options of each command, from which every front end is generated.

A class's docstring is its command's help. These modules import no numerical library, so that
``--help`` and usage errors are immediate.
"""

from hsgeo.api.signatures import analysis, export, mapping, scenes, training
from hsgeo.options.declaration import OptionGroup

COMMANDS: dict[str, type[OptionGroup]] = {
    "areas": analysis.AreasOptions,
    "change": analysis.ChangeOptions,
    "classify": mapping.ClassifyOptions,
    "compare": training.CompareOptions,
    "cover": mapping.CoverOptions,
    "demo": mapping.DemoOptions,
    "denoise": scenes.DenoiseOptions,
    "export": export.ExportOptions,
    "extract": training.ExtractOptions,
    "info": scenes.InfoOptions,
    "ingest": scenes.IngestOptions,
    "predict": mapping.PredictOptions,
    "recipes": training.RecipesOptions,
    "train": training.TrainOptions,
}

"""The ``train`` command."""

from hsgeo.api.command import define_command
from hsgeo.api.preparation import (
    open_sample_scenes,
    prepare_recipe,
    prepare_samples,
    validate_optional_output,
)
from hsgeo.api.signatures.training import TrainOptions
from hsgeo.model.serialization import save_model
from hsgeo.model.types import Model
from hsgeo.options.training import TrainingOptions
from hsgeo.recipe import load_recipe
from hsgeo.training.review_files import write_review_layer, write_review_table
from hsgeo.training.trainer import train_model

_REPORT = "{name}.report.html"
_VALIDATION_TABLE = "{name}.validation.csv"
_VALIDATION_LAYER = "{name}.validation.gpkg"
MODEL_SIDECARS = (_REPORT, _VALIDATION_TABLE, _VALIDATION_LAYER)


@define_command(TrainOptions)
def train(options: TrainOptions) -> Model:
    """
    Returns
    -------
    ClassModel or ContentModel
        Its ``validation`` contains the scores on held-out samples, and its ``review`` the
        held-out prediction of each sample.
    """
    training = TrainingOptions.from_options(options)
    recipe = prepare_recipe(load_recipe(options.recipe, options.settings), training)
    cubes = open_sample_scenes(options)
    output = validate_optional_output(options.output, MODEL_SIDECARS, cubes, options)
    samples, split_plan = prepare_samples(
        options.samples, options.target, cubes, [recipe], training
    )
    model = train_model(samples, split_plan, recipe, training)
    if output:
        with output.stage_files() as stage:
            save_model(model, stage.path)
            if review := model.review:
                write_review_table(stage.get_sidecar_path(_VALIDATION_TABLE), review)
                if review.coordinates is not None:
                    write_review_layer(stage.get_sidecar_path(_VALIDATION_LAYER), review)
            if options.report:
                from hsgeo.report.page import write_model_report

                write_model_report(stage.get_sidecar_path(_REPORT), stage.path.name, model)
    return model

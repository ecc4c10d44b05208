"""The ``compare`` command."""

import os
from typing import TYPE_CHECKING

from hsgeo.analysis.results import Comparison
from hsgeo.api.command import define_command
from hsgeo.api.preparation import (
    open_sample_scenes,
    prepare_recipe,
    prepare_samples,
    validate_optional_output,
)
from hsgeo.api.signatures.training import CompareOptions
from hsgeo.io.table.writer import write_table
from hsgeo.options.training import TrainingOptions
from hsgeo.recipe import load_recipes
from hsgeo.report.scores import summarize_comparison
from hsgeo.runtime.notebook import TabularResult, build_dataframe
from hsgeo.training.validation import compare_recipes

if TYPE_CHECKING:
    import pandas as pd


class Comparisons(TabularResult, list[Comparison]):
    """A list with the scores of each recipe."""

    def to_dataframe(self) -> pd.DataFrame:
        """Return a row for each recipe and, in regression, each target."""
        return build_dataframe(summarize_comparison(self)["recipes"])


@define_command(CompareOptions)
def compare(options: CompareOptions) -> Comparisons:
    """
    Returns
    -------
    list of Comparison
        The held-out scores of each recipe.
    """
    training = TrainingOptions.from_options(options)
    sources = options.recipes
    if isinstance(sources, str | os.PathLike):
        sources = [sources]
    recipes = [
        prepare_recipe(recipe, training) for recipe in load_recipes(sources, options.settings)
    ]
    cubes = open_sample_scenes(options)
    output = validate_optional_output(options.output, (), cubes, options)
    _, split_plan = prepare_samples(options.samples, options.target, cubes, recipes, training)
    comparisons = compare_recipes(recipes, split_plan, training)
    if output:
        rows = summarize_comparison(comparisons)["recipes"]
        with output.stage_files() as stage:
            write_table(stage.path, list(rows[0]), (list(row.values()) for row in rows))
    return Comparisons(comparisons)

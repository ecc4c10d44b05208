"""The ``recipes`` command."""

from hsgeo.api.command import define_command
from hsgeo.api.signatures.training import RecipesOptions
from hsgeo.recipe import list_builtin_recipes, load_recipe, read_builtin_recipe


@define_command(RecipesOptions)
def recipes(options: RecipesOptions) -> dict[str, str] | str:
    """
    Returns
    -------
    dict or str
        The description of each built-in recipe, or the TOML text of the one called `name`.
    """
    if options.name:
        return read_builtin_recipe(options.name)
    return {name: load_recipe(name).description for name in list_builtin_recipes()}

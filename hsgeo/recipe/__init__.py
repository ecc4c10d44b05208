"""Recipes: ordered, named steps read from TOML. The built-in recipes are in ``builtin/``."""

from hsgeo.recipe.loader import (
    TABLE_6,
    Recipe,
    Settings,
    list_builtin_recipes,
    load_recipe,
    load_recipes,
    parse_recipe,
    read_builtin_recipe,
)

__all__ = [
    "TABLE_6",
    "Recipe",
    "Settings",
    "list_builtin_recipes",
    "load_recipe",
    "load_recipes",
    "parse_recipe",
    "read_builtin_recipe",
]

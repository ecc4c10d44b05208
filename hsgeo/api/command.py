"""Derive a command's Python signature and docstring from its declared options."""

import dataclasses
import inspect
import os
import textwrap
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from hsgeo.errors import OptionError, suggest_choices
from hsgeo.io.paths import extend_long_path, split_layer
from hsgeo.language import LOCALES, Language, use_language
from hsgeo.options.declaration import Kind, OptionField, OptionGroup


def define_command[**Parameters, Group: OptionGroup, Result](
    signature: Callable[Parameters, Group],
) -> Callable[[Callable[[Group], Result]], Callable[Parameters, Result]]:
    """Turn ``function(options)`` into a function that takes the fields of the group `signature`.

    The decorated function's docstring, a "Returns" section, is appended to that of the group.
    """
    group = cast(type[OptionGroup], signature)
    names = [field.name for field in group.list_fields()]

    def decorate_function(function: Callable[[Group], Result]) -> Callable[Parameters, Result]:
        @wraps(function, assigned=("__module__", "__name__", "__qualname__"))
        def run_command(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
            # An invalid language is refused with the other options.
            language = cast(Language, kwargs.get("language"))
            with use_language(language if language in LOCALES else None):
                for name in sorted(kwargs.keys() - names):
                    hint = suggest_choices(name, names, max_count=len(names))
                    raise OptionError(t"`{name}` is not an option of {function.__name__}. {hint}")
                return function(_extend_long_paths(signature(*args, **kwargs)))

        run_command.__doc__ = _build_docstring(group, inspect.getdoc(function) or "")
        cast(Any, run_command).__signature__ = inspect.Signature(
            [_build_parameter(field) for field in group.list_fields()]
        )
        return run_command

    return decorate_function


def _extend_long_paths[Group: OptionGroup](options: Group) -> Group:
    def extend_value(value: object, kind: Kind) -> object:
        if isinstance(value, list | tuple):
            return type(value)(extend_value(item, kind) for item in value)
        if not isinstance(value, str | os.PathLike):
            return value
        path = extend_long_path(value)
        # An input that is not a file may be a name, as of a built-in recipe.
        return path if kind is Kind.OUTPUT or split_layer(path)[0].exists() else value

    if os.name != "nt":
        return options
    paths: dict[str, Any] = {
        field.name: extend_value(getattr(options, field.name), field.option.kind)
        for field in options.list_fields()
        if field.option.kind.is_input_file or field.option.kind is Kind.OUTPUT
    }
    return dataclasses.replace(options, **paths)


def _build_parameter(field: OptionField) -> inspect.Parameter:
    parameter = inspect.Parameter
    return parameter(
        field.name,
        parameter.POSITIONAL_OR_KEYWORD if field.is_positional else parameter.KEYWORD_ONLY,
        default=parameter.empty if field.is_required else field.default,
        annotation=field.annotation,
    )


def _build_docstring(group: type[OptionGroup], returns: str) -> str:
    lines = [inspect.getdoc(group) or "", "", "Parameters", "----------"]
    for field in group.list_fields():
        lines += [field.name, textwrap.indent(textwrap.fill(field.option.help, 76), "    ")]
    return "\n".join([*lines, "", returns])

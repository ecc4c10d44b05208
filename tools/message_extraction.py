"""Find all text that users read: in the package, its options and reports, and the QGIS plugin."""

import ast
import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import jinja2
from jinja2.ext import extract_from_ast

from hsgeo.api.signatures import COMMANDS
from hsgeo.language import LABEL_CONTEXT
from hsgeo.recipe import list_builtin_recipes, load_recipe

ROOT = Path(__file__).parents[1]

# The literals passed to these are labels without a mark.
_LABEL_FUNCTIONS = {
    "Figure",
    "MapClass",
    "SearchScore",
    "Series.from_arrays",
    "build_band_figure",
    "build_convergence_figure",
    "build_spectra_figure",
    "mark_label",
}
# Labels that the source has only as identifiers, such as a recipe's settings, or in parts.
_IMPLICIT_LABELS = (
    *("kernel classifier", "random forest", "Accuracy", "Kappa", "Entropy", "Gini"),
    *("green_vegetation", "dry_vegetation", "bare", "atmospheric errors"),
    "This comes from simulated data. {caveats}",
)
_LIST_SEPARATORS = (", ", "; ")
_FIGURE_STYLES = {"lines", "points", "stems"}
# These, and the classes of parameters.py, translate the titles and help that they are given.
_PLUGIN_DECLARATIONS = {"Command", "Sidecar", "_join_paragraphs", "build_output"}
# click passes its own text to gettext, and ships no catalog. A pair is a singular and a plural.
CLICK_MESSAGES = (
    "Usage:",
    "Options",
    "Commands",
    "required",
    "Show this message and exit.",
    "Show the version and exit.",
    "Missing command.",
    "Missing argument",
    "Missing option",
    "No such command {name!r}.",
    "No such option {name!r}.",
    "Invalid value for {param_hint}: {message}",
    "{value!r} is not a valid {number_type}.",
    "Option {name!r} does not take a value.",
    ("Did you mean {possibility}?", "(Did you mean one of: {possibilities}?)"),
    ("Got unexpected extra argument ({args})", "Got unexpected extra arguments ({args})"),
    ("Option {name!r} requires an argument.", "Option {name!r} requires {nargs} arguments."),
    ("{value!r} is not {choice}.", "{value!r} is not one of {choices}."),
)


@dataclass(frozen=True)
class SourceText:
    """A catalog key, the file that it comes from, and whether the plugin displays it."""

    template: str | tuple[str, str]
    location: str
    context: str | None = None
    is_in_plugin: bool = False


def extract_texts() -> Iterator[SourceText]:
    """Yield each use of a text that needs a translation."""
    yield from (SourceText(template, "click") for template in CLICK_MESSAGES)
    yield from (SourceText(separator, "hsgeo/messages.py") for separator in _LIST_SEPARATORS)
    for extract in (_extract_package, _extract_declarations, _extract_reports, _extract_plugin):
        yield from (text for text in extract() if _needs_translation(text))


def _needs_translation(text: SourceText) -> bool:
    if text.context and "{" in text.template:  # even without words, it joins other labels
        return True
    return bool(re.search("[A-Za-z]{2}", re.sub(r"\{.*?\}|`.*?`", "", text.template)))


def _extract_package() -> Iterator[SourceText]:
    for location, node in _walk_directory("hsgeo"):
        if isinstance(node, ast.TemplateStr):
            yield SourceText(_build_template(node), location)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in _LABEL_FUNCTIONS:
            for literal in _list_label_literals(node):
                template = _build_template(literal)
                if template not in _FIGURE_STYLES and not template.startswith("#"):
                    yield SourceText(template, location, LABEL_CONTEXT, "{" not in template)
    yield from (SourceText(label, "hsgeo", LABEL_CONTEXT) for label in _IMPLICIT_LABELS)


def _list_label_literals(call: ast.Call) -> Iterator[ast.Constant | ast.JoinedStr]:
    arguments = call.args
    if ast.unparse(call.func) == "MapClass":
        arguments = arguments[:4]  # without the aliases
    for argument in (*arguments, *(keyword.value for keyword in call.keywords)):
        yield from _list_literals(argument)


def _list_literals(node: ast.expr | None) -> Iterator[ast.Constant | ast.JoinedStr]:
    match node:
        case ast.Dict(keys=items) | ast.Tuple(elts=items):
            yield from chain.from_iterable(map(_list_literals, items))
        case ast.IfExp():
            yield from chain(_list_literals(node.body), _list_literals(node.orelse))
        case _ if _is_text(node):
            yield node


def _extract_declarations() -> Iterator[SourceText]:
    for signature in COMMANDS.values():
        yield SourceText(inspect.getdoc(signature), "hsgeo/api/signatures")
        for field in signature.list_fields():
            for template in (field.option.label, field.option.help):
                yield SourceText(template, f"option:{field.name}", is_in_plugin=True)
    for name in list_builtin_recipes():
        yield SourceText(load_recipe(name).description, "hsgeo/recipe", LABEL_CONTEXT, True)


def _extract_reports() -> Iterator[SourceText]:
    environment = jinja2.Environment(extensions=["jinja2.ext.i18n"])
    environment.policies["ext.i18n.trimmed"] = True
    for path in sorted((ROOT / "hsgeo").rglob("*.html")):
        for _, _, template in extract_from_ast(environment.parse(path.read_text("utf-8"))):
            yield SourceText(template, path.relative_to(ROOT).as_posix())


def _extract_plugin() -> Iterator[SourceText]:
    nodes = list(_walk_directory("qgis_plugin"))
    declarations = _PLUGIN_DECLARATIONS | {
        node.name
        for location, node in nodes
        if location.endswith("/parameters.py") and isinstance(node, ast.ClassDef)
    }
    for location, node in nodes:
        if not isinstance(node, ast.Call):
            continue
        function_name = ast.unparse(node.func).rpartition(".")[2]
        if function_name == "translate_text":
            templates = _list_strings(node.args[:1])
        elif function_name in declarations:
            strings = _list_strings([*node.args, *(keyword.value for keyword in node.keywords)])
            # Unlike ids, flags and suffixes, prose has a capital and then small letters.
            templates = [text for text in strings if re.match(r"(<b>)?[A-Z].*[a-z]", text, re.S)]
        else:
            continue
        yield from (SourceText(template, location, is_in_plugin=True) for template in templates)


def _walk_directory(directory: str) -> Iterator[tuple[str, ast.AST]]:
    for path in sorted((ROOT / directory).rglob("*.py")):
        location = path.relative_to(ROOT).as_posix()
        yield from ((location, node) for node in ast.walk(ast.parse(path.read_text("utf-8"))))


def _list_strings(nodes: list[ast.expr]) -> list[str]:
    return [node.value for node in nodes if isinstance(node, ast.Constant) and _is_text(node)]


def _is_text(node: ast.AST | None) -> bool:
    is_string = isinstance(node, ast.Constant) and isinstance(node.value, str)
    return is_string or isinstance(node, ast.JoinedStr)


def _build_template(node: ast.Constant | ast.JoinedStr | ast.TemplateStr) -> str:
    """Return the `str.format` template of a literal, as `Message.from_text` does of a t-string."""
    if isinstance(node, ast.Constant):
        return node.value.replace("{", "{{").replace("}", "}}")
    template = ""
    for part in node.values:
        if isinstance(part, ast.Constant):
            template += _build_template(part)
            continue
        if isinstance(part, ast.Interpolation):
            name = part.str
        else:  # a label's values are matched as the groups of a regular expression
            name = "_".join(re.findall(r"\w+", ast.unparse(part.value)))
        format_spec = f":{_build_template(part.format_spec)}" if part.format_spec else ""
        template += f"{{{name}{format_spec}}}"
    return template

import ast
import pickle
import re
from pathlib import Path

import pytest

import hsgeo
from hsgeo import errors
from hsgeo.api.signatures import COMMANDS
from hsgeo.cli.options import format_message
from hsgeo.messages import Message, OptionReference

PACKAGE_DIRECTORY = Path(hsgeo.__file__).parent
OPTION_NAMES = {field.name for group in COMMANDS.values() for field in group.list_fields()}


@pytest.fixture(scope="module")
def source_nodes():
    """Every syntax node of the package, with its location."""
    return [
        (f"{path.relative_to(PACKAGE_DIRECTORY)}:{node.lineno}", node)
        for path in PACKAGE_DIRECTORY.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.expr)
    ]


def test_each_front_end_formats_option_references():
    path = "scene.tif"
    error = errors.BandError(t"{path} has no wavelengths. Set `sensor=gf5b` or `samples_crs`.")
    assert str(error) == "scene.tif has no wavelengths. Set `sensor=gf5b` or `samples_crs`."
    assert format_message(error.message).endswith("Set --sensor gf5b or --samples-crs.")
    assert OptionReference("sensor", "gf5b") in error.message.split_parts()


def test_values_are_not_parsed_as_templates():
    path = "`scale` {0} %s.tif"
    assert format_message(t"{path} is missing.") == "`scale` {0} %s.tif is missing."


def test_nested_message_survives_pickling():
    band_count = 1200
    cause = Message.from_text(t"{band_count:,} bands; set `scale`")
    error = pickle.loads(pickle.dumps(errors.DataError(t"Invalid: {cause}.")))
    assert isinstance(error, errors.DataError)
    assert format_message(error.message) == "Invalid: 1,200 bands; set --scale."


def test_errors_and_log_records_are_template_strings(source_nodes):
    sinks = {name for name in dir(errors) if name.endswith("Error")} | {"log.warning", "log.info"}
    calls = [
        (location, node)
        for location, node in source_nodes
        if isinstance(node, ast.Call) and ast.unparse(node.func) in sinks
    ]
    assert len(calls) > 200
    preformatted = ast.Constant | ast.JoinedStr | ast.BinOp
    assert [location for location, call in calls if isinstance(call.args[0], preformatted)] == []


def test_placeholders_are_names(source_nodes):
    """A placeholder's text is part of the template that translators see."""
    invalid = [
        location
        for location, node in source_nodes
        if isinstance(node, ast.Interpolation)
        and (node.conversion != -1 or not re.fullmatch(r"[\w.]+", node.str))
    ]
    assert invalid == []


def test_messages_reference_declared_options_and_no_flags(source_nodes):
    invalid = []
    for location, node in source_nodes:
        if not isinstance(node, ast.TemplateStr) or location.startswith("cli"):
            continue
        text = "".join(
            part.value if isinstance(part, ast.Constant) else "?" for part in node.values
        )
        names = {reference.partition("=")[0] for reference in text.split("`")[1::2]}
        if names - OPTION_NAMES - {"?"} or text.count("`") % 2 or re.search(r"\s--[a-z]", text):
            invalid.append(location)
    assert invalid == []

"""Update the Chinese catalog from the source, compile it, and list what it lacks.

Run this after changing any text, fill in the empty entries of hsgeo.po, and run it again.
Compiling the plugin's catalog requires Qt's lrelease.
"""

import io
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree import ElementTree as xml

from babel.messages import Catalog, Message
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

sys.path.insert(0, str(Path(__file__).parents[1]))

from hsgeo.language import DOMAIN, LOCALE_DIRECTORY, LOCALES
from qgis_plugin.translation import CATALOG_DIRECTORY, CONTEXT
from tools.message_extraction import SourceText, extract_texts

PO_PATH = LOCALE_DIRECTORY / LOCALES["zh"] / "LC_MESSAGES" / f"{DOMAIN}.po"
MO_PATH = PO_PATH.with_suffix(".mo")
QM_PATH = CATALOG_DIRECTORY / "hsgeo_zh.qm"

_PLUGIN_COMMENT = "Also in QGIS."
# Placeholders of str.format and of Jinja, option references, and HTML tags.
_MARKUP_PATTERN = r"\{.*?\}|%\(\w+\)s|%%|`.*?`|</?\w+[^<>]*>"


def read_catalog() -> Catalog:
    with PO_PATH.open("rb") as file:
        return read_po(file, abort_invalid=True)


def merge_texts(catalog: Catalog, texts: Iterable[SourceText]) -> Catalog:
    """Return a catalog of exactly `texts`, with the translations that `catalog` has for them."""
    merged = Catalog()
    merged.mime_headers, merged.header_comment = catalog.mime_headers, catalog.header_comment
    merged.fuzzy = False
    for text in texts:
        previous = catalog.get(text.template, text.context)
        merged.add(
            text.template,
            previous and previous.string,
            locations=[(text.location, None)],
            auto_comments=[_PLUGIN_COMMENT] if text.is_in_plugin else [],
            context=text.context,
        )
    return merged


def list_problems(catalog: Catalog) -> Iterator[str]:
    """Yield a line for each message without a translation, or with different markup in it."""
    for message in filter(lambda message: message.id, catalog):
        template = message.id[-1] if message.pluralizable else message.id
        translation = message.string[0] if message.pluralizable else message.string
        if not translation:
            yield f"{message.locations[0][0]}: no translation of {template!r}"
        elif _find_markup(translation) != _find_markup(template):
            yield f"{message.locations[0][0]}: {translation!r} has other markup than {template!r}"


def compile_mo(catalog: Catalog) -> bytes:
    file = io.BytesIO()
    write_mo(file, catalog)
    return file.getvalue()


def select_plugin_translations(catalog: Catalog) -> dict[str, str]:
    """Return the translations that the plugin displays. A message overrides an equal label."""
    messages: list[Message] = sorted(catalog, key=lambda message: not message.context)
    return {
        message.id: message.string
        for message in messages
        if _PLUGIN_COMMENT in message.auto_comments and message.string
    }


def write_qm(catalog: Catalog) -> None:
    root = xml.Element("TS", version="2.1", language=LOCALES["zh"])
    context = xml.SubElement(root, "context")
    xml.SubElement(context, "name").text = CONTEXT
    for template, translation in select_plugin_translations(catalog).items():
        message = xml.SubElement(context, "message")
        xml.SubElement(message, "source").text = template
        xml.SubElement(message, "translation").text = translation
    with tempfile.TemporaryDirectory() as directory:
        source_path = Path(directory) / "plugin.ts"
        xml.ElementTree(root).write(source_path, "utf-8", xml_declaration=True)
        subprocess.run(["lrelease", "-silent", source_path, "-qm", QM_PATH], check=True)


def write_catalog(catalog: Catalog) -> None:
    """Write the source of `catalog`, and its compiled forms for gettext and Qt."""
    with PO_PATH.open("wb") as file:
        write_po(file, catalog, width=100, include_lineno=False)
    MO_PATH.write_bytes(compile_mo(read_catalog()))
    write_qm(catalog)


def _find_markup(text: str) -> set[str]:
    return set(re.findall(_MARKUP_PATTERN, text))


if __name__ == "__main__":
    updated_catalog = merge_texts(read_catalog(), extract_texts())
    write_catalog(updated_catalog)
    sys.exit("\n".join(list_problems(updated_catalog)) or 0)

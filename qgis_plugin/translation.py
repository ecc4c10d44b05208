"""Translate the plugin's text with Qt. This module is also imported where Qt is absent."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

CONTEXT = "hsgeo"
CATALOG_DIRECTORY = Path(__file__).parent / "i18n"

_translators: list[Any] = []  # Qt removes a translator once it is garbage-collected


def get_language() -> str:
    """Return "zh" or "en", from HSGEO_LANGUAGE or else from QGIS's own language."""
    from qgis.core import QgsApplication

    locale_name = os.environ.get("HSGEO_LANGUAGE") or QgsApplication.locale()
    return "zh" if locale_name.strip().lower().startswith("zh") else "en"


def install_translator() -> None:
    """Load the catalog. Call this before importing the modules that declare algorithms."""
    from qgis.PyQt.QtCore import QCoreApplication, QTranslator

    translator = QTranslator()
    if translator.load(f"hsgeo_{get_language()}.qm", str(CATALOG_DIRECTORY)):
        QCoreApplication.installTranslator(translator)
        _translators.append(translator)


def translate_text(template: str, **values: object) -> str:
    """Return the translation of `template`, formatted with any `values`."""
    if _translators:
        from qgis.PyQt.QtCore import QCoreApplication

        template = QCoreApplication.translate(CONTEXT, template)
    return template.format(**values) if values else template

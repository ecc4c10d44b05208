"""hsgeo in QGIS's Processing toolbox.

The plugin collects parameters, runs the ``hsgeo`` command in a separate environment, and loads
the results. It imports only QGIS and the standard library, and must run on Python 3.8.
"""


def classFactory(iface: object) -> object:
    """Create the plugin. QGIS calls this, with `iface=None` under ``qgis_process``."""
    # Imported here, so that the bundle tool can import the package.
    from .translation import install_translator

    install_translator()

    from .provider import Plugin

    return Plugin()

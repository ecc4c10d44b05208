"""The networks that ship with hsgeo and need no samples: surface types and vegetation cover.

``tools/make_cover_models.py`` trains them, and credits their data.
"""

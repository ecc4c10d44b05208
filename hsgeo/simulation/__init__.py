"""Simulated spectra and scenes. They provide the demo data.

They are not measurements, and scores on them do not indicate accuracy on real scenes.
"""

from hsgeo.simulation.scene import TARGET_FIELD, Landscape, compute_class_spectra

__all__ = ["TARGET_FIELD", "Landscape", "compute_class_spectra"]

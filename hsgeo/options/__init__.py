"""Option groups. A function accepts the smallest group that contains the options it reads."""

from dataclasses import dataclass

from hsgeo.options.mapping import MapOptions
from hsgeo.options.training import TrainingOptions


@dataclass(frozen=True, kw_only=True)
class Options(TrainingOptions, MapOptions):
    """The union of the options that commands share. Each accepts those that apply to it."""

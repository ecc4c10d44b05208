"""The option for relative radiometric normalization."""

from dataclasses import dataclass
from typing import Annotated

from hsgeo.options.declaration import Kind, Option, OptionGroup
from hsgeo.options.types import SceneSource

_KEYWORDS = ("auto", "none")


@dataclass(frozen=True, kw_only=True)
class NormalizationOptions(OptionGroup):
    normalize: Annotated[
        SceneSource | None,
        Option(
            Kind.SCENE,
            "Normalise to",
            "Remove differences in atmosphere and calibration, using ground that did not change. "
            "The default, auto, matches each scene to the model's training scene, and overlapping "
            "scenes to each other. Name a scene to use it as the reference, or none to change "
            "nothing.",
            metavar="auto|none|SCENE",
        ),
    ] = None

    @property
    def is_normalizing(self) -> bool:
        return not (isinstance(self.normalize, str) and self.normalize == "none")

    @property
    def reference_source(self) -> SceneSource | None:
        """The scene that `normalize` names, if it is not a keyword."""
        is_keyword = isinstance(self.normalize, str) and self.normalize in _KEYWORDS
        return None if is_keyword else self.normalize

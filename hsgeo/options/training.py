"""Options for training and validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from hsgeo.errors import OptionError
from hsgeo.options.declaration import Kind, Option, OptionGroup
from hsgeo.options.execution import ClusterOptions, DeviceOptions, ReportOptions, SeedOptions
from hsgeo.options.normalization import NormalizationOptions
from hsgeo.options.samples import LegendOptions, SampleOptions
from hsgeo.options.types import PathLike, Split, Task


@dataclass(frozen=True, kw_only=True)
class TaskOptions(OptionGroup):
    task: Annotated[
        Task | None,
        Option(
            Kind.CHOICE,
            "Task",
            "Whether the target contains classes or measurements. By default it is inferred from "
            "the target's values.",
        ),
    ] = None
    unit: Annotated[
        str | Sequence[str],
        Option(
            Kind.TEXT,
            "Unit",
            "The unit of the measurements: one for all targets, or one for each.",
            metavar="UNIT",
            multiple=True,
        ),
    ] = ()


@dataclass(frozen=True, kw_only=True)
class ResamplingOptions(OptionGroup):
    bands_of: Annotated[
        PathLike | None,
        Option(
            Kind.SCENE,
            "Resample to the bands of",
            "Resample the training spectra to the bands of this scene or sensor.",
            metavar="SCENE|SENSOR",
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class ValidationOptions(OptionGroup):
    group: Annotated[
        str | None,
        Option(
            Kind.COLUMN,
            "Group field",
            "Samples with equal values in this column stay in one validation fold.",
            column_of="samples",
        ),
    ] = None
    folds: Annotated[
        int,
        Option(
            Kind.INTEGER,
            "Validation folds",
            "The number of cross-validation folds. 0 skips validation.",
            minimum=0,
        ),
    ] = 5
    split: Annotated[
        Split,
        Option(
            Kind.CHOICE,
            "Validation split",
            "How samples are assigned to folds. auto keeps held-out samples as far from the "
            "training samples as the map's pixels are. kennard-stone and spxy hold out one third.",
        ),
    ] = "auto"
    block_size: Annotated[
        float | None,
        Option(
            Kind.NUMBER,
            "Block size in metres",
            "Hold out square blocks with this side length. For blocks, it is otherwise derived "
            "from the samples' extent.",
            metavar="METRES",
            minimum=0,
            exclusive=True,
        ),
    ] = None

    @property
    def matches_distances(self) -> bool:
        """Whether the folds of samples with coordinates are matched to the map."""
        return self.split == "auto" and not (self.group or self.block_size)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds == 1:
            raise OptionError(t"`folds` must be at least 2, or 0 to skip validation.")
        if self.split not in ("auto", "blocks"):
            self.refuse_options(["block_size"], t"It requires `split=blocks`.")


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(
    NormalizationOptions,
    ReportOptions,
    TaskOptions,
    ResamplingOptions,
    ValidationOptions,
    SeedOptions,
    DeviceOptions,
    LegendOptions,
    SampleOptions,
    ClusterOptions,
):
    """All options for loading samples and training a model on them."""

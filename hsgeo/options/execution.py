"""Options for how work is run and how its outputs are written."""

from dataclasses import dataclass
from typing import Annotated

from hsgeo.language import Language
from hsgeo.options.declaration import Kind, Option, OptionGroup


@dataclass(frozen=True, kw_only=True)
class ExecutionOptions(OptionGroup):
    workers: Annotated[
        int | None,
        Option(
            Kind.INTEGER,
            "Threads",
            "The number of threads. By default one for each core, up to 8.",
            minimum=1,
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class ClusterOptions(ExecutionOptions):
    scheduler: Annotated[
        str | None,
        Option(
            Kind.TEXT,
            "Dask scheduler",
            "The address of a Dask scheduler, whose workers then map and validate.",
            metavar="ADDRESS",
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class DeviceOptions(OptionGroup):
    device: Annotated[
        str,
        Option(
            Kind.TEXT,
            "Device",
            "The device for training and applying neural networks: auto, cpu, cuda, cuda:1 or mps.",
        ),
    ] = "auto"


@dataclass(frozen=True, kw_only=True)
class SeedOptions(OptionGroup):
    seed: Annotated[
        int,
        Option(Kind.INTEGER, "Seed", "The seed of all random number generators.", minimum=0),
    ] = 0


@dataclass(frozen=True, kw_only=True)
class LanguageOptions(OptionGroup):
    language: Annotated[
        Language | None,
        Option(
            Kind.CHOICE,
            "Language",
            "The language of messages, reports, workbooks and map sheets: English (en) or "
            "Simplified Chinese (zh). By default that of HSGEO_LANGUAGE, or else of the system.",
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class OutputOptions(LanguageOptions):
    overwrite: Annotated[
        bool, Option(Kind.FLAG, "Replace existing outputs", "Replace existing output files.")
    ] = False


@dataclass(frozen=True, kw_only=True)
class ReportOptions(OptionGroup):
    report: Annotated[
        bool, Option(Kind.FLAG, "Write a report", "Write an HTML report beside the output.")
    ] = True

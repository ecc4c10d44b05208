"""The model file: a zip archive of JSON and NumPy arrays. Nothing in it is ever executed."""

import io
import zipfile
import zlib
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np

from hsgeo.core.legend_schema import StoredLegend
from hsgeo.errors import FileFormatError
from hsgeo.io.paths import require_path
from hsgeo.model.band_schema import StoredBands
from hsgeo.model.op_schema import decode_ops, encode_ops
from hsgeo.model.schema import (
    Manifest,
    ManifestVersion,
    StoredBareSoilLimits,
    StoredClassification,
    StoredConfusionMatrix,
    StoredRegression,
    StoredTarget,
    StoredTrainingMetadata,
)
from hsgeo.model.spectra_schema import StoredSpectra
from hsgeo.model.types import ClassModel, ContentModel, Model
from hsgeo.ops import Chain, Op
from hsgeo.ops.base import require_condition
from hsgeo.options.types import PathLike
from hsgeo.runtime.array_types import Array

FORMAT_VERSION = 2

_MANIFEST_NAME = "model.json"
_MAX_UNCOMPRESSED_BYTES = 4 * 2**30
_CORRUPT_FILE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    msgspec.DecodeError,
    ArithmeticError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save_model(model: Model, path: Path | BinaryIO) -> None:
    """Write `model` to `path`. The same model always produces the same bytes."""
    array_members: dict[str, bytes] = {}

    def write_array(array: Array) -> str:
        buffer = io.BytesIO()
        np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
        member_name = f"arrays/{len(array_members)}.npy"
        array_members[member_name] = buffer.getvalue()
        return member_name

    manifest = Manifest(
        format=FORMAT_VERSION,
        bands=StoredBands.from_bands(model.bands, model.source_band_count),
        ops=encode_ops(model.ops, write_array),
        novelty_ops=encode_ops(model.novelty_ops, write_array),
        brightness=model.brightness,
        record=StoredTrainingMetadata.from_metadata(model.record),
        outcome=_encode_outcome(model),
        training_spectra=tuple(
            StoredSpectra.from_sample(sample, write_array) for sample in model.training_spectra
        ),
    )
    members = {_MANIFEST_NAME: msgspec.json.encode(manifest), **array_members}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=3)


def load_model(path: PathLike) -> Model:
    """Read a model file, validating every key, shape and index in it."""
    try:
        with zipfile.ZipFile(require_path(path)) as archive:
            return _decode_model(_read_manifest(archive, path), archive)
    except _CORRUPT_FILE_ERRORS as error:
        cause = str(error)
        raise FileFormatError(
            t"{path} is not an hsgeo model, or is damaged ({cause}). Copy it again, or create a "
            t"model with 'hsgeo train'."
        ) from error


def resolve_model(model: Model | PathLike) -> Model:
    """Return `model`, loading it first if it is a path."""
    return model if isinstance(model, Model) else load_model(model)


def _encode_outcome(model: Model) -> StoredClassification | StoredRegression:
    if isinstance(model, ClassModel):
        matrix = model.validation
        return StoredClassification(
            legend=StoredLegend.from_legend(model.legend),
            class_samples=model.class_sample_counts,
            validation=StoredConfusionMatrix.from_matrix(matrix) if matrix else None,
            smoothing=model.smoothing,
        )
    assert isinstance(model, ContentModel)
    return StoredRegression(
        targets=tuple(map(StoredTarget.from_target, model.targets)),
        bare_soil=StoredBareSoilLimits.from_limits(model.bare_soil) if model.bare_soil else None,
    )


def _read_manifest(archive: zipfile.ZipFile, path: PathLike) -> Manifest:
    uncompressed_bytes = sum(member.file_size for member in archive.infolist())
    require_condition(
        uncompressed_bytes <= _MAX_UNCOMPRESSED_BYTES, "at most 4 GiB when uncompressed"
    )
    methods = {member.compress_type for member in archive.infolist()}
    require_condition(methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}, "Deflate compression")
    manifest_json = archive.read(_MANIFEST_NAME)
    version = msgspec.json.decode(manifest_json, type=ManifestVersion).format
    if version > FORMAT_VERSION:
        raise FileFormatError(
            t"{path} has model format {version}, but this hsgeo reads formats up to "
            t"{FORMAT_VERSION}. Upgrade hsgeo."
        )
    return msgspec.json.decode(manifest_json, type=Manifest)


def _decode_model(manifest: Manifest, archive: zipfile.ZipFile) -> Model:
    def read_array(member_name: str) -> Array:
        # Reading the member whole verifies its checksum before NumPy parses it.
        return np.lib.format.read_array(io.BytesIO(archive.read(member_name)), allow_pickle=False)

    bands = manifest.bands.to_bands()
    ops = decode_ops(manifest.ops, read_array)
    novelty_ops = decode_ops(manifest.novelty_ops, read_array)
    _validate_chain(novelty_ops, len(bands), output_count=1)
    base_fields = (
        bands,
        manifest.bands.source_count,
        ops,
        novelty_ops,
        manifest.brightness,
        manifest.record.to_metadata(),
    )
    training_spectra = tuple(stored.to_sample(read_array) for stored in manifest.training_spectra)
    outcome = manifest.outcome
    if isinstance(outcome, StoredRegression):
        _validate_chain(ops, len(bands), len(outcome.targets))
        return ContentModel(
            *base_fields,
            training_spectra=training_spectra,
            targets=tuple(stored.to_target() for stored in outcome.targets),
            bare_soil=outcome.bare_soil.to_limits() if outcome.bare_soil else None,
        )
    _validate_chain(ops, len(bands), len(outcome.legend.classes))
    _validate_class_counts(outcome)
    return ClassModel(
        *base_fields,
        training_spectra=training_spectra,
        legend=outcome.legend.to_legend().assign_colors(),
        class_sample_counts=outcome.class_samples,
        validation=outcome.validation.to_matrix() if outcome.validation else None,
        smoothing=outcome.smoothing,
    )


def _validate_chain(ops: tuple[Op, ...], band_count: int, output_count: int) -> None:
    require_condition(ops[0].n_in == band_count, f"ops with {band_count} inputs")
    require_condition(ops[-1].n_out == output_count, f"ops with {output_count} outputs")
    Chain(ops)  # validates the sizes of consecutive ops


def _validate_class_counts(outcome: StoredClassification) -> None:
    class_count = len(outcome.legend.classes)
    require_condition(len(outcome.class_samples) == class_count, "a sample count for each class")
    if outcome.validation:
        counts = np.array(outcome.validation.counts)
        is_square = counts.shape == (class_count, class_count)
        unrecognized_counts = outcome.validation.unrecognised
        has_samples = counts.sum() + sum(unrecognized_counts) > 0
        require_condition(is_square and has_samples, "a confusion matrix")
        require_condition(len(unrecognized_counts) in (0, class_count), "a count for each class")

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hsgeo
from hsgeo.errors import BandError, CalibrationError, FileFormatError
from hsgeo.report.page import write_model_report

GOLDEN = Path(__file__).parents[1] / "golden/format_1"
SPECTRA = pd.read_csv(GOLDEN / "spectra.csv")


def read_members(model_name):
    with zipfile.ZipFile(GOLDEN / f"{model_name}.hsmodel") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def encode_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_newer_format_requests_upgrade(tmp_path):
    path = write_members(tmp_path / "model", {"model.json": b'{"format": 99}'})
    with pytest.raises(FileFormatError, match=r"format 99.*Upgrade hsgeo"):
        hsgeo.load_model(path)


def test_pickled_array_is_not_executed(tmp_path):
    class FileCreator:
        def __reduce__(self):
            return Path.touch, (tmp_path / "executed",)

    members = read_members("classes") | {"arrays/0.npy": encode_npy(np.array([FileCreator()]))}
    with pytest.raises(FileFormatError, match="damaged"):
        hsgeo.load_model(write_members(tmp_path / "model", members))
    assert not (tmp_path / "executed").exists()


@pytest.mark.parametrize("fraction", [0, 0.5, 0.99])
def test_truncated_model_is_rejected(fraction, tmp_path):
    data = (GOLDEN / "classes.hsmodel").read_bytes()
    (tmp_path / "model").write_bytes(data[: int(fraction * len(data))])
    with pytest.raises(FileFormatError, match="damaged"):
        hsgeo.load_model(tmp_path / "model")


@pytest.mark.parametrize(
    ("old", "new", "reported_key"),
    [
        (b',"caveat":""', b"", "caveat"),
        (b'"caveat"', b'"warning"', "warning"),
        (b'"colour"', b'"color"', "color"),
        (b'"centres"', b'"centers"', "centers"),
    ],
)
def test_missing_or_unknown_key_is_rejected(old, new, reported_key, tmp_path):
    members = read_members("classes")
    members["model.json"] = members["model.json"].replace(old, new)
    with pytest.raises(FileFormatError, match=reported_key):
        hsgeo.load_model(write_members(tmp_path / "model", members))


def corrupt_array(members, data):
    name = data.draw(st.sampled_from(sorted(set(members) - {"model.json"})))
    array = np.load(io.BytesIO(members[name]))
    replacements = [array[1:], array * 0, array + 100, array[::-1], array.astype("f8")]
    members[name] = encode_npy(data.draw(st.sampled_from(replacements)))


def corrupt_manifest(members, data):
    manifest = parent = json.loads(members["model.json"])
    while True:
        keys = list(parent) if isinstance(parent, dict) else range(len(parent))
        key = data.draw(st.sampled_from(keys))
        child = parent[key]
        if not (child and isinstance(child, dict | list) and data.draw(st.integers(0, 7))):
            break
        parent = child
    parent[key] = data.draw(st.sampled_from([None, -1, 0, 10**9, 0.5, "<", [], {}]))
    members["model.json"] = json.dumps(manifest)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.sampled_from(["classes", "contents"]),
    st.sampled_from([corrupt_array, corrupt_manifest]),
    st.data(),
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_corrupt_model_is_rejected_or_predicts(tmp_path_factory, model_name, corrupt_members, data):
    members = read_members(model_name)
    corrupt_members(members, data)
    directory = tmp_path_factory.getbasetemp()
    path = write_members(directory / "corrupt.hsmodel", members)
    try:
        model = hsgeo.load_model(path)
    except FileFormatError as error:
        assert str(path) in str(error)
        return
    write_model_report(directory / "corrupt.html", model_name, model)
    try:
        predictions = hsgeo.predict(SPECTRA, model=model)
    except BandError, CalibrationError:
        return  # a valid model whose wavelengths or brightness no longer match the spectra
    assert len(predictions) == len(SPECTRA)

import shutil
from pathlib import Path

import pytest

from tests.support.files import read_rows


@pytest.fixture
def run_batch(run_cli, simulated_directory):
    for name in ("a.tif", "b.tif"):
        shutil.copy(simulated_directory / "scene.tif", name)
    model = "--model", simulated_directory / "model.hsmodel"
    return lambda *arguments: run_cli("classify", *arguments, *model, "--no-report", "-o", "maps/")


def test_resumed_batch_restores_any_missing_sidecar(run_batch):
    run_batch("a.tif", "--confidence")
    assert run_batch("a.tif", "--confidence")["scenes"][0]["status"] == "skipped"
    sidecars = set(Path("maps").glob("a_*")) - {Path("maps/a_classes.tif")}
    assert len(sidecars) == 5
    for path in sidecars:
        path.unlink()
        run_batch("a.tif", "--confidence")
        assert path.exists()


def test_summary_keeps_rows_of_earlier_runs(run_batch):
    run_batch("a.tif")
    first_rows = read_rows("maps/summary.csv")
    assert run_batch("a.tif", "b.tif", "--extrapolate")["scenes"][0]["status"] == "failed"
    rows = read_rows("maps/summary.csv")
    assert rows[: len(first_rows)] == first_rows
    second_rows = [row for row in rows if row["scene"] == "b.tif"]

    run_batch("a.tif", "--overwrite")
    assert read_rows("maps/summary.csv") == second_rows + first_rows
    Path("maps/b_classes.tif").unlink()
    run_batch("a.tif", "--overwrite")
    assert read_rows("maps/summary.csv") == first_rows

import os
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import hsgeo
from hsgeo.io.raster import cube
from hsgeo.runtime import progress
from tests.support.files import read_raster

FILE_SERVER = """
import http.server, pathlib, re, sys
data = pathlib.Path(sys.argv[1]).read_bytes()
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.path.startswith("/scene.tif?"):
            return self.send_error(404)
        byte_range = re.findall(r"\\d+", self.headers.get("Range", ""))
        first, last = map(int, byte_range or (0, len(data) - 1))
        part = data[first : last + 1]
        self.send_response(206 if byte_range else 200)
        self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(data)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(part)
    do_HEAD = do_GET
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.fixture(scope="module")
def cluster():
    """A real scheduler and two worker processes, on loopback."""
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as local_cluster:
        yield local_cluster


@pytest.mark.parametrize("kill_worker", [False, True])
def test_cluster_map_equals_local_map(
    kill_worker, cluster, simulated_directory, classification, tmp_path, monkeypatch
):
    monkeypatch.setattr(cube, "CHUNK_BYTES", 50_000)
    monkeypatch.chdir(simulated_directory)
    killed_pids = []

    def handle_progress(task, done, total):
        if kill_worker and (task, done) == ("Mapping", total // 2):
            killed_pids.append(cluster.workers[0].pid)
            os.kill(killed_pids[0], 9)

    with progress.use_listener(handle_progress):
        options = {"output": tmp_path / "map.tif", "scheduler": cluster.scheduler_address}
        result = hsgeo.classify("scene.tif", model=classification.model, **options)
    assert len(killed_pids) == kill_worker
    assert_array_equal(read_raster(result.path), read_raster(classification.path))


def test_cluster_validation_equals_local_validation(cluster, simulated_directory, classification):
    model = hsgeo.train(
        simulated_directory / "samples.gpkg",
        target="cover",
        scene=simulated_directory / "scene.tif",
        recipe="forest",
        settings={"forest.trees": 10},
        folds=2,
        scheduler=cluster.scheduler_address,
    )
    assert model.validation == classification.model.validation


def test_url_scene_is_mapped_and_its_token_is_redacted(
    run_cli, simulated_directory, classification, monkeypatch
):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    command = [sys.executable, "-c", FILE_SERVER, simulated_directory / "scene.tif"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            url = f"http://127.0.0.1:{int(server.stdout.readline())}/{{}}.tif?token=secret"
            scenes = url.format("scene"), url.format("missing")
            result = run_cli(
                "classify", *scenes, "--model", simulated_directory / "model.hsmodel", "-o", "out/"
            )
        finally:
            server.kill()
    assert [outcome["status"] for outcome in result["scenes"]] == ["mapped", "failed"]
    assert_array_equal(read_raster("out/scene_classes.tif"), read_raster(classification.path))
    assert "secret" not in str(result)
    assert not any(b"secret" in file.read_bytes() for file in Path("out").iterdir())

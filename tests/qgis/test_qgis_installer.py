"""The "Set up hsgeo" algorithm, and the offline bundle."""

import os
import signal
import subprocess
import sys
import threading
import time
import venv
from pathlib import Path

import pytest
from mirror_server import MirrorServer, write_python_mirror
from qgis_profile import ROOT

import hsgeo


@pytest.fixture(scope="module")
def python_mirror(tmp_path_factory):
    """The URL of a directory with a stand-in Python build, and uv's variables for it."""
    directory = tmp_path_factory.mktemp("python")
    return directory.as_uri(), write_python_mirror(directory)


@pytest.fixture(scope="module")
def bundle(profile_factory, python_mirror, tmp_path_factory):
    """A bundle for Linux. It downloads the real wheels, so it is skipped without QGIS."""
    directory = tmp_path_factory.mktemp("bundle") / "离线 安装包"
    url, variables = python_mirror
    command = [sys.executable, ROOT / "tools" / "build_bundle.py", "linux", "-o", directory]
    subprocess.run([*command, f"--python-mirror={url}"], env=os.environ | variables, check=True)
    return directory


@pytest.fixture
def mirror(bundle):
    with MirrorServer(bundle) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def mirror_values(mirror):
    return {"INDEX": f"{mirror.url}/simple", "PYTHON_MIRROR": f"{mirror.url}/python"}


@pytest.fixture
def profile(profile_factory, plugin_zip, python_mirror):
    """A profile in which hsgeo is not set up, and uv finds no Python."""
    profile = profile_factory().install_plugin(plugin_zip)
    profile.variables |= python_mirror[1]
    return profile


def wait_until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_cancelled_setup_resumes_downloads_from_mirror(
    profile, bundle, mirror, mirror_values, data_directory, output_directory
):
    area_values = {"MAP": data_directory / "map.tif", "OUTPUT": output_directory / "areas.csv"}
    log_before_setup = profile.try_algorithm("hsgeo:areas", **area_values).log
    assert 'hsgeo is not set up yet. Run "Set up hsgeo"' in log_before_setup

    (wheel,) = bundle.glob("wheels/llvmlite-*")
    half_size = wheel.stat().st_size // 2
    partial_path = profile.home / "hsgeo-tools/downloads/wheels" / f"{wheel.name}.part"
    mirror.faults = {"llvmlite": "stall", "cpython": "disconnect"}
    process = profile.start_algorithm("hsgeo:setup", **mirror_values)
    wait_until(lambda: partial_path.exists() and partial_path.stat().st_size == half_size)
    process.send_signal(signal.SIGINT)
    assert "Cancelled." in "".join(process.communicate(timeout=60))
    assert list(profile.home.glob("hsgeo-env-*")) == []
    assert list(profile.home.glob("hsgeo-tools/python/cpython-3.*"))

    old_environment, unmarked_directory = (profile.home / f"hsgeo-env-{name}" for name in "ab")
    old_environment.mkdir()
    unmarked_directory.mkdir()
    (old_environment / "made-by-the-hsgeo-plugin").touch()
    mirror.requests.clear()
    python = Path(profile.run_algorithm("hsgeo:setup", **mirror_values).results["PYTHON"])
    assert (wheel.name, half_size) in mirror.requests
    assert (wheel.name, 0) not in mirror.requests
    assert not [name for name, _ in mirror.requests if name.startswith(("uv-", "cpython-"))]
    assert set(profile.home.glob("hsgeo-env-*")) == {python.parents[1], unmarked_directory}

    profile.run_algorithm("hsgeo:areas", **area_values)
    assert area_values["OUTPUT"].read_bytes() == (data_directory / "map.areas.csv").read_bytes()

    python.unlink()
    log_without_python = profile.try_algorithm("hsgeo:areas", **area_values).log
    assert 'does not exist. Run "Set up hsgeo"' in log_without_python


def test_setup_installs_from_bundle_without_requests(profile, bundle, mirror, mirror_values):
    bundle_files = set(bundle.rglob("*"))
    result = profile.run_algorithm("hsgeo:setup", BUNDLE=bundle, **mirror_values)
    assert mirror.requests == []
    assert set(bundle.rglob("*")) == bundle_files
    assert bundle / f"hsgeo_qgis.{hsgeo.__version__}.zip" in bundle_files
    python = Path(result.results["PYTHON"])
    (origin,) = python.parents[1].glob("lib/*/site-packages/hsgeo-*/direct_url.json")
    assert "hsgeo_qgis/source" in origin.read_text()


def test_setup_rejects_bundle_of_another_platform(profile, output_directory):
    (output_directory / "wheels").mkdir()
    (output_directory / "wheels" / "uv-0.14.1-py3-none-win_amd64.whl").touch()
    log = profile.try_algorithm("hsgeo:setup", BUNDLE=output_directory).log
    assert "is not an offline bundle of this plugin for linux" in log


def test_corrupt_download_fails_and_preserves_previous_interpreter(profile, mirror, mirror_values):
    profile.run_algorithm("hsgeo:setup", EXISTING=sys.executable)
    mirror.faults = {"uv": "corrupt"}
    result = profile.try_algorithm("hsgeo:setup", **mirror_values)
    assert result.status
    assert "its checksum differs" in result.log
    assert [*profile.home.glob("hsgeo-env-*"), *profile.home.rglob("*.whl*")] == []
    assert f"HSGEO_PYTHON={sys.executable}" in profile.settings.read_text()


def test_setup_rejects_mismatched_hsgeo_version(profile, output_directory):
    venv.create(output_directory)
    (next(output_directory.glob("lib/*/site-packages")) / "hsgeo.py").write_text(
        "__version__ = '0.0.1'"
    )
    result = profile.try_algorithm("hsgeo:setup", EXISTING=output_directory)
    assert result.status
    assert f"has hsgeo 0.0.1, and this plugin needs {hsgeo.__version__}" in result.log

"""The selection of a network's device. Only the tests marked `requires_cuda` need a GPU."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio

import hsgeo
from hsgeo.errors import DependencyError
from hsgeo.inference.device import assign_device
from hsgeo.ops import Network, iterate_ops
from hsgeo.runtime.torch_device import check_device, resolve_device, use_exact_arithmetic

torch = pytest.importorskip("torch")

GOLDEN = Path(__file__).parents[1] / "golden" / "format_1"
requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a CUDA GPU")
parametrize_commands = pytest.mark.parametrize(
    ("command", "recipe"), [("classify", "desertification"), ("predict", "soil-iron")]
)


def get_model_path(recipe):
    return GOLDEN / "models" / f"{recipe}.hsmodel"


def map_scene(command, recipe, output, device):
    options = {"force": True, "bare_soil": False} if command == "predict" else {}
    getattr(hsgeo, command)(
        GOLDEN / "scene.tif",
        model=get_model_path(recipe),
        output=output,
        device=device,
        report=False,
        extrapolate=True,
        **options,
    )
    with rasterio.open(output) as dataset:
        return dataset.read(1)


@parametrize_commands
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=requires_cuda)])
def test_gpu_batches_give_the_same_map(command, recipe, device, tmp_path, monkeypatch):
    expected = map_scene(command, recipe, tmp_path / "expected.tif", "cpu")
    monkeypatch.setattr(Network, "uses_gpu", True)
    actual = map_scene(command, recipe, tmp_path / "actual.tif", device)
    assert len(np.unique(expected)) > 2
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


@parametrize_commands
def test_unavailable_device_is_refused_before_writing(command, recipe, tmp_path):
    with pytest.raises(DependencyError, match="cuda:99"):
        map_scene(command, recipe, tmp_path / "map.tif", "cuda:99")
    assert not list(tmp_path.iterdir())


@parametrize_commands
def test_only_a_gpu_requires_torch(command, recipe, tmp_path, monkeypatch):
    expected = map_scene(command, recipe, tmp_path / "expected.tif", "cpu")
    monkeypatch.setattr("hsgeo.runtime.torch_device._has_nvidia_driver", lambda: True)
    monkeypatch.setitem(sys.modules, "torch", None)
    actual = map_scene(command, recipe, tmp_path / "actual.tif", "auto")
    np.testing.assert_array_equal(actual, expected)
    with pytest.raises(DependencyError, match="PyTorch, which is not installed"):
        map_scene(command, recipe, tmp_path / "gpu.tif", "cuda")


def test_auto_does_not_import_torch_without_a_gpu_driver(monkeypatch):
    monkeypatch.setattr("hsgeo.runtime.torch_device._has_gpu_driver", lambda: False)
    monkeypatch.setattr("hsgeo.runtime.torch_device._has_torch", lambda: True)
    monkeypatch.setitem(sys.modules, "torch", None)
    check_device("auto")
    assert resolve_device("auto") == "cpu"


def test_model_without_a_network_ignores_the_device():
    model = hsgeo.load_model(get_model_path("forest"))
    assert assign_device(model, "cuda:99") is model


def test_auto_falls_back_from_an_unusable_gpu(monkeypatch, caplog):
    monkeypatch.setattr("hsgeo.runtime.torch_device._find_gpu", lambda: "cuda:99")
    monkeypatch.setattr("hsgeo.runtime.torch_device._has_nvidia_driver", lambda: True)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    check_device("auto")
    assert "the CPU is used" in caplog.text
    assert resolve_device("auto") == "cpu"


def test_pickle_contains_the_device_name_but_no_tensors():
    model = assign_device(hsgeo.load_model(get_model_path("soil-carbon")), "auto")
    (network,) = (op for op in iterate_ops(model.ops) if isinstance(op, Network))
    batch = np.ones((network.n_in, 3), np.float32)
    expected = network(batch)
    pickled = pickle.dumps(network)
    assert b"torch" not in pickled
    assert pickle.loads(pickled).device == "auto"
    np.testing.assert_array_equal(pickle.loads(pickled)(batch), expected)


def test_gpu_settings_are_exact_and_restored():
    def get_settings():
        return torch.backends.cudnn.conv.fp32_precision, torch.backends.cudnn.deterministic

    previous_settings = get_settings()
    with use_exact_arithmetic("cuda"):
        assert get_settings() == ("ieee", True)
    assert get_settings() == previous_settings

"""Select the device that networks run on. torch is imported only if that may be a GPU."""

import ctypes
import importlib.util
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hsgeo.errors import DependencyError
from hsgeo.messages import get_logger

log = get_logger(__name__)

# torch's settings are process-wide. Taking turns also bounds the GPU memory in use.
_gpu_lock = threading.RLock()


def require_torch() -> None:
    """Raise a DependencyError with installation instructions if torch is missing."""
    if not _has_torch():
        raise DependencyError(
            t"Training a neural network, or running one on a GPU, requires PyTorch, which is not "
            t"installed. Run 'pip install \".[deep]\"' in hsgeo's source directory, or use a "
            t"recipe without a network, such as auto or desertification-rf."
        )


def check_device(name: str) -> None:
    """Raise a DependencyError if `name` is unusable, and warn if torch cannot use the GPU."""
    if _is_cpu(name):
        return
    require_torch()
    import torch

    lacks_cuda = torch.version.cuda is None  # as with PyPI's Windows wheel
    if name.startswith(("auto", "cuda")) and lacks_cuda and _has_nvidia_driver():
        log.warning(
            t"This computer has an NVIDIA driver, but its PyTorch was built without CUDA and "
            t"cannot use the GPU. Install a CUDA build from pytorch.org, or set `device=cpu`."
        )
    elif name == "auto" and (gpu := _find_gpu()) and not _is_usable(gpu):
        log.warning(
            t'PyTorch cannot use the GPU "{gpu}", so the CPU is used. The GPU may have no free '
            t"memory, or be too old for this PyTorch."
        )
    resolve_device(name)


def resolve_device(name: str) -> str:
    """Return the torch name of the device `name`. "auto" is a usable GPU, or else the CPU."""
    if _is_cpu(name):
        return "cpu"
    if name == "auto":
        gpu = _find_gpu()
        return gpu if gpu and _is_usable(gpu) else "cpu"
    if not _is_usable(name):
        raise DependencyError(
            t'PyTorch cannot use the device "{name}" on this computer. '
            t"Set `device=auto` or `device=cpu`."
        )
    return name


@contextmanager
def use_exact_arithmetic(device: str) -> Iterator[None]:
    """On a GPU, select float32 and deterministic algorithms, and restore the settings on exit.

    By default cuDNN convolves in TF32, whose 10-bit mantissa would change a map's pixels.
    """
    import torch

    if device == "cpu":
        yield
        return
    settings = [
        (torch.backends.cuda.matmul, "fp32_precision", "ieee"),
        (torch.backends.cudnn.conv, "fp32_precision", "ieee"),  # type: ignore[attr-defined]
        (torch.backends.cudnn, "deterministic", True),
        (torch.backends.cudnn, "benchmark", False),
    ]
    with _gpu_lock:
        previous_settings = [(owner, name, getattr(owner, name)) for owner, name, _ in settings]
        try:
            for setting in settings:
                setattr(*setting)
            yield
        finally:
            for setting in previous_settings:
                setattr(*setting)


def _is_cpu(name: str) -> bool:
    """Return whether `name` is known to be the CPU without importing torch, which takes seconds."""
    return name == "cpu" or (name == "auto" and not (_has_torch() and _has_gpu_driver()))


def _has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


def _has_gpu_driver() -> bool:
    has_amd_driver = Path("/dev/kfd").exists()
    return _has_nvidia_driver() or has_amd_driver or sys.platform == "darwin"


def _has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _find_gpu() -> str | None:
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else None


def _is_usable(name: str) -> bool:
    """Run a kernel on the device: torch also lists GPUs for which it has no kernels."""
    import torch

    try:
        torch.ones(1, device=name).item()
    except RuntimeError, AssertionError, ImportError:  # torch raises each of these
        return False
    return True

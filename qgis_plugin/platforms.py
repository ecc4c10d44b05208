"""The platforms for which all of hsgeo's libraries have wheels. Independent of QGIS."""

from __future__ import annotations

import os
import platform
import re
from dataclasses import dataclass

from .translation import translate_text

MIN_MACOS_VERSION = 15  # rasterio's wheels require it
_MIN_DARWIN_VERSION = 24  # the kernel of macOS 15
_MIN_GLIBC_VERSION = (2, 28)


class UnsupportedPlatformError(Exception):
    """One of hsgeo's libraries has no wheel for this computer."""


@dataclass(frozen=True)
class Platform:
    """A platform, as uv names it in a Python download, in a resolution and in its own wheel."""

    name: str
    python_suffix: str
    target_triple: str
    uv_wheel_pattern: str


WINDOWS = Platform("windows", "windows-x86_64-none", "x86_64-pc-windows-msvc", "win_amd64")
MACOS = Platform("macos", "macos-aarch64-none", "aarch64-apple-darwin", "macosx_*_arm64")
LINUX = Platform("linux", "linux-x86_64-gnu", "x86_64-manylinux_2_28", "manylinux*_x86_64")
PLATFORMS = {item.name: item for item in (WINDOWS, MACOS, LINUX)}


def detect_platform() -> Platform:
    """Return the platform of this computer's hardware, even if this process is emulated."""
    uname = platform.uname()
    if uname.system == "Windows":
        processor = os.environ.get("PROCESSOR_IDENTIFIER", "")
        _check_windows(uname.machine, processor, uname.version)
        return WINDOWS
    if uname.system == "Darwin":
        _check_macos(uname.machine, uname.release, uname.version)
        return MACOS
    if uname.system == "Linux":
        _check_linux(uname.machine, *platform.libc_ver())
        return LINUX
    raise UnsupportedPlatformError(
        translate_text("hsgeo's libraries are not available for {system}.", system=uname.system)
    )


def _check_windows(machine: str, processor: str, version: str) -> None:
    # In an emulated x64 process, `machine` can be AMD64, but `processor` is the hardware's.
    if "ARM" in f"{machine} {processor}".upper():
        raise UnsupportedPlatformError(
            translate_text("hsgeo's libraries are not available for Windows on ARM.")
        )
    if machine != "AMD64" or _parse_version(version) < (10,):
        raise UnsupportedPlatformError(translate_text("hsgeo requires 64-bit Windows 10 or newer."))


def _check_macos(machine: str, kernel_release: str, kernel_version: str) -> None:
    # Under Rosetta, `machine` is x86_64, but the kernel's version ends in RELEASE_ARM64_<chip>.
    if machine != "arm64" and "ARM64" not in kernel_version:
        raise UnsupportedPlatformError(
            translate_text("hsgeo's libraries are not available for Intel Macs.")
        )
    # Not platform.mac_ver(): it returns 10.16 in a program that was built with an old SDK.
    if _parse_version(kernel_release) < (_MIN_DARWIN_VERSION,):
        raise UnsupportedPlatformError(
            translate_text(
                "hsgeo requires macOS {min_macos_version} or newer.",
                min_macos_version=MIN_MACOS_VERSION,
            )
        )


def _check_linux(machine: str, libc_name: str, libc_version: str) -> None:
    if machine != "x86_64":
        raise UnsupportedPlatformError(
            translate_text(
                "hsgeo's libraries are not available for Linux on {machine}.", machine=machine
            )
        )
    if libc_name != "glibc" or _parse_version(libc_version) < _MIN_GLIBC_VERSION:
        version = ".".join(map(str, _MIN_GLIBC_VERSION))
        raise UnsupportedPlatformError(
            translate_text("hsgeo requires a Linux with glibc {version} or newer.", version=version)
        )


def _parse_version(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))

"""The parts of set-up that do not require QGIS: platforms, mirrors and index pages."""

import platform
from types import SimpleNamespace

import pytest

from qgis_plugin import mirrors, platforms, resolution

_INTEL = "Intel64 Family 6 Model 154 Stepping 3, GenuineIntel"
_SNAPDRAGON = "ARMv8 (64-bit) Family 8 Model 1 Revision 201, Qualcomm Technologies Inc"
_ARM_KERNEL = "Darwin Kernel Version 24.6.0: root:xnu-11417.140.69~1/RELEASE_ARM64_T8112"
_INTEL_KERNEL = "Darwin Kernel Version 24.6.0: root:xnu-11417.140.69~1/RELEASE_X86_64"


@pytest.fixture
def detect_platform(monkeypatch):
    def detect_simulated_platform(system, machine, release="", version="", cpu="", glibc="2.36"):
        uname = SimpleNamespace(system=system, machine=machine, release=release, version=version)
        monkeypatch.setattr(platform, "uname", lambda: uname)
        monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", glibc))
        monkeypatch.setenv("PROCESSOR_IDENTIFIER", cpu)
        return platforms.detect_platform()

    return detect_simulated_platform


@pytest.mark.parametrize(
    ("computer", "expected"),
    [
        (("Windows", "AMD64", "10", "10.0.22631", _INTEL), "cpython-3.14-windows-x86_64-none"),
        (("Darwin", "arm64", "24.6.0", _ARM_KERNEL), "cpython-3.14-macos-aarch64-none"),
        (("Darwin", "x86_64", "24.6.0", _ARM_KERNEL), "cpython-3.14-macos-aarch64-none"),
        (("Linux", "x86_64"), "cpython-3.14-linux-x86_64-gnu"),
    ],
    ids=["windows", "apple-silicon", "rosetta", "linux"],
)
def test_supported_computer_requests_native_python(detect_platform, computer, expected):
    assert resolution.get_python_request(detect_platform(*computer), "3.14") == expected


@pytest.mark.parametrize(
    ("computer", "expected"),
    [
        (("Windows", "ARM64", "10", "10.0.22631", _SNAPDRAGON), "Windows on ARM"),
        (("Windows", "AMD64", "10", "10.0.22631", _SNAPDRAGON), "Windows on ARM"),
        (("Windows", "AMD64", "7", "6.1.7601", _INTEL), "Windows 10 or newer"),
        (("Windows", "x86", "10", "10.0.19045", _INTEL), "64-bit Windows"),
        (("Darwin", "x86_64", "24.6.0", _INTEL_KERNEL), "Intel Macs"),
        (("Darwin", "arm64", "23.6.0", _ARM_KERNEL), "macOS 15 or newer"),
        (("Linux", "aarch64"), "Linux on aarch64"),
        (("Linux", "x86_64", "", "", "", "2.17"), "glibc 2.28 or newer"),
        (("FreeBSD", "amd64"), "FreeBSD"),
    ],
)
def test_unsupported_computer_is_named(detect_platform, computer, expected):
    with pytest.raises(platforms.UnsupportedPlatformError, match=expected):
        detect_platform(*computer)


def test_environment_overrides_only_the_default_mirror(monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", "file:///index/")
    monkeypatch.setenv("UV_PYTHON_INSTALL_MIRROR", "file:///python")
    assert mirrors.select_mirror("PyPI") == mirrors.Mirror("file:///index", "file:///python")
    assert mirrors.select_mirror("PyPI", "file:///other").index_url == "file:///other"
    assert mirrors.select_mirror("Tsinghua") == mirrors.MIRRORS["Tsinghua"]


def test_newest_unyanked_uv_wheel_of_the_platform_is_selected():
    minor = resolution.UV_MINOR_VERSION
    page = "".join(
        f'<a href="../../packages/uv-{version}-py3-none-{tag}.whl#sha256=ab12"{extra}>uv</a><br/>'
        for version, tag, extra in [
            (f"{minor}.9", "win_amd64", ""),
            (f"{minor}.10", "win_amd64", ' data-requires-python=">=3.8"'),
            (f"{minor}.11", "win_amd64", ' data-yanked=""'),
            (f"{minor}.12", "win_arm64", ""),
            ("9.0.0", "win_amd64", ""),
        ]
    )
    name = f"uv-{minor}.10-py3-none-win_amd64.whl"
    expected = resolution.RemoteFile(f"file:///pypi/packages/{name}", f"wheels/{name}", "ab12")
    assert resolution.find_uv_wheel(page, "file:///pypi/simple/uv/", platforms.WINDOWS) == expected
    assert resolution.find_uv_wheel(page, "file:///pypi/simple/uv/", platforms.MACOS) is None

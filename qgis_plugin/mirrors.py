"""The servers that "Set up hsgeo" can download from. Independent of QGIS."""

from __future__ import annotations

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Mirror:
    """A PyPI index, and a mirror of python-build-standalone. Empty selects uv's default."""

    index_url: str
    python_url: str = ""


# The universities mirror only the newest Python build, or none, and uv requests a specific one.
_NPMMIRROR_PYTHON_URL = "https://registry.npmmirror.com/-/binary/python-build-standalone"

DEFAULT_MIRROR = "PyPI"
MIRRORS = {
    DEFAULT_MIRROR: Mirror("https://pypi.org/simple"),
    "Tsinghua": Mirror("https://pypi.tuna.tsinghua.edu.cn/simple", _NPMMIRROR_PYTHON_URL),
    "USTC": Mirror("https://mirrors.ustc.edu.cn/pypi/simple", _NPMMIRROR_PYTHON_URL),
    "Aliyun": Mirror("https://mirrors.aliyun.com/pypi/simple", _NPMMIRROR_PYTHON_URL),
    "Tencent": Mirror("https://mirrors.cloud.tencent.com/pypi/simple", _NPMMIRROR_PYTHON_URL),
    "Huawei": Mirror("https://repo.huaweicloud.com/repository/pypi/simple", _NPMMIRROR_PYTHON_URL),
}


def select_mirror(name: str, index_url: str = "", python_url: str = "") -> Mirror:
    """Return the mirror `name`, with `index_url` and `python_url` in place of its own if set.

    pip's and uv's environment variables override only the default mirror.
    """
    if name == DEFAULT_MIRROR:
        index_url = index_url or os.getenv("UV_DEFAULT_INDEX") or os.getenv("PIP_INDEX_URL", "")
        python_url = python_url or os.getenv("UV_PYTHON_INSTALL_MIRROR", "")
    mirror = MIRRORS[name]
    return Mirror(
        (index_url or mirror.index_url).rstrip("/"), (python_url or mirror.python_url).rstrip("/")
    )

from pathlib import Path

import numpy as np

from hsgeo.errors import FileFormatError
from hsgeo.model.serialization import load_model, save_model

GOLDEN_DIRECTORY = Path(__file__).parents[1] / "golden" / "format_1"


def test_damaged_model_is_refused_or_unchanged(tmp_path):
    source = min(GOLDEN_DIRECTORY.rglob("*.hsmodel"), key=lambda path: path.stat().st_size)
    path = tmp_path / "model.hsmodel"
    save_model(load_model(source), path)
    content = path.read_bytes()
    rng = np.random.default_rng(0)
    method_offset = content.rindex(b"PK\x01\x02") + 10
    damages = [(method_offset, method) for method in (0, 12, 14, 93, 99)]
    damages += zip(rng.integers(len(content), size=200), rng.integers(256, size=200), strict=True)
    error_count = 0
    for offset, value in damages:
        path.write_bytes(content[:offset] + bytes([value]) + content[offset + 1 :])
        try:
            save_model(load_model(path), path)
        except FileFormatError:
            error_count += 1
        else:
            assert path.read_bytes() == content
    assert error_count > 100

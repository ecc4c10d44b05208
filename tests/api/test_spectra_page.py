import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hsgeo
from hsgeo.errors import OptionError


@pytest.fixture
def table():
    spectra = np.array([0.1, 0.3, 0.4, 0.9])[:, None] + np.zeros(20)
    frame = pd.DataFrame(spectra, columns=map(str, range(500, 700, 10)))
    return frame.assign(cover=["<b>", "<b>", "sand", None], iron=[1.5, 2.25, 3.1, 4.7])


def test_page_plots_the_mean_of_each_class(table, run_cli):
    table.to_csv("field.csv", index=False)
    event = run_cli("extract", "field.csv", "--plot-by", "cover", "-o", "out.csv")
    assert event["files"] == ["out.csv", "out.spectra.html"]
    html = Path("out.spectra.html").read_text(encoding="utf-8")
    assert "&lt;b&gt; (spectra: 2)" in html
    assert "<b>" not in html
    first_chart = html.partition("</svg>")[0]
    ticks = re.findall(r'text-anchor="end">([\d.]+)<', first_chart)
    assert (float(ticks[0]), float(ticks[-1])) == (0.2, 0.4)


def test_measurements_are_refused_and_nothing_is_written(table, tmp_path):
    with pytest.raises(OptionError, match="iron"):
        hsgeo.extract(table, plot_by="iron", output=tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())

"""matplotlib's settings, and the fonts with which figures are saved."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import matplotlib as mpl
from matplotlib import font_manager, style
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from hsgeo.errors import DependencyError

DPI = 300
MM_PER_INCH = 25.4

_BASE_FAMILY = "DejaVu Sans"  # distributed with matplotlib
# The first letters of the files of sans-serif Simplified Chinese fonts, which are tried first.
_PREFERRED_FONT_FILES = (
    *("msyh.", "simhei", "pingfang", "hiragino sans gb", "notosanssc", "notosanscjksc"),
    *("sourcehansanssc", "wqy-microhei", "notosanscjk-regular"),
)
_SETTINGS = {
    "font.family": _BASE_FAMILY,
    "font.size": 7,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "text.parse_math": False,  # a dollar sign in a user's label is text
    "svg.hashsalt": "hsgeo",
}


@contextmanager
def create_figure(
    width_mm: float, height_mm: float, layout: Literal["constrained"] | None = None
) -> Iterator[Figure]:
    """Yield a figure that ignores the user's matplotlib settings, and restore those afterwards."""
    with style.context(["default", _SETTINGS]):
        size = width_mm / MM_PER_INCH, height_mm / MM_PER_INCH
        yield Figure(size, dpi=DPI, layout=layout)


def assign_fonts(figure: Figure) -> None:
    """Give each text of `figure` fonts that contain its characters, or raise `DependencyError`."""
    texts = figure.findobj(Text)
    characters = {character for text in texts for character in text.get_text()}
    fonts = _find_fallback_fonts({character for character in characters if character.isprintable()})
    for text in texts:
        text.set_fontfamily([_BASE_FAMILY, *(font.family_name for font in fonts)])
    # Journals require embedded TrueType. Fonts with PostScript outlines need Type 3.
    tables = (font.get_sfnt_table("maxp") for font in fonts)
    is_truetype = all(table and table["version"] == (1, 0) for table in tables)
    mpl.rcParams["pdf.fonttype"] = 42 if is_truetype else 3


def save_figure(figure: Figure, *paths: Path) -> None:
    """Save `figure` in the format of each of `paths`, within `create_figure`."""
    assign_fonts(figure)
    for path in paths:
        figure.savefig(path, dpi=DPI)


def _find_fallback_fonts(characters: set[str]) -> list[FT2Font]:
    """Register and return the system fonts for the `characters` that the base font lacks."""
    base_font = font_manager.get_font(font_manager.findfont(_BASE_FAMILY))
    missing = characters - _select_supported(base_font, characters)
    fonts = []
    # matplotlib's cached list lacks the fonts that were installed after its first use.
    for path in sorted(font_manager.findSystemFonts(), key=_rank_font_file) if missing else ():
        with suppress(OSError, RuntimeError):  # damaged and bitmap fonts
            font = FT2Font(path)
            if font.scalable and (supported := _select_supported(font, missing)):
                font_manager.fontManager.addfont(path)
                fonts.append(font)
                missing -= supported
        if not missing:
            break
    if missing:
        examples = "".join(sorted(missing)[:10])
        raise DependencyError(
            t'No installed font contains the characters "{examples}". For Chinese, install '
            t"Microsoft YaHei, SimHei, Noto Sans CJK SC or WenQuanYi Micro Hei (on Debian and "
            t"Ubuntu, the package fonts-wqy-microhei)."
        )
    return fonts


def _select_supported(font: FT2Font, characters: set[str]) -> set[str]:
    return {character for character in characters if font.get_char_index(ord(character))}


def _rank_font_file(path: str) -> tuple[int, str]:
    name = Path(path).name.lower()
    ranks = (rank for rank, start in enumerate(_PREFERRED_FONT_FILES) if name.startswith(start))
    return next(ranks, len(_PREFERRED_FONT_FILES)), name

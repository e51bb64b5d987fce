"""Fonts for the characters that matplotlib's own font lacks."""

import logging
from contextlib import suppress

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def cover_characters(figure: Figure) -> None:
    """Let the plot's texts fall back on installed fonts, and warn of any character that none of them has."""
    texts = figure.findobj(Text)
    missing = {character for text in texts for character in _lacking(text)}
    if not missing:
        return
    families = []
    for path, family in _installed_fonts():
        if found := missing & set(map(chr, font_manager.get_font(path).get_charmap())):
            families.append(family)
            missing -= found
        if not missing:
            break
    for text in texts:
        text.set_fontfamily([*text.get_fontfamily(), *families])
    if missing:
        logging.getLogger(__name__).warning(
            f"no installed font has {' '.join(sorted(missing)[:12])}, so the plot shows boxes there; "
            "install one that does, such as Noto Sans CJK for Chinese, Japanese and Korean"
        )


def _lacking(text: Text) -> set[str]:
    if text.get_text().isascii():
        return set()
    font = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
    return {one for one in text.get_text() if not one.isspace() and not font.get_char_index(ord(one))}


def _installed_fonts() -> list[tuple[str, str]]:
    """Each one's file and family, with upright sans-serif fonts of normal weight first."""
    manager, paths = font_manager.fontManager, set(font_manager.findSystemFonts())
    for path in paths - {font.fname for font in manager.ttflist}:  # matplotlib's list is as old as its first run
        with suppress(OSError, RuntimeError):  # such as a bitmap font
            manager.addfont(path)
    fonts = [font for font in manager.ttflist if font.fname in paths]
    fonts.sort(key=lambda font: (font.style != "normal", font.weight != 400, "Sans" not in font.name, font.name))
    return list(dict.fromkeys((font.fname, font.name) for font in fonts))

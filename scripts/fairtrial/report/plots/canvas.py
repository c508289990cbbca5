"""A canvas for PNGs that draws each letter once, and then copies it.

Matplotlib has FreeType draw every letter of every text anew, which is two fifths of the time of a figure. Scripts
whose letters change with their neighbours, or that need another font, are still left to it. So are PDF and SVG.
"""

import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.font_manager import FontProperties, findfont, get_font
from PIL import Image, ImageDraw, ImageFont

FINE = 4  # A letter is drawn this many times too large, so that it can be placed to a fraction of a pixel.
APART = {"L", "EN", "ES", "ET", "CS", "WS", "ON"}  # Unicode's classes of letters that run from left to right


@dataclass(frozen=True)
class Letter:
    ink: np.ndarray  # rows of pixels, each of FINE times as many columns
    left: int  # in fine columns, from the pen
    top: int  # in pixels, down from the baseline
    advance: float  # in fine columns


@cache
def _font(path: str, pixels: float) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, round(FINE * pixels), layout_engine=ImageFont.Layout.BASIC)


@cache
def _stands_alone(path: str, character: str) -> bool:
    is_mark = unicodedata.category(character).startswith("M")
    return (
        unicodedata.bidirectional(character) in APART
        and not is_mark
        and get_font(path).get_char_index(ord(character)) > 0
    )


@lru_cache(8192)
def _letter(path: str, pixels: float, character: str) -> Letter:
    font = _font(path, pixels)
    left, top, right, bottom = map(int, font.getbbox(character, anchor="ls"))
    top, bottom = top // FINE, -(-bottom // FINE)
    image = Image.new("L", (right - left, FINE * (bottom - top)))
    ImageDraw.Draw(image).text((-left, -FINE * top), character, 255, font, anchor="ls")
    ink = np.asarray(image, np.uint16).reshape(bottom - top, FINE, right - left).sum(axis=1, dtype=np.uint16)
    return Letter(ink, left, top, font.getlength(character))


@lru_cache(1024)
def _line(path: str, pixels: float, text: str) -> Letter | None:
    """The whole text as one letter, whose rows include the baseline."""
    if not text or not all(_stands_alone(path, character) for character in set(text)):
        return None
    letters = [_letter(path, pixels, character) for character in text]
    pens = np.cumsum([0, *(letter.advance for letter in letters)])
    starts = [round(pen) + letter.left for pen, letter in zip(pens.tolist(), letters, strict=False)]
    left, top = min(starts), min(0, *(letter.top for letter in letters))
    right = max(start + letter.ink.shape[1] for start, letter in zip(starts, letters, strict=True))
    ink = np.zeros((max(0, *(letter.top + len(letter.ink) for letter in letters)) - top, right - left), np.uint16)
    for start, letter in zip(starts, letters, strict=True):
        rows, columns = letter.ink.shape
        ink[letter.top - top : letter.top - top + rows, start - left : start - left + columns] += letter.ink
    return Letter(ink, left, top, float(pens[-1]))


class _Renderer(RendererAgg):
    def _set(self, text: str, font: FontProperties) -> Letter | None:
        return _line(str(findfont(font)), self.points_to_pixels(font.get_size_in_points()), text)

    def get_text_width_height_descent(self, s: str, prop: FontProperties, ismath: Any) -> tuple[float, float, float]:
        if ismath or (line := self._set(s, prop)) is None:
            return super().get_text_width_height_descent(s, prop, ismath)
        return line.advance / FINE, len(line.ink), len(line.ink) + line.top

    def draw_text(
        self,
        gc: GraphicsContextBase,
        x: float,
        y: float,
        s: str,
        prop: FontProperties,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        """`x` and `y` are where the baseline starts, from the top left."""
        *colour, opacity = gc.get_rgb()
        if ismath or opacity < 1 or angle not in (0, 90) or (line := self._set(s, prop)) is None:
            super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)
            return
        start, shift = divmod(round(FINE * (self.height - y if angle else x)) + line.left, FINE)
        rows, columns = line.ink.shape
        fine = np.zeros((rows, FINE * -(-(shift + columns) // FINE)), np.uint16)
        fine[:, shift : shift + columns] = line.ink
        cover = np.minimum(sum(fine[:, part::FINE] for part in range(FINE)) // FINE**2, 255)
        # An image's first row is its lowest.
        cover = cover.T if angle else cover[::-1]
        image = np.empty((*cover.shape, 4), np.uint8)
        image[..., :3], image[..., 3] = np.multiply(colour, 255), cover
        corner = (round(x) + line.top, start) if angle else (start, round(self.height - y) - rows - line.top)
        if image.size:
            self.draw_image(gc, corner[0], corner[1], image)


class QuickCanvas(FigureCanvasAgg):
    def get_renderer(self) -> RendererAgg:
        size = (*self.get_width_height(physical=True), self.figure.dpi)
        known = getattr(self, "renderer", None)
        if known is None or (known.width, known.height, known.dpi) != size:
            self.renderer = _Renderer(*size)
        return self.renderer

"""The frame that every figure shares: house style, a layout fixed in inches, and small files."""

import io
from contextlib import AbstractContextManager
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from fairtrial.report.plots.text import installed_families, wrap
from fairtrial.report.style import GRID, INK, MUTED, WARNING

MARGIN = 0.12
PALETTE_SIZE = 128


def house_style() -> AbstractContextManager[None]:
    """Draw and save inside this. It sets aside the user's matplotlibrc, and keeps `$x$` from being read as maths."""
    settings = {
        "font.family": installed_families(),
        "font.size": 9,
        "text.parse_math": False,
        "text.color": INK,
        "axes.labelcolor": INK,
        "axes.edgecolor": MUTED,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.titlesize": 9,
        "axes.titley": 1.0,
        "axes.titlelocation": "left",
        "grid.color": GRID,
        "xtick.color": MUTED,
        "ytick.color": MUTED,
        "xtick.labelsize": 8,
        "ytick.labelsize": 8,
        "legend.frameon": False,
        "legend.fontsize": 8,
        "pdf.fonttype": 42,  # journals refuse Type 3 fonts
        "svg.hashsalt": "fairtrial",
    }
    return matplotlib.style.context(["default", settings])


class Sheet:
    """A title, a line on what is shown, a body of `height` inches, and a warning about runs that are not ok."""

    def __init__(self, width: float, height: float, title: str, subtitle: str = "", warning: str = "") -> None:
        self.caption = f"{title}{'' if title.endswith('?') else '.'} {subtitle}"
        room = width - 2 * MARGIN
        heading = [(line, 10.5, INK, "bold") for line in wrap(title, room / 1.15, 10.5)]  # bold is wider
        heading += [(line, 8, MUTED, "normal") for line in wrap(subtitle, room, 8)]
        heading += [(line, 8, WARNING, "normal") for line in wrap(warning, room, 8)]
        self.width, self.height = width, height
        self.total_height = height + MARGIN + sum(points / 50 for _, points, _, _ in heading)
        self.figure = Figure((width, self.total_height))
        self.canvas = FigureCanvasAgg(self.figure)
        down = height + MARGIN - self.total_height
        for line, points, colour, weight in heading:
            down += points / 50
            self.text(MARGIN, down - 0.05, line, size=points, color=colour, weight=weight)

    def text(self, left: float, down: float, text: str, **style: Any) -> Text:
        """Text placed in inches from the top left of the body."""
        return self.figure.text(left / self.width, (self.height - down) / self.total_height, text, **style)

    def axes(self, left: float, down: float, width: float, height: float, x: str = "", y: str = "") -> Axes:
        """Axes placed in inches from the top left of the body. Their names need 0.45 below and 0.65 on the left."""
        bottom = (self.height - down - height) / self.total_height
        axes = self.figure.add_axes((left / self.width, bottom, width / self.width, height / self.total_height))
        # Fixed places spare Matplotlib measuring every tick label a second time.
        axes.set_xlabel(x)
        axes.xaxis.set_label_coords(0.5, -0.26 / height)
        axes.set_ylabel(y)
        axes.yaxis.set_label_coords(-0.48 / width, 0.5)
        return axes

    def png(self, dpi: int) -> bytes:
        """With a palette, which takes about a third of the bytes of true colour."""
        self.figure.set_dpi(dpi)
        self.canvas.draw()
        pixels = Image.frombuffer(
            "RGBA", self.canvas.get_width_height(), self.canvas.buffer_rgba(), "raw", "RGBA", 0, 1
        )
        image = pixels.convert("RGB").quantize(PALETTE_SIZE, Image.Quantize.FASTOCTREE)
        palette = image.getpalette() or []
        paper = 3 * image.crop((0, 0, 1, 1)).tobytes()[0]
        palette[paper : paper + 3] = (255, 255, 255)  # quantising averages white with its neighbours
        image.putpalette(palette)
        stream = io.BytesIO()
        image.save(stream, "png", dpi=(dpi, dpi))
        return stream.getvalue()

    def vector(self, suffix: str) -> bytes:
        """PDF or SVG, undated so that the same figure gives the same bytes."""
        stream = io.BytesIO()
        undated = {"CreationDate" if suffix == "pdf" else "Date": None}
        self.figure.savefig(stream, format=suffix, dpi=200, metadata=undated)
        return stream.getvalue()


def empty_sheet(title: str, reason: str, warning: str = "") -> Sheet:
    """Stands where a figure would be, so that its absence has an explanation."""
    return Sheet(6.0, 0.15, title, reason, warning)

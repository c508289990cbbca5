"""Copied letters look as Matplotlib's own do."""

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

from fairtrial.report.plots.canvas import QuickCanvas
from fairtrial.report.plots.sheet import house_style


def ink(canvas, text, **style):
    with house_style():
        figure = Figure((2, 2), dpi=150)
        figure.text(0.3, 0.3, text, **style)
        (drawn := canvas(figure)).draw()
    return 255.0 - np.asarray(drawn.buffer_rgba())[..., :3]


@pytest.mark.parametrize(
    "style",
    [{}, {"rotation": 90}, {"weight": "bold", "color": "#A50F15", "ha": "center"}, {"alpha": 0.5, "va": "top"}],
    ids=str,
)
def test_text_has_the_same_place_shape_and_colour(style):
    ours, theirs = (ink(canvas, "gh_j R² −0.5", **style) for canvas in (QuickCanvas, FigureCanvasAgg))
    np.testing.assert_allclose(ours.sum(axis=(0, 1)), theirs.sum(axis=(0, 1)), rtol=0.15)
    blurred = [gaussian_filter(each.sum(axis=2), 2).ravel() for each in (ours, theirs)]
    assert np.corrcoef(blurred)[0, 1] > 0.95


@pytest.mark.parametrize(("text", "style"), [("سلام", {}), ("q\u0301", {}), (" ", {}), ("ab", {"rotation": 45})])
def test_what_cannot_be_copied_letter_by_letter_is_left_to_matplotlib(text, style):
    style = style | {"rotation_mode": "anchor"}
    np.testing.assert_array_equal(ink(QuickCanvas, text, **style), ink(FigureCanvasAgg, text, **style))

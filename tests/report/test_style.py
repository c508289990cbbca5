"""One look for each method, which colour-blind readers can tell from the others."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_rgb

from fairtrial.models.built_ins import BUILT_INS
from fairtrial.report.style import BUILT_IN, CLASS_COLOURS, method_styles

MODELS = ["linear", "mlp", "xgboost"]
ALL_MODELS = [*(name for name in BUILT_INS if name != "constant"), "ensemble", "unit-mean"]
OPTIMISERS = sorted(set(BUILT_IN) - set(ALL_MODELS))
# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISION = {
    "usual": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
CLEARLY_APART = 20  # in CIELAB, where about 2 is just noticeable


def distance(first, second, vision):
    def lab(colour):
        seen = (np.array(VISION[vision]) @ np.array(to_rgb(colour)) ** 2.2).clip(0, 1)
        x, y, z = np.cbrt((TO_XYZ @ seen / TO_XYZ.sum(axis=1)).clip(min=0.0026))
        return np.array([116 * y, 500 * (x - y), 200 * (y - z)])

    return np.linalg.norm(lab(first) - lab(second))


def test_the_simulation_confuses_red_and_green():
    assert distance("#D62728", "#2CA02C", "deuteranopia") < CLEARLY_APART < distance("#D62728", "#2CA02C", "usual")


@pytest.mark.parametrize("vision", VISION)
def test_the_models_and_the_first_classes_differ_by_colour_alone(vision):
    for colours in ([BUILT_IN[name].colour for name in MODELS], CLASS_COLOURS[:3]):
        assert min(distance(*pair, vision) for pair in combinations(colours, 2)) > CLEARLY_APART


@pytest.mark.parametrize("vision", VISION)
def test_built_ins_whose_colours_look_alike_differ_in_both_marker_and_line(vision):
    pairs = [*combinations(OPTIMISERS, 2), *combinations(ALL_MODELS, 2)]
    alike = [(a, b) for a, b in pairs if distance(BUILT_IN[a].colour, BUILT_IN[b].colour, vision) < CLEARLY_APART]
    assert [(a, b) for a, b in alike if BUILT_IN[a].marker == BUILT_IN[b].marker] == []
    assert [(a, b) for a, b in alike if BUILT_IN[a].line == BUILT_IN[b].line] == []


def test_a_built_in_looks_the_same_in_any_study_and_plug_ins_take_free_colours():
    for built_in in (ALL_MODELS, OPTIMISERS, ["pso"]):
        styles = method_styles([*built_in, "a plug-in", "zed"])
        assert all(styles[name] == BUILT_IN[name] for name in built_in)
        assert len({style.colour for style in styles.values()}) == len(styles)
        assert styles == method_styles(["zed", "a plug-in", *reversed(built_in)])


def test_forty_methods_all_look_different():
    assert len(set(method_styles(map(str, range(40))).values())) == 40

import numpy as np
import pytest

from fairtrial.analysis.design import limits_of_design
from fairtrial.models.study import ModelStudy
from fairtrial.optimisers.study import OptimiserStudy
from fairtrial.stats.across import wilcoxon_p
from fairtrial.stats.comparisons import datasets_needed


def limits(kind, methods, tasks, **settings):
    datasets = [{"name": f"d{number}", "path": "unused.csv"} for number in range(len(tasks))]
    methods = methods if isinstance(methods, dict) else {f"m{number}": {} for number in range(methods)}
    study = (ModelStudy if kind == "models" else OptimiserStudy)(
        kind=kind, datasets=datasets, methods=methods, baseline=min(methods), **settings
    )
    return " ".join(limits_of_design(study, {entry["name"]: task for entry, task in zip(datasets, tasks, strict=True)}))


@pytest.mark.parametrize("comparisons", [1, 2, 3, 11, 13, 66, 91])
def test_datasets_needed_is_the_smallest_clean_sweep_that_is_significant(comparisons):
    needed = datasets_needed(comparisons)
    enough, one_fewer = (comparisons * wilcoxon_p(np.arange(1.0, size + 1)) for size in (needed, needed - 1))
    assert enough < 0.05 <= one_fewer


def test_six_datasets_and_eleven_comparisons():
    text = limits("optimisers", 12, [None] * 6, comparisons="baseline")
    assert "6 datasets and 11 comparisons, no Wilcoxon–Holm result" in text
    assert "at least 9 datasets" in text
    assert limits("optimisers", 12, [None] * 9, comparisons="baseline") == ""


def test_each_task_counts_alone():
    text = limits("models", 3, ["regression"] * 7 + ["classification"] * 2)
    assert "2 classification datasets" in text
    assert "regression" not in text


@pytest.mark.parametrize(
    ("methods", "datasets", "settings", "words"),
    [
        (1, 9, {}, "one method"),
        (2, 1, {}, "one dataset"),
        (2, 9, {"trials": 1}, "One split gives no measure"),
        (2, 9, {"trials": 3}, "intervals are wide"),
        (2, 9, {"split": {"shuffle": False}}, "the models fitted to these training rows"),
        ({"a": {}, "b": {"grid": {"k": [1, 2, 3]}}}, 9, {}, "3 settings for b, 1 for a"),
    ],
)
def test_other_limits(methods, datasets, settings, words):
    assert words in limits("models", methods, ["regression"] * datasets, **settings)

"""What a study's design cannot show, whatever its results."""

from collections import Counter
from collections.abc import Iterator

from fairtrial.config.schema import Method
from fairtrial.config.study import Study
from fairtrial.stats.comparisons import datasets_needed, pairs_to_compare
from fairtrial.wording import count

FEW_TRIALS = 5


def limits_of_design(study: Study, tasks: dict[str, str | None]) -> list[str]:
    """`tasks` has each dataset's task, or None where it is not yet known."""
    comparisons = len(pairs_to_compare(study.compared, study.baseline, study.comparisons))
    if not comparisons:
        return ["There is one method, so there are no verdicts."]
    return [
        *_within_datasets(study),
        *_across_datasets(study, tasks, comparisons),
        *unequal_tuning(study),
        *study.cautions(),
    ]


def _within_datasets(study: Study) -> Iterator[str]:
    unit = study.trial_noun
    trials = min(variant.trials for entry in study.datasets for variant in study.variants(entry, Method()))
    fixed = not (study.split.shuffle or study.split.folds)
    given = fixed or all(entry.test or entry.time for entry in study.datasets)
    if given and study.verdict_test == "rows":
        yield "The test rows are fixed, so the verdicts speak of the models fitted to these training rows."
        return
    if trials == 1:
        yield f"One {unit} gives no measure of uncertainty, so its verdicts are all undecided."
    elif trials < FEW_TRIALS:
        yield f"With {count(trials, unit)} the intervals are wide: only large differences get a verdict."
    if fixed:
        yield "Rows are not shuffled, so the verdicts speak of one fixed split only."


def _across_datasets(study: Study, tasks: dict[str, str | None], comparisons: int) -> Iterator[str]:
    if len(tasks) == 1:
        yield "There is one dataset, so nothing can be said across datasets."
        return
    by_task = "task" in study.variant_columns
    groups = {count(len(tasks), "dataset"): len(tasks)}
    if by_task and None not in tasks.values():
        groups = {count(size, f"{task} dataset"): size for task, size in sorted(Counter(tasks.values()).items())}
    needed = datasets_needed(comparisons)
    if too_few := {name: size for name, size in groups.items() if size < needed}:
        each, (first, *others) = " of one task" * by_task, too_few
        sizes = first + "".join(f" (or {other})" for other in others)
        yield (
            f"With {sizes} and {count(comparisons, 'comparison')}, no Wilcoxon–Holm result across "
            f"datasets can be significant: that takes at least {needed} datasets{each}."
        )
        fewer, largest = datasets_needed(len(study.compared) - 1), max(too_few.values())
        if fewer <= largest:
            yield (
                f"Set `comparisons: baseline` to test each method against {study.baseline} only. "
                f"A verdict on those {len(study.compared) - 1} comparisons takes {fewer} datasets{each}."
            )
        elif fewer < needed and largest > 1:
            yield f"With `comparisons: baseline`, a verdict across datasets would still take {fewer} datasets{each}."
    elif by_task and None in tasks.values() and len(tasks) < 2 * needed:
        yield f"A significant Wilcoxon–Holm result across datasets takes at least {needed} datasets of one task."


def unequal_tuning(study: Study) -> Iterator[str]:
    """A list of settings, such as a portfolio, is unequal by design. The page says so under Tuning."""
    sizes = {name: len(study.settings(name)) for name in sorted(study.trained) if name not in study.untunable}
    if len(set(sizes.values())) > 1 and not all(study.methods[name].settings for name in sizes):
        least, most = min(sizes, key=sizes.__getitem__), max(sizes, key=sizes.__getitem__)
        yield (
            f"Tuning is unequal ({count(sizes[most], 'setting')} for {most}, {sizes[least]} for {least}), "
            "so a difference may come from the tuning and not the method."
        )

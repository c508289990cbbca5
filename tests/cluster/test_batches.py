"""How tasks are packed and sized. No SLURM is needed."""

from collections import Counter
from graphlib import TopologicalSorter

import pytest

from fairtrial.runs.batches import assign_batches, size_requests
from fairtrial.runs.survey import survey
from workflow_support import plan_of, write_config


def pack(folder, study, slower=1):
    write_config(folder, {"mine": study})
    plan = plan_of(folder)
    found = survey(plan, {"mine": None})
    for task in plan.tasks.values():
        task.seconds *= slower
    plan.batches = assign_batches(plan, found)
    return plan, found


def small_study(**more):
    return {"kind": "models", "trials": 2, "datasets": [{"openml_task": 361280}], "methods": {"xgboost": {}}} | more


@pytest.mark.parametrize("slower", [1, 1000])
@pytest.mark.parametrize(
    "study",
    [{"preset": "optimisers-published"}, {"preset": "models-published"}, small_study(trials=250)],
    ids=["optimisers", "models", "many-splits"],
)
def test_submissions_are_few_and_small_and_never_wait_for_each_other(tmp_path, study, slower):
    plan, _ = pack(tmp_path, study, slower)
    assert {task.rule for task in plan.tasks.values() if task.output not in plan.batches} == {"download"}
    sizes = Counter(plan.batches.values())
    assert len(sizes) <= 300
    assert max(sizes.values()) <= 200
    waits_for = {batch: set() for batch in sizes}
    for output, batch in plan.batches.items():
        waits_for[batch] |= {plan.batches.get(path) for path in plan.tasks[output].inputs} - {batch}
    TopologicalSorter(waits_for).prepare()  # raises on a cycle


def test_time_is_asked_once_a_group_and_follows_the_work(tmp_path):
    plan, found = pack(tmp_path, small_study(trials=4, preprocessing=["on"], timeout=3600))
    runs = plan.of("run")
    for task, seconds in zip(runs, [600, 120, 120, 120], strict=True):
        task.seconds = seconds

    def minutes(tasks, cores, attempt=1):
        requests = size_requests(plan, found, [task.output for task in tasks], cores)
        return [request.minutes(attempt) for request in requests.values()]

    # 10 to start, and five times the longest run plus the others shared out; the jobs' own overhead rounds it up.
    assert minutes(runs, cores=1) == [10 + 5 * (10 + 6) + 1, 0, 0, 0]
    assert minutes(runs, cores=3) == [10 + 5 * (10 + 2) + 1, 0, 0, 0]
    assert minutes(runs[3:], cores=3) == [10 + 5 * 2 + 1]
    assert minutes(runs[3:], cores=3, attempt=2) == [3 * 21 + 60]


def test_memory_follows_the_largest_table_of_a_group(tmp_path):
    plan, found = pack(tmp_path, small_study(datasets=[{"openml_task": 361280}, {"openml_task": 361074}]))
    small, large = sorted(plan.of("dataset"), key=lambda task: task.dataset)

    def memory(*tasks):
        return [request.memory_mb(1) for request in size_requests(plan, found, [t.output for t in tasks], 2).values()]

    assert memory(small) < memory(large)
    assert memory(small, large) == memory(large) * 2

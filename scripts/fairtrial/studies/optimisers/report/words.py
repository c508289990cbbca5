"""An optimiser study in sentences: for the headline, and for the methods paragraph."""

from collections.abc import Iterator

from fairtrial.analysis.results import StudyResults
from fairtrial.report.page.headline import podium
from fairtrial.studies.optimisers.results import OptimiserAnalysis
from fairtrial.studies.optimisers.settings import OptimiserStudy
from fairtrial.wording import count

UNITS = {"logistic": "logistic", "elliott": "Elliott", "linear": "linear"}


def protocol_sentences(study: OptimiserStudy) -> Iterator[str]:
    network, batch, stopping, budget = study.network, study.batch, study.stopping, study.budget
    shapes = []
    for entry in study.datasets:
        own = [
            each.label + (f" with {UNITS[each.output]} outputs" if each.output else "") for each in entry.architectures
        ]
        shapes.append(f"{entry.name}: {', '.join(own)}")
    start = f"±{network.initial_range:g}" if network.initial_range else "±1/√(number of inputs)"
    yield (
        f"Networks were fully connected (hidden layers for {'; '.join(shapes)}), with {UNITS[network.hidden]} hidden "
        f"units, {UNITS[network.output]} outputs and a squared-error loss. Gradient methods began from the same "
        f"weights, uniform in {start}."
    )
    rows = "all training rows"
    if batch.size != "full":
        rows = f"a batch of at most min({batch.size}, ⌈training rows/{batch.min_batches}⌉) rows"
    own_batch = any("batch_size" in method.params | method.grid for method in study.methods.values())
    yield f"A step used {rows}{', except where batch_size is given' * own_batch}."
    epochs = count(budget.max_epochs, "epoch")
    yield {
        "pilot": f"Each method ran for at most {budget.pilot_factor:.3g} times the epochs after which the stopping "
        f"rule fired in its first trial, held within {min(budget.min_epochs, budget.max_epochs)} to {epochs}.",
        "epochs": f"A run lasted at most {epochs}.",
        "work": f"Every run had a budget of {epochs} of counted work, an epoch being the work of one gradient over all "
        "training rows.",
    }[budget.rule]
    rule = f"{stopping.rule.upper()}{stopping.alpha:g}"
    rule += f" or training progress below {stopping.min_progress:g}" if stopping.min_progress else ""
    rule += f", with strips of {stopping.strip:g} epochs" if stopping.rule == "pq" or stopping.min_progress else ""
    effect = "ended the run" if stopping.ends_run else "was recorded but did not end the run"
    yield f"The stopping rule (Prechelt 1998) was {rule}; it {effect}."
    yield "The score was the squared error percentage (Prechelt 1994) on the test rows, at the lowest validation error."
    if any(method.grid for method in study.methods.values()):
        yield "In each trial, each method's setting was chosen by that validation error."


def work_findings(results: StudyResults, analysis: OptimiserAnalysis) -> Iterator[str]:
    ranks = analysis.matching_ranks
    if ranks.empty:
        return
    goal, matching = f"{results.study.baseline}'s validation error", ranks[ranks["unmatched"] < ranks["datasets"]]
    if len(matching) > 1:
        yield f"By the work needed to match {goal}, {podium(matching)}."
    else:
        yield f"On no dataset does another optimiser match {goal} in most trials of each network."

"""An optimiser study in sentences: for the headline, and for the methods paragraph."""

from collections.abc import Iterator

from fairtrial.optimisers.report.units import cell_name
from fairtrial.optimisers.results import OWN_BEST, TEST_CROSS_ENTROPY, OptimiserResults
from fairtrial.optimisers.study import OptimiserStudy
from fairtrial.optimisers.targets import LAST_RATIO, LEVELS
from fairtrial.report.page.headline import podium
from fairtrial.wording import count, listing, number

UNITS = {"elliott": "Elliott", "relu": "ReLU"}  # where prose differs from the config
STARTS = {None: "±1/√(number of inputs)", "fan-in": "±1/√(number of the layer's inputs)"}


def protocol_sentences(results: OptimiserResults) -> Iterator[str]:
    study, summary = results.study, results.analysis.summary
    by_entropy = sorted(set(summary.loc[summary["measure"] == TEST_CROSS_ENTROPY.name, "dataset"]))
    scores = ["the mean cross-entropy"] * bool(by_entropy)
    scores += ["the squared error percentage (Prechelt 1994)"] * (len(by_entropy) < len(results.datasets))
    yield from _network_sentences(results, by_entropy)
    yield from _training_sentences(study)
    yield f"The score was {' or, for regression, '.join(scores)} on the test rows, at the lowest validation error."
    if (results.analysis.settings.groupby("method")["setting"].nunique() > 1).any():
        yield "In each trial, each method's setting was chosen by that validation error."
    if len(results.analysis.targets):
        yield (
            f"In each trial, targets lay {listing(map(str, LEVELS))}% of the way from the mean predictor's validation "
            "error to a margin above the lowest of any method (after Moré and Wild 2009). Performance profiles "
            f"(Dolan and Moré 2002) of the work to reach them were scored by their mean from ratio 1 to {LAST_RATIO}."
        )


def _network_sentences(results: OptimiserResults, by_entropy: list[str]) -> Iterator[str]:
    network, shapes = results.study.network, []
    for entry in (entry for entry in results.study.datasets if entry.name in results.datasets):
        own = [
            each.label
            + (f" with {_units(each.output)} outputs" if each.output and entry.name not in by_entropy else "")
            for each in entry.architectures
        ]
        shapes.append(f"{entry.name}: {', '.join(own)}")
    ends = f"{_units(network.output)} outputs and a squared-error loss"
    if by_entropy:
        rest = [name for name in results.datasets if name not in by_entropy]
        ends = "softmax outputs and a cross-entropy loss" + f" (for {listing(rest, len(rest))}, {ends})" * bool(rest)
    limit = network.initial_range
    start = f"±{limit:g}" if isinstance(limit, float) else STARTS[limit]
    yield (
        f"Networks were fully connected (hidden layers for {'; '.join(shapes)}), with {_units(network.hidden)} hidden "
        f"units, {ends}. Gradient methods began from the same weights, uniform in {start}."
    )


def _units(name: str) -> str:
    return UNITS.get(name, name)


def _training_sentences(study: OptimiserStudy) -> Iterator[str]:
    batch, stopping, budget = study.batch, study.stopping, study.budget
    rows = "all training rows"
    if batch.size != "full":
        rows = f"a batch of at most min({batch.size}, ⌈training rows/{batch.min_batches}⌉) rows"
    own_batch = any("batch_size" in {*method.params, *method.grid, *method.ranges} for method in study.methods.values())
    yield f"A step used {rows}{', except where batch_size is given' * own_batch}."
    if batch.size != "full" or own_batch:
        yield f"Batches {'were reshuffled in each epoch' if batch.reshuffle else 'kept one order'}."
    epochs = count(budget.max_epochs, "epoch")
    yield {
        "pilot": f"Each method ran for at most {budget.pilot_factor:.3g} times the epochs after which the stopping "
        f"rule fired in its first trial, held within {min(budget.min_epochs, budget.max_epochs)} to {epochs}.",
        "epochs": f"A run lasted at most {epochs}.",
        "work": f"Every run had a budget of {epochs} of counted work, an epoch being the work of one gradient over all "
        "training rows.",
    }[budget.rule]
    yield "Work counted the multiply-adds of passes through the network, and those charged for a method's algebra."
    rule = f"{stopping.rule.upper()}{stopping.alpha:g}"
    rule += f" or training progress below {stopping.min_progress:g}" if stopping.min_progress else ""
    rule += f", with strips of {stopping.strip:g} epochs" if stopping.rule == "pq" or stopping.min_progress else ""
    effect = "ended the run" if stopping.ends_run else "was recorded but did not end the run"
    yield f"The stopping rule (Prechelt 1998) was {rule}; it {effect}."


def work_findings(results: OptimiserResults) -> Iterator[str]:
    """Both rankings by work are named where their winners differ, as only one of them is in ranks.csv."""
    analysis, baseline = results.analysis, results.study.baseline
    ranks = analysis.matching_ranks
    if ranks.empty:
        return
    matching = ranks[ranks["unmatched"] < ranks["datasets"]]
    if len(matching) > 1:
        yield f"By work to match {baseline}, {podium(matching)}."
    else:
        yield f"On no dataset does another optimiser match {baseline}'s error in most trials of each network."
    own_best = analysis.ranks[analysis.ranks["measure"] == OWN_BEST.name]
    first, other_first = (each[each["mean_rank"] == each["mean_rank"].min()] for each in (ranks, own_best))
    if set(first["method"]) != set(other_first["method"]):
        yield (
            f"By {OWN_BEST.label} (“work” in ranks.csv), {podium(other_first)}, "
            "but that ranking flatters a method that learns little."
        )


def undercounted(results: OptimiserResults) -> Iterator[str]:
    for method, own in results.slow_plug_ins.groupby("method"):
        worst = own.loc[own["times"].idxmax()]
        yield (
            f"{method} took {number(worst['times'], 2)} times the seconds that its counted work explains "
            f"({cell_name(worst['dataset'], worst['architecture'])}). If it does algebra of its own that it does not "
            "report with objective.charge, every comparison by work flatters it."
        )

"""A paragraph for a paper's methods section, made from the resolved settings."""

from collections.abc import Iterator

from fairtrial import __version__
from fairtrial.analysis.audit import cut_datasets
from fairtrial.analysis.measure import margin_of
from fairtrial.analysis.study import Analysis
from fairtrial.analysis.wording import count, listing
from fairtrial.config.schema import Method, ModelStudy, OptimiserStudy, Study
from fairtrial.runs.results import StudyResults

STEPS = {
    "drop_repeats": "dropped repeated training rows",
    "drop_near_constant": "dropped features whose commonest value filled {near_constant_share:.1%} of cells",
    "fill_missing": "filled missing cells with the median or commonest level",
    "reduce_skew": "took logarithms of features with skewness beyond ±{skew_limit:g}",
    "clip_outliers": "clipped values beyond both {outlier_iqrs:g} interquartile ranges "
    "and the outer {outlier_percentile:g}%",
    "drop_correlated": "dropped features correlated above {correlation_limit:g} with an earlier one",
    "drop_unassociated": "dropped features with no marginal association with the response (p > {association_p:g})",
}
UNITS = {"logistic": "logistic", "elliott": "Elliott", "linear": "linear"}


def methods_paragraph(results: StudyResults, analysis: Analysis) -> str:
    study = results.study
    methods = listing((_method(name, study.methods[name]) for name in results.methods), most=len(study.methods))
    verb = "compared" if len(study.methods) > 1 else "evaluated"
    datasets = f"{count(len(results.datasets), 'dataset')} ({listing(results.datasets, most=len(results.datasets))})"
    opening = f"We {verb} {methods} on {datasets}, using fairtrial {__version__} with seed {results.seed}."
    protocol = _models(study) if study.kind == "models" else _optimisers(study)
    return " ".join([opening, *_splits(results, analysis), *protocol, *_statistics(study, analysis)])


def _method(name: str, method: Method) -> str:
    values = [f"{key} = {value}" for key, value in sorted(method.params.items())]
    values += [f"{key} in {{{', '.join(map(str, axis))}}}" for key, axis in sorted(method.grid.items())]
    return f"{name} ({'; '.join(values)})" if values else name


def _splits(results: StudyResults, analysis: Analysis) -> Iterator[str]:
    split, audit = results.study.split, analysis.audit
    datasets = [results.dataset(name) for name in results.datasets]
    if cut_datasets(audit, split.max_rows):
        yield f"Datasets of more than {split.max_rows:,} rows were cut to a random sample of that size."
    by_file = [split.file_counts and bool(dataset.counts) for dataset in datasets]
    shares = "the counts that its file gives"
    if not all(by_file):
        shares = f"the shares {'/'.join(f'{100 * fraction:.3g}' for fraction in split.fractions)}"
        shares += " (or by the counts that its file gives)" * any(by_file)
    numbers = sorted(set(analysis.summary["trials"]))
    trials = count(numbers[0], "trial") if len(numbers) == 1 else f"{numbers[0]} to {numbers[-1]} trials"
    parts = f"into training, validation and test rows by {shares}"
    if split.shuffle:
        stratified = ", stratified by class" if split.stratify and (audit["task"] == "classification").any() else ""
        yield f"In each of {trials}, a dataset was split at random {parts}{stratified}."
        yield "All methods had the same splits."
    else:
        yield f"Each dataset was split once, in its own order, {parts}, and that split served {trials}."
    together = ["rows with equal inputs"] * split.keep_duplicates_together
    together += ["rows of one group"] * any(dataset.groups is not None for dataset in datasets)
    if together:
        yield f"{listing(together).capitalize()} stayed on one side of each split."


def _models(study: ModelStudy) -> Iterator[str]:
    settings = study.steps.model_dump()
    steps = listing(text.format(**settings) for step, text in STEPS.items() if settings[step])
    if "on" in study.preprocessing and steps:
        both = (
            "Every method ran with and without preprocessing, which"
            if len(study.preprocessing) > 1
            else "Preprocessing"
        )
        yield f"{both} was learned from the training rows alone and {steps.replace('.0%', '%')}."
    one_hot = [name for name, method in sorted(study.methods.items()) if (method.coding or study.coding) == "one-hot"]
    coding = "coded as integers"
    if one_hot:
        rest = "" if len(one_hot) == len(study.methods) else f" for {listing(one_hot)}, and otherwise coded as integers"
        coding = f"one-hot coded{rest}"
    yield f"Any categories were {coding}, and features and numeric responses were standardised on the training rows."
    smoothing = study.smoothing
    loss = "validation loss (RMSE or cross-entropy)"
    if smoothing.window > 1:
        narrowing = " that narrowed at the ends" if smoothing.narrowing else ""
        loss += f", smoothed by a centred {smoothing.window}-point moving average{narrowing}"
    yield f"Iterative models were scored at the iteration with the lowest {loss}."
    if smoothing.patience:
        yield f"Training ended after {count(smoothing.patience, 'iteration')} without a new minimum."
    if any(method.grid for method in study.methods.values()):
        yield "In each trial, each method's setting was chosen by that loss."
    yield "The score was R² (regression) or AUC (classification) on the test rows, with no refit."


def _optimisers(study: OptimiserStudy) -> Iterator[str]:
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


def _statistics(study: Study, analysis: Analysis) -> Iterator[str]:
    if (analysis.verdicts["trials"] > 1).any():
        fixed = analysis.audit["fixed_split"]
        test = "the corrected resampled t-test (Nadeau and Bengio 2003)"
        if fixed.any():
            plain = "a paired t-test, which speaks of the fixed split only"
            test = plain if fixed.all() else f"{test} or, where all trials shared a split, {plain}"
        pairs = "all pairs of methods were compared"
        if study.comparisons == "baseline":
            pairs = f"each method was compared with {study.baseline}"
        margin = (
            f"{margin_of(study):g}" if study.kind == "models" else f"{100 * margin_of(study):g}% of their mean error"
        )
        yield (
            f"On each dataset, {pairs} by {test}, with Holm's adjustment at the 5% level. Two methods were called "
            f"equivalent if the 95% interval of their difference lay within ±{margin}."
        )
    if analysis.rank_tests["friedman_p"].notna().any():
        unit = "for each task apart" if study.kind == "models" else "with architectures averaged"
        yield (
            f"Across datasets, {unit}, we used mean ranks, the Friedman test with Iman and Davenport's correction, "
            "Wilcoxon signed-rank tests with Holm's adjustment (Demšar 2006), and the Bayesian signed-rank test "
            "(Benavoli et al. 2017)."
        )
    if len(analysis.failures):
        sentence = f"{count(len(analysis.failures), 'run')} failed, diverged or timed out"
        if analysis.summary["unscored"].any():
            sentence += "; a method with an unscored trial got no verdict on that dataset, and was ranked last there"
        yield f"In all, {sentence}."
        if (analysis.scores["score"].notna() & (analysis.scores["status"] == "diverged")).any():
            yield "A run that diverged counted with its best earlier errors."

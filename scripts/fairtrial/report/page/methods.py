"""A paragraph for a paper's methods section, made from the resolved settings."""

from collections.abc import Iterator

from fairtrial import __version__
from fairtrial.analysis.audit import cut_datasets
from fairtrial.analysis.results import StudyResults
from fairtrial.analysis.study import Analysis
from fairtrial.config.schema import Method
from fairtrial.report.page.cells import margin_words
from fairtrial.wording import count, listing


def methods_paragraph(results: StudyResults, analysis: Analysis) -> str:
    study = results.study
    methods = listing((_method(name, study.methods[name]) for name in results.methods), most=len(study.methods))
    verb = "compared" if len(study.methods) > 1 else "evaluated"
    datasets = f"{count(len(results.datasets), 'dataset')} ({listing(results.datasets, most=len(results.datasets))})"
    opening = f"We {verb} {methods} on {datasets}, using fairtrial {__version__} with seed {results.seed}."
    protocol = results.presenter().protocol()
    return " ".join([opening, *_splits(results, analysis), *protocol, *_statistics(results, analysis)])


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


def _statistics(results: StudyResults, analysis: Analysis) -> Iterator[str]:
    study = results.study
    if (analysis.verdicts["trials"] > 1).any():
        fixed = analysis.audit["fixed_split"]
        test = "the corrected resampled t-test (Nadeau and Bengio 2003)"
        if fixed.any():
            plain = "a paired t-test, which speaks of the fixed split only"
            test = plain if fixed.all() else f"{test} or, where all trials shared a split, {plain}"
        margin = margin_words(results, analysis)
        pairs = "all pairs of methods were compared"
        if study.comparisons == "baseline":
            pairs = f"each method was compared with {study.baseline}"
        yield (
            f"On each dataset, {pairs} by {test}, with Holm's adjustment at the 5% level. Two methods were called "
            f"equivalent if the 95% interval of their difference lay within ±{margin}."
        )
    if analysis.rank_tests["friedman_p"].notna().any():
        yield (
            f"Across datasets, {results.pooling}, we used mean ranks, the Friedman test with Iman and Davenport's "
            "correction, Wilcoxon signed-rank tests with Holm's adjustment (Demšar 2006), and the Bayesian "
            "signed-rank test (Benavoli et al. 2017)."
        )
    if len(analysis.failures):
        sentence = f"{count(len(analysis.failures), 'run')} failed, diverged or timed out"
        if analysis.summary["unscored"].any():
            sentence += "; a method with an unscored trial got no verdict on that dataset, and was ranked last there"
        yield f"In all, {sentence}."
        if (analysis.scores["score"].notna() & (analysis.scores["status"] == "diverged")).any():
            yield "A run that diverged counted with its best earlier errors."

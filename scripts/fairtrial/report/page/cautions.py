"""What a reader should know before acting on a recommendation, for the page and the terminal alike."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from fairtrial.analysis.audit import cut_datasets
from fairtrial.analysis.design import unequal_tuning
from fairtrial.analysis.results import StudyResults
from fairtrial.report.plots.plate import STATUS_WORDS
from fairtrial.stats.choice import MOST_NAMES
from fairtrial.wording import count, listing

MOST_OF_A_KIND = 3
# Kinds of the audit's findings. Any others come between these.
GRAVEST = ["leak", "near-perfect", "subject", "dates", "repeated rows", "identifier", "dropped repeats"]
HARMLESS = ["copies", "natural repeats"]
OF_TUNING = ["edge", "same model"]  # These are common, so they get one line for all.


def on_dataset(results: StudyResults, dataset: str) -> Iterator[str]:
    findings = _gravest_first(results.analysis.audit_findings)
    yield from findings.loc[(findings["dataset"] == dataset) & ~findings["kind"].isin(HARMLESS), "finding"]
    yield from results.presenter().cautions_on(dataset)


def on_datasets(results: StudyResults, harmless_too: bool = False) -> Iterator[str]:
    """The gravest first. One that holds for many datasets is given a few times, and then by their names."""
    findings = _gravest_first(results.analysis.audit_findings)
    for kind, alike in findings.groupby("kind", sort=False):
        if harmless_too or kind not in HARMLESS:
            yield from (f"{row.dataset}: {row.finding}" for row in alike[:MOST_OF_A_KIND].itertuples())
            if len(rest := alike[MOST_OF_A_KIND:]):
                names = listing(rest["dataset"].unique(), MOST_NAMES)
                yield f"The audit has {count(len(rest), 'more finding')} of this kind, on {names}."
    presenter = results.presenter()
    yield from (f"{name}: {sentence}" for name in results.datasets for sentence in presenter.cautions_on(name))


def on_study(results: StudyResults) -> Iterator[str]:
    analysis = results.analysis
    if len(failures := analysis.failures):
        statuses = Counter(failures["status"])
        kinds = listing(f"{statuses[status]:,} {word}" for status, word in STATUS_WORDS.items() if statuses[status])
        methods = listing(sorted(set(failures["method"])), MOST_NAMES)
        yield f"Of {count(len(results.files.runs), 'run')}, {kinds} ({methods})."
    yield from results.files.absences()
    if len(cpus := sorted({machine["cpu"] for machine in results.provenance()["machines"]})) > 1:
        yield (
            f"The runs come from {len(cpus)} kinds of CPU ({listing(cpus, MOST_NAMES)}), so their seconds are not "
            "comparable. That also affects verdicts at equal time, and a method that is preferred for being quicker."
        )
    cap = results.study.split.max_rows
    if cut := cut_datasets(analysis.audit, cap):
        yield f"Only a random {cap:,} rows of {listing(cut, MOST_NAMES)} were used, as split.max_rows says."
    yield from [*unequal_tuning(results.study), *results.study.cautions()]
    yield from _of_tuning(analysis.audit_findings)
    yield from results.presenter().cautions()
    yield from _reach(analysis.verdicts[analysis.verdicts["difference"].notna()], analysis.audit)


def _of_tuning(findings: pd.DataFrame) -> Iterator[str]:
    kinds = set(findings["kind"])
    faults = ["a best setting lies at the edge of those tried"] * ("edge" in kinds)
    faults += ["some settings are the same model"] * ("same model" in kinds)
    if faults:
        yield f"Other settings might score better: {', and '.join(faults)}. See Tuning in the report."


def _reach(verdicts: pd.DataFrame, audit: pd.DataFrame) -> Iterator[str]:
    """What the verdicts speak of."""
    if (verdicts["p"].isna() & (verdicts["trials"] == 1)).any():
        yield "One trial gives no measure of uncertainty, and so no verdict."
    tested = verdicts[verdicts["p"].notna()]
    designs = tested["dataset"].map(audit.set_index("dataset")["design"])
    claims = {
        "fixed": "All trials share one fixed split{}, so the verdicts speak of the models fitted to its training rows.",
        "time": "Trials are windows in time{}, so the verdicts speak of the models fitted to each window's past.",
    }
    for design, claim in claims.items():
        if len(own := tested[designs == design]):
            yield claim.format(f" on {listing(own['dataset'].unique(), MOST_NAMES)}" * (len(own) < len(tested)))


def _gravest_first(findings: pd.DataFrame) -> pd.DataFrame:
    def place(kind: str) -> int:
        return GRAVEST.index(kind) if kind in GRAVEST else len(GRAVEST) + (kind in HARMLESS)

    return findings[~findings["kind"].isin(OF_TUNING)].sort_values(
        "kind", key=lambda kinds: kinds.map(place), kind="stable"
    )

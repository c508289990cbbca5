"""The page's closing sections: failures, the audit, and provenance."""

import yaml

from fairtrial import __version__
from fairtrial.analysis.design import limits_of_design
from fairtrial.analysis.results import StudyResults
from fairtrial.analysis.study import Analysis
from fairtrial.report.page import blocks as show
from fairtrial.report.page.blocks import Block, Bullets, Cell, Code, Section, Table, Text
from fairtrial.report.page.cautions import OF_TUNING
from fairtrial.report.plots.plate import STATUS_WORDS
from fairtrial.wording import count, listing, percent

MOST_CAUSES = 20
LONGEST_MESSAGE = 4000


def failures(results: StudyResults, analysis: Analysis) -> list[Block]:
    blocks: list[Block] = [Text(sentence) for sentence in results.files.absences()]
    runs = analysis.failures
    if not len(runs):
        return [*blocks, Text("Every run ended ok.")]
    blocks.append(
        Text(f"{len(runs):,} of {count(len(results.files.runs), 'run')} did not end ok; failures.csv lists each.")
    )
    counts = runs.groupby(["method", "status", "dataset"], as_index=False).size()
    columns = {"Method": show.method(), "Status": show.words("status"), "Dataset": show.words("dataset", "name")}
    blocks.append(show.table("Runs that are not ok", counts, columns | {"Runs": show.whole("size")}))
    last_lines = runs["message"].map(lambda message: (message.strip().splitlines() or [""])[-1])
    # Messages that differ only in their numbers have one cause.
    causes = runs.assign(last_line=last_lines).groupby(
        ["method", "status", last_lines.str.replace(r"\d+", "", regex=True)]
    )
    for _, group in sorted(causes, key=lambda cause: -len(cause[1]))[:MOST_CAUSES]:
        first = group.iloc[0]
        example = Text(f"For one: {results.cell_title(first)}, trial {first['trial']}, in {first['path']}", "note")
        title = f"{first['method']} {STATUS_WORDS[first['status']]}: {first['last_line'][:200]}"
        message = Code(first["message"][-LONGEST_MESSAGE:])
        blocks.append(Section(title, [example, message], folded=True, aside=count(len(group), "run")))
    return blocks


def audit(results: StudyResults, analysis: Analysis) -> list[Block]:
    found = analysis.audit_findings[~analysis.audit_findings["kind"].isin(OF_TUNING)]
    findings = [f"{row.dataset}: {row.finding}" for row in found.itertuples()]
    checks = "Each dataset was checked for copied rows, for columns that give the target away or that code subjects, "
    checks += "and for dates that the split ignores."
    columns = {
        "Dataset": show.words("dataset", "name"),
        "Rows": show.whole("rows"),
        "Features": show.whole("features"),
        "Copied rows": show.whole("copied_rows"),
        "Natural repeats": show.whole("natural_repeats"),
        "Test rows seen in training": show.figure("repeated_share", percent),
    }
    limits = limits_of_design(results.study, dict(zip(analysis.audit["dataset"], analysis.audit["task"], strict=True)))
    return [
        Text(checks if findings else f"{checks} Nothing stood out."),
        *([Bullets(findings)] if findings else []),
        Section("Every dataset", [show.table("Means over the splits", analysis.audit, columns)], folded=True),
        Section("Limits of the design", [Bullets(limits)] if limits else []),
    ]


def provenance(results: StudyResults) -> list[Block]:
    recorded = results.provenance()
    config = {"seed": results.seed, "studies": {results.name: _resolved(results)}}
    versions = {"fairtrial": __version__} | dict(sorted(recorded["versions"].items()))
    machines = [", ".join(f"{key}: {value}" for key, value in machine.items()) for machine in recorded["machines"]]
    digests = [
        [Cell(name, "name", dataset=name), Cell(results.files.datasets[name].identity, "digest")]
        for name in results.datasets
    ]
    return [
        Text(f"Computed with {listing((f'{name} {version}' for name, version in versions.items()), len(versions))}."),
        Section(
            "Resolved config",
            [Code(yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None))],
            folded=True,
        ),
        Section(
            "Data digests",
            [Table("What identifies each dataset", [Cell("Dataset"), Cell("Digest")], digests)],
            folded=True,
        ),
        Section("Hardware", [Bullets(machines)], folded=True),
    ]


def _resolved(results: StudyResults) -> dict[str, object]:
    """Every setting of the protocol; of a dataset or a method, only what was given."""
    study = results.study
    # With `preset`, a rerun would bring back the methods that this study removed.
    settings = study.model_dump(mode="json", exclude={"preset", "only", "only_datasets", "retrain"})
    return (
        {"kind": study.kind}
        | settings
        | study.model_dump(mode="json", include={"datasets", "methods"}, exclude_defaults=True)
    )

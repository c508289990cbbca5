"""Inside a worker: the jobs that write a study's tables, figures and report. Each returns the files that it made."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fairtrial.archive import FORMAT_VERSION
from fairtrial.files import write_text
from fairtrial.runs.results import StudyResults
from fairtrial.runs.worker import Job


def make_tables(_: Job, results: dict[str, Any]) -> dict[str, list[str]]:
    from fairtrial.analysis.tables import write_tables

    return {"files": list(map(str, write_tables(StudyResults.from_plan(**results))))}


def make_figures(job: Job, results: dict[str, Any]) -> dict[str, list[str]]:
    from fairtrial.report.figures import draw_dataset

    figures, files = draw_dataset(StudyResults.from_plan(**results), job.task.dataset)
    listing = {"format": FORMAT_VERSION, "figures": list(map(asdict, figures))}
    return {"files": list(map(str, [*files, write_text(Path(job.task.output), json.dumps(listing, indent=1))]))}


def make_report(_: Job, results: dict[str, Any], after: list[str], stamps: list[str]) -> dict[str, list[str]]:
    from fairtrial.report.figure import Figure
    from fairtrial.report.page import write_report

    listings = [json.loads(Path(path).read_text()) for path in after if path.endswith(".json")]
    figures = [Figure(**figure) for listing in listings for figure in listing["figures"]]
    files, headline = write_report(StudyResults.from_plan(**results), figures)
    return {"files": list(map(str, files)), "headline": headline}

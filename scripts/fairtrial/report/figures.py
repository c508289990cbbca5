"""Every figure of a study. The figures_ files say which there are, and plots/ draws them."""

from pathlib import Path

from fairtrial.analysis.study import Analysis
from fairtrial.report.figure import Figure
from fairtrial.report.figures_models import model_plates
from fairtrial.report.figures_optimisers import optimiser_plates
from fairtrial.report.figures_overview import overview_plates
from fairtrial.report.pgfplots import write_blocks
from fairtrial.report.plots.plate import save_plates
from fairtrial.runs.results import StudyResults


def draw_dataset(results: StudyResults, dataset: str) -> tuple[list[Figure], list[Path]]:
    """One dataset's figures, and every file made. It opens no other dataset's runs."""
    runs = results.runs_of(dataset)
    if results.study.kind == "models":
        return save_plates(results, dataset, model_plates(results, dataset, runs))
    figures, files = save_plates(results, dataset, optimiser_plates(results, dataset, runs))
    return figures, files + write_blocks(results, dataset, runs)


def draw_overview(results: StudyResults, analysis: Analysis) -> tuple[list[Figure], list[Path]]:
    """The figures of the whole study, the leaderboard first, and every file made."""
    return save_plates(results, None, overview_plates(results, analysis))

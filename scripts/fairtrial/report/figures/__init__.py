"""Every figure of a study. This package says which there are, and plots/ draws them."""

from pathlib import Path
from typing import TYPE_CHECKING

from fairtrial.report.figure import Figure
from fairtrial.report.figures.models import model_plates
from fairtrial.report.figures.optimisers import optimiser_plates
from fairtrial.report.latex.pgfplots import write_blocks
from fairtrial.report.plots.plate import save_plates
from fairtrial.runs.results import StudyResults

if TYPE_CHECKING:
    from fairtrial.analysis.study import Analysis


def draw_dataset(results: StudyResults, dataset: str) -> tuple[list[Figure], list[Path]]:
    """One dataset's figures, and every file made. It opens no other dataset's runs."""
    runs = results.runs_of(dataset)
    if results.study.kind == "models":
        return save_plates(results, dataset, model_plates(results, dataset, runs))
    figures, files = save_plates(results, dataset, optimiser_plates(results, dataset, runs))
    return figures, files + write_blocks(results, dataset, runs)


def draw_overview(results: StudyResults, analysis: "Analysis") -> tuple[list[Figure], list[Path]]:
    """The figures of the whole study, the leaderboard first, and every file made."""
    # Imported here, to spare each dataset's job the second that SciPy's statistics take to load.
    from fairtrial.report.figures.overview import overview_plates

    return save_plates(results, None, overview_plates(results, analysis))

"""Tables and box plots for papers."""

from fairtrial.report.latex.document import write_latex

__all__ = ["write_latex"]

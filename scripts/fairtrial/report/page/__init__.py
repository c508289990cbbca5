"""report.html: one self-contained page a study. `document` puts it together; the other files are its sections."""

from fairtrial.report.page.document import write_report

__all__ = ["write_report"]

"""report.html: one self-contained page a study. `document` puts it together; the other files are its sections."""

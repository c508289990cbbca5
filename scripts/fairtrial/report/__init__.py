"""Private. Figures, LaTeX and the HTML page."""

"""Private. This kind's figures, sections of the page and LaTeX."""

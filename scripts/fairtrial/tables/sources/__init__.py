"""Private. Where datasets come from: Proben1, OpenML, a mirror, scikit-learn."""

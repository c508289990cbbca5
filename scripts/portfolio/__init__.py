"""Chooses the portfolio of the preset models-auto. docs/default.md says how to run it."""

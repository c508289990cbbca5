"""Metrics, tests, intervals and ranks on plain arrays. Nothing here knows a study."""

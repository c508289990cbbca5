"""A study's winner, fitted on all rows for use."""

"""Draws each kind of figure from plain values."""

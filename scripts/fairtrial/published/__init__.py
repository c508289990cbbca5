"""Private. What only the published study of models needs: its hypotheses, and its two-digit rule."""

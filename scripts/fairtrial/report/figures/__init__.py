"""The figures that every study has. This package says which there are, and plots/ draws them."""

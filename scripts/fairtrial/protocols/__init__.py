"""Private. One optimiser trial, one model fit, and the rules that stop, choose and score them."""

"""From a config to Snakemake's jobs, and the workers that do them."""

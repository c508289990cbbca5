# Snakemake finds this beside the Snakefile. It also applies on a cluster, and overrides profiles/slurm key by key.
scheduler: greedy # the default solver takes longer than a small run
rerun-incomplete: true # an interrupted job is simply done again
# Keys decide what is stale (docs/cache.md), so Snakemake's own records would only cost time.
rerun-triggers: mtime
drop-metadata: true

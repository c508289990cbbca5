# Snakemake finds this beside the Snakefile. It also applies on a cluster, and overrides profiles/slurm key by key.
force-use-threads: true # otherwise each `run:` starts a second Snakemake
scheduler: greedy # the default solver takes longer than a small run
max-jobs-per-timespan: 100000/1s # most jobs take milliseconds
rerun-incomplete: true # an interrupted job is simply done again
# Keys decide what is stale (docs/cache.md), so Snakemake's own records would only cost time.
rerun-triggers: mtime
drop-metadata: true

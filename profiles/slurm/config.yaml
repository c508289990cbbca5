# Needs the `slurm` extra. See docs/cluster.md.
executor: slurm
jobs: 100 # submissions in the queue at once
cores: 4 # most CPUs of one submission: that many of its runs train side by side
local-cores: 2 # downloads on the submit host
retries: 2 # a job that hit a limit comes back with more time and memory, and keeps its finished runs
keep-going: true
latency-wait: 60 # shared file systems are slow to show new files
slurm-pass-command-as-script: true # so that no name or `--config` value passes through a second shell
# default-resources:
#   slurm_account: my-account
#   slurm_partition: my-partition

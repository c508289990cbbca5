# On a cluster, each of these jobs is one submission. It does the steps of many tasks, side by side, into the store.
# The other rules then run on the submit host, and only link. On one machine, no job of these is ever asked for.
for stage in BATCH_STAGES:

    rule:
        name:
            f"{stage}_batch"
        input:
            fairtrial.batch_inputs(stage),
        output:
            receipt=f"{SCRATCH}/{{call}}/{stage}_{{number}}.done",
        log:
            f"{SCRATCH}/logs/{{call}}/{stage}_{{number}}.log",
        threads: fairtrial.batch_cpus(stage)
        resources:
            **fairtrial.batch_resources(stage),
        run:
            fairtrial.run_batch(output.receipt, resources.attempt, log)

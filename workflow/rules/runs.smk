BUDGET = STORE + "/budget/{key}.npz"
RUN = STUDY + "/runs/{run}.npz"


rule set_budget:
    """A pilot of trial 0 sets the epoch cap of its dataset, architecture and algorithm."""
    input:
        bridge.inputs(BUDGET),
    output:
        BUDGET,
    group:
        bridge.group(BUDGET)
    threads: 1
    resources:
        mem_mb=bridge.memory(BUDGET),
        runtime=bridge.runtime(BUDGET),
    run:
        bridge.make(output[0])


rule train_run:
    """One run, named by its key. A method's failure is a result, so this job does not fail with it."""
    input:
        bridge.inputs(RUN),
    output:
        RUN,
    group:
        bridge.group(RUN)
    threads: 1
    resources:
        mem_mb=bridge.memory(RUN),
        runtime=bridge.runtime(RUN),
    run:
        bridge.make(output[0])


rule train:
    input:
        bridge.targets("train"),

RUNS_TABLE = STUDY + "/runs.csv"


rule write_tables:
    """Every CSV file of a study."""
    input:
        bridge.inputs(RUNS_TABLE),
    output:
        RUNS_TABLE,
        STUDY + "/summary.csv",
        STUDY + "/verdicts.csv",
        STUDY + "/ranks.csv",
    group:
        bridge.group(RUNS_TABLE)
    threads: 1
    resources:
        mem_mb=bridge.memory(RUNS_TABLE),
        runtime=bridge.runtime(RUNS_TABLE),
    run:
        bridge.make(output[0])


rule tables:
    input:
        bridge.targets("tables"),

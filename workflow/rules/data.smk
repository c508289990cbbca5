# In every rule, `in_worker` has a warm worker run the step, unless the store has its result, and then links the output.
# `triggers` is empty unless the output is out of date, or a batch on the cluster does the step (cluster.smk).
DOWNLOAD = f"{STUDY}/data/{{dataset}}/download.txt"
TABLE = f"{STUDY}/data/{{dataset}}/table-{{key}}.npz"
DESIGN = f"{STUDY}/data/{{dataset}}/design-{{key}}.npz"
SPLIT = f"{STUDY}/data/{{dataset}}/splits/{{trial}}-{{key}}.npz"
PREPARED = f"{STUDY}/data/{{dataset}}/prepared/{{trial}}-{{key}}.npz"


rule download_dataset:
    """Always on the submit host: compute nodes often have no network."""
    input:
        triggers=fairtrial.triggers(DOWNLOAD),
    output:
        DOWNLOAD,
    log:
        f"{LOGS}/download/{{dataset}}.log",
    localrule: True
    resources:
        mem_mb=fairtrial.memory(DOWNLOAD),
    run:
        fairtrial.in_worker(steps.download_dataset, output, log)


rule read_dataset:
    """From any source to one format."""
    input:
        download=fairtrial.input(TABLE, "download"),
        triggers=fairtrial.triggers(TABLE),
    output:
        TABLE,
    log:
        f"{LOGS}/read/{{dataset}}/{{key}}.log",
    localrule: True
    resources:
        mem_mb=fairtrial.memory(TABLE),
    run:
        fairtrial.in_worker(steps.read_dataset, output, log)


rule choose_design:
    """Whether random splits flatter a user's table. The step is done while planning, so this job mostly just links."""
    input:
        triggers=fairtrial.triggers(DESIGN),
    output:
        DESIGN,
    log:
        f"{LOGS}/design/{{dataset}}/{{key}}.log",
    localrule: True
    resources:
        mem_mb=fairtrial.memory(DESIGN),
    run:
        fairtrial.in_worker(steps.choose_design, output, log)


rule split_rows:
    """One trial's training, validation and test rows."""
    input:
        table=fairtrial.input(SPLIT, "table"),
        triggers=fairtrial.triggers(SPLIT),
    output:
        SPLIT,
    log:
        f"{LOGS}/split/{{dataset}}/{{trial}}-{{key}}.log",
    localrule: True
    resources:
        mem_mb=fairtrial.memory(SPLIT),
    run:
        fairtrial.in_worker(steps.split_rows, output, log)


rule preprocess_split:
    """Learned from the training rows alone."""
    input:
        table=fairtrial.input(PREPARED, "table"),
        split=fairtrial.input(PREPARED, "split"),
        triggers=fairtrial.triggers(PREPARED),
    output:
        PREPARED,
    log:
        f"{LOGS}/preprocess/{{dataset}}/{{trial}}-{{key}}.log",
    localrule: True
    resources:
        mem_mb=fairtrial.memory(PREPARED),
    run:
        fairtrial.in_worker(steps.preprocess_split, output, log)


rule data:
    input:
        fairtrial.stage("data"),


rule splits:
    input:
        fairtrial.stage("splits"),


rule preprocess:
    input:
        fairtrial.stage("preprocess"),

DOWNLOAD = STORE + "/downloads/{file}"
DATASET = STORE + "/dataset/{key}.npz"
SPLIT = STORE + "/split/{key}.npz"
PREPARED = STORE + "/preprocess/{key}.npz"


rule download_dataset:
    """On the submit host: compute nodes often have no network."""
    output:
        DOWNLOAD,
    localrule: True
    run:
        bridge.make(output[0])


rule read_dataset:
    """From any source to one format."""
    input:
        bridge.inputs(DATASET),
    output:
        DATASET,
    group:
        bridge.group(DATASET)
    threads: 1
    resources:
        mem_mb=bridge.memory(DATASET),
        runtime=bridge.runtime(DATASET),
    run:
        bridge.make(output[0])


rule split_rows:
    """One trial's training, validation and test rows."""
    input:
        bridge.inputs(SPLIT),
    output:
        SPLIT,
    group:
        bridge.group(SPLIT)
    threads: 1
    resources:
        mem_mb=bridge.memory(SPLIT),
        runtime=bridge.runtime(SPLIT),
    run:
        bridge.make(output[0])


rule preprocess_split:
    """Learned from the training rows alone."""
    input:
        bridge.inputs(PREPARED),
    output:
        PREPARED,
    group:
        bridge.group(PREPARED)
    threads: 1
    resources:
        mem_mb=bridge.memory(PREPARED),
        runtime=bridge.runtime(PREPARED),
    run:
        bridge.make(output[0])


rule data:
    input:
        bridge.targets("data"),


rule splits:
    input:
        bridge.targets("splits"),


rule preprocess:
    input:
        bridge.targets("preprocess"),

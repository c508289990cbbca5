FIGURES = STUDY + "/figures/{dataset}.json"
REPORT = STUDY + "/report.html"


rule draw_figures:
    """One dataset's figures, and the list of them."""
    input:
        bridge.inputs(FIGURES),
    output:
        FIGURES,
    group:
        bridge.group(FIGURES)
    threads: 1
    resources:
        mem_mb=bridge.memory(FIGURES),
        runtime=bridge.runtime(FIGURES),
    run:
        bridge.make(output[0])


rule write_report:
    """The figures across datasets, the LaTeX tables and the page."""
    input:
        bridge.inputs(REPORT),
    output:
        REPORT,
    group:
        bridge.group(REPORT)
    threads: 1
    resources:
        mem_mb=bridge.memory(REPORT),
        runtime=bridge.runtime(REPORT),
    run:
        bridge.make(output[0])


rule report:
    input:
        bridge.targets("report"),

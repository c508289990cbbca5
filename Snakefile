# fairtrial: is method A really better than B on this data? See README.md.


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/runs.smk"
include: "workflow/rules/analysis.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        bridge.targets("report"),


onstart:
    bridge.start()


onsuccess:
    bridge.finish(succeeded=True)


onerror:
    bridge.finish(succeeded=False)

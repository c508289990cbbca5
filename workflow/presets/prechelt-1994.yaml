# The set-up of L. Prechelt's Proben1 report (Tech. Report 21/94, Karlsruhe), to check fairtrial against its tables.
kind: optimisers
trials: 60
baseline: rprop-minus
features: plain

split: {file_counts: true, shuffle: false, stratify: false, keep_duplicates_together: false, by_evidence: false}
network: {hidden: elliott, output: linear, initial_range: 0.01}
batch: {size: full}
stopping: {rule: gl, alpha: 5, strip: 5, min_progress: 0.1, look_every: 5, ends_run: true}
budget: {rule: epochs, max_epochs: 3000}

datasets:
  - {name: cancer1, proben1: cancer1, architectures: [{hidden: [], trials: 10}, [4, 2]]}
  - {name: card1, proben1: card1, architectures: [{hidden: [], trials: 10}, [32]]}
  - {name: flare1, proben1: flare1, architectures: [{hidden: [], trials: 10}, {hidden: [32], output: elliott}]}
  - {name: gene1, proben1: gene1, architectures: [{hidden: [], trials: 10}, [4, 2]]}
  - {name: heartc1, proben1: heartc1, architectures: [{hidden: [], trials: 10}, [16, 8]]}
  - {name: horse1, proben1: horse1, architectures: [{hidden: [], trials: 10}, [16, 8]]}

methods:
  rprop-minus: {params: {initial_step_low: 0.005, initial_step_high: 0.02}}

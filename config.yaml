# The studies that `snakemake --cores N` runs: a small one of each kind, on data that scikit-learn ships.
# docs/config.md lists every key.

output: results # one folder a study
seed: 0
# mirror: my-mirror # take Proben1 and OpenML data from this folder, and download nothing

studies:
  # Which of twelve algorithms trains a small network best?
  optimisers:
    preset: optimisers-published
    trials: 30
    comparisons: baseline # each against backprop
    datasets:
      - { sklearn: breast_cancer, architectures: [[4, 2]] }
      - { sklearn: wine, architectures: [[4]] }

  # Does an MLP match XGBoost, and does preprocessing help it more?
  models:
    preset: models-published
    trials: 10
    preprocessing: [off, on]
    datasets:
      - { sklearn: diabetes } # regression
      - { sklearn: breast_cancer } # classification

# The studies that `snakemake --cores N` runs: three small ones, on data that comes with scikit-learn.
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
    smoothing: { patience: 100 } # a run stops 100 iterations after its best
    datasets:
      - { sklearn: diabetes } # regression
      - { sklearn: breast_cancer } # classification

  # Are boosted trees worth it, and does it matter which? The made-up data has rows enough to show a win and a tie.
  trees:
    preset: models-strong
    only: [ridge, lightgbm, xgboost]
    trials: 5 # one round of five folds
    search: { draws: 2 }
    datasets:
      - { sklearn: friedman1 }

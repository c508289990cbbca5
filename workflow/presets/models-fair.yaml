# The published study with its weaknesses mended. docs/model-study.md gives the reasons.
# XGBoost and the MLP keep their six settings each.
preset: models-published
trials: 10

split: {keep_duplicates_together: true}
smoothing: {narrowing: true, patience: 100}

methods:
  linear: {coding: one-hot}
  mlp:
    coding: one-hot
    params: {min_width: 16}

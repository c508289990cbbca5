# The default: the best model for the time. See docs/default.md.
kind: models
trials: 5
twice_below: 2000
baseline: ridge
preprocessing: ["off"]
choose_on: other-folds
keep_models: true
ensemble: true

split: {folds: 5, stratify: true, max_rows: 50000}
smoothing: {window: 11, narrowing: true, patience: 60}

datasets:
  - {openml_suite: 336}
  - {openml_suite: 337}

methods:
  ridge: {space: portfolio}
  lightgbm: {space: portfolio}
  modern-mlp: {space: portfolio}

# In the order that scripts/portfolio chose.
members: 5
portfolio:
  - {method: ridge, name: alpha-1, params: {alpha: 1, clip: 4}}
  - {method: lightgbm, name: small, params: {learning_rate: 0.05, num_leaves: 8, min_data_in_leaf: 12, feature_fraction: 0.5, bagging_fraction: 0.85, max_bin: 63, max_cat_to_onehot: 67, min_data_per_group: 20, cat_smooth: 5, cat_l2: 1}}
  - {method: modern-mlp, name: small, params: {layers: 2, iterations: 32, dropout: 0.3, weight_decay: 0.04}}
  - {method: lightgbm, name: extra, params: {learning_rate: 0.04, num_leaves: 39, min_data_in_leaf: 3, feature_fraction: 0.46, extra_trees: true, max_cat_to_onehot: 16, min_data_per_group: 9}}
  - {method: modern-mlp, name: default}
  - {method: ridge, name: alpha-10, params: {alpha: 10, clip: 4}}
  - {method: lightgbm, name: deep, params: {learning_rate: 0.02, num_leaves: 64, min_data_in_leaf: 5, feature_fraction: 0.7, bagging_fraction: 0.8}}
  - {method: modern-mlp, name: wide, params: {width: 128, iterations: 128}}
  - {method: lightgbm, name: absolute, metrics: [mae], params: {objective: l1, learning_rate: 0.05, num_leaves: 16, min_data_in_leaf: 10}}

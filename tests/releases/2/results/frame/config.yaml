# From `fairtrial compare` (2d25ac84). Edit it, then: fairtrial run --configfile FILE
output: results
seed: 0
studies:
  frame:
    preset: models-fair
    datasets:
    - name: frame
      path: results/frame/data/given/data_1a5d0be4b757c610af44.parquet
      target: kind
    preprocessing:
    - 'off'
    trials: 2
    figures: false
    metric: f1
    methods:
      xgboost: null
      mlp: null
      own:
        use: results/frame/data/given/object_568c3e54b1f47be97d76.py:model
        input: frame
      linear:
        params: {}
        grid: {}
        coding: one-hot
      trees:
        use: lightgbm
        input: frame
        params:
          iterations: 8
          min_data_in_leaf: 5

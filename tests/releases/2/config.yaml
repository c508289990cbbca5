output: results
seed: 3
studies:
  models:
    preset: models-fair
    trials: 2
    preprocessing: ["off"]
    figures: false
    ensemble: true
    smoothing: {window: 3}
    datasets:
      - {name: prices, path: table.csv, target: price, drop: [kind], categorical: [zone]}
      - {name: kinds, path: table.csv, target: kind, drop: [price]}
    methods:
      ridge: {}
      forest: {params: {n_estimators: 3, max_depth: 3}}
      xgboost: {params: {iterations: 6, eta: 0.3, max_depth: 2}}
      lightgbm: {params: {iterations: 6, min_data_in_leaf: 5, min_data_per_group: 3}}
      catboost: {params: {iterations: 6, depth: 2}}
      mlp: {params: {iterations: 14, layers: 1, min_width: 4, learning_rate: 0.02}}
      modern-mlp: {params: {iterations: 4, layers: 1, width: 8}}
  steps:
    kind: models
    trials: 2
    preprocessing: ["on"]
    figures: false
    steps: {association_p: 0.9}
    datasets:
      - {name: prices, path: table.csv, target: price, drop: [kind], time: day}
    methods:
      linear: {coding: one-hot}
      nearest: {use: sklearn.neighbors.KNeighborsRegressor, grid: {n_neighbors: [3, 5]}, drop: [zone]}
      pipe: {use: "pipe.py:pipeline", input: frame}
  optimisers:
    preset: optimisers-published
    trials: 2
    figures: false
    budget: {max_epochs: 12}
    only: [backprop, irprop-plus, sign]
    datasets:
      - {sklearn: iris, architectures: [[2]]}
    methods:
      sign: {use: "sign_descent.py:SignDescent", params: {batch_size: full}}

output: results
seed: 3
studies:
  models:
    preset: models-fair
    trials: 2
    timeout: 600
    margin: 0.02
    smoothing: {window: 5}
    steps: {association_p: 0.5}
    datasets:
      - {name: prices, path: table.csv, target: price, drop: [kind, junk], categorical: [zone], missing: [-999], delimiter: semicolon, decimal: ","}
      - {name: kinds, path: table.csv, target: kind, drop: [price], group: site, missing: [-999]}
    methods:
      xgboost: {params: {iterations: 8, eta: 0.3, max_depth: 2}}
      mlp: {params: {iterations: 8, layers: 1, min_width: 4}}
      ours:
        use: {regression: "stagewise.py:Stagewise", classification: "nearest_mean.py:NearestMean"}
        depends: [table.csv]
      nearest:
        use: {regression: sklearn.neighbors.KNeighborsRegressor, classification: sklearn.neighbors.KNeighborsClassifier}
        grid: {n_neighbors: [3, 500]} # the second fails
        coding: one-hot
  optimisers:
    preset: optimisers-published
    trials: 2
    comparisons: baseline
    budget: {max_epochs: 12}
    only: [backprop, irprop-plus, sign, climber]
    datasets:
      - {sklearn: iris, architectures: [[2]]}
    methods:
      sign: {use: "sign_descent.py:SignDescent", params: {batch_size: full}}
      climber: {use: "hill_climber.py:HillClimber"}

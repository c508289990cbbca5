# The article's two worked examples.
preset: models-published
preprocessing: ["off"]

datasets:
  - {name: abalone, openml_task: 361280}
  - {name: bank-marketing, openml_task: 361066}

methods:
  xgboost:
    grid: {eta: [0.05, 0.2]}

"""The built-in methods by name. Text, not imports: a run's key covers only the file of its own method."""

OPTIMISERS = {
    name: f"fairtrial.optimisers.{place}"
    for name, place in {
        "backprop": "gradient_descent:Backprop",
        "momentum": "gradient_descent:Momentum",
        "rprop-plus": "rprop:RpropPlus",
        "rprop-minus": "rprop:RpropMinus",
        "irprop-plus": "rprop:IRpropPlus",
        "irprop-minus": "rprop:IRpropMinus",
        "quickprop": "quickprop:QuickProp",
        "adagrad": "adagrad:AdaGrad",
        "adam": "adam:Adam",
        "lbfgs": "lbfgs:LBFGS",
        "ga1": "genetic:GA1",
        "ga2": "genetic:GA2",
        "ga3": "genetic:GA3",
        "pso": "pso:PSO",
    }.items()
}

MODELS = {
    name: {"regression": f"fairtrial.models.{stem}Regressor", "classification": f"fairtrial.models.{stem}Classifier"}
    for name, stem in {"linear": "linear:Linear", "xgboost": "boosting:Boosted", "mlp": "mlp:MLP"}.items()
}

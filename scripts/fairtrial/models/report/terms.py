"""A model study's words, for someone who knows no statistics."""

from fairtrial.models.results import ModelResults
from fairtrial.models.study import ENSEMBLE

MODELS = {
    "linear": "a linear or logistic regression, which adds up the columns with a weight for each",
    "ridge": "a linear model whose weights are held small, so that it overfits less",
    "forest": "a random forest, the average of many decision trees",
    "xgboost": "boosted decision trees, each of which corrects those before it",
    "lightgbm": "boosted decision trees, from the LightGBM library",
    "catboost": "boosted decision trees, from the CatBoost library",
    "mlp": "a plain neural network (a multilayer perceptron)",
    "modern-mlp": "a neural network with a training recipe made for tables",
}
METRICS = {
    "r2": "the share of the target's variation that a model explains; 1 is perfect, 0 no better than the average",
    "rmse": "the typical error in the target's unit, with large errors counting extra; lower is better",
    "mae": "the average error in the target's unit; lower is better",
    "mape": "the average error as a share of the true value; lower is better",
    "rmsle": "the typical error of the logarithms, roughly a relative error; lower is better",
    "poisson_deviance": "an error made for counts; lower is better",
    "auc": "how often a model ranks a row of a class above a row that is not; 1 is perfect, 0.5 a coin toss",
    "average_precision": "how many of the rows that a model flags are truly positive, averaged over all cut-offs; "
    "1 is perfect",
    "log_loss": "the error of the predicted chances, which punishes being sure and wrong; lower is better",
    "brier": "the mean squared error of the predicted chances; lower is better",
    "accuracy": "the share of rows whose class is called right",
    "balanced_accuracy": "the share called right within each class, averaged over the classes",
    "f1": "a balance of finding the positive rows and raising no false alarms; 1 is perfect",
}
OTHERS = {
    "preprocessing": "automatic clean-up before training, such as filling gaps and dropping weak columns",
    "CPU seconds": "the processor time spent on training, summed over the cores",
    "precision": "the share of the flagged rows that are truly positive",
    "recall": "the share of the truly positive rows that are flagged",
    "calibration": "whether predicted chances can be taken at their word: of rows given 30%, do 30% come true",
    "ROC": "the share of positive rows found, against the share of false alarms, as the cut-off moves",
    "residual": "the true value less the predicted one",
}


def terms(results: ModelResults) -> dict[str, str]:
    own = {
        measure.short: METRICS.get(
            measure.name, f"your own metric; {'higher' if measure.higher_is_better else 'lower'} is better"
        )
        for measure in results.in_use
    }
    tasks = set(results.analysis.audit["task"])
    # Under any metric, these two say whether a run learned anything.
    own |= {"R²": METRICS["r2"]} if "regression" in tasks else {}
    own |= {"AUC": METRICS["auc"]} if "classification" in tasks else {}
    if results.study.ensemble:
        own[ENSEMBLE] = "a weighted average of the other models' predictions; it trains nothing, and costs their sum"
    return MODELS | own | OTHERS

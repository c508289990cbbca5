"""An optimiser study's words, for a reader who meets them for the first time."""

from fairtrial.optimisers.report.units import counts_work
from fairtrial.optimisers.results import OWN_BEST, OptimiserResults

RPROP = "gives each weight a step size of its own, and heeds only the sign of its slope"
GENETIC = "a genetic algorithm, which breeds many networks and uses no slopes"
BUILT_IN = {
    "backprop": "plain gradient descent: each step moves the weights a little way down the slope of the error",
    "momentum": "gradient descent that keeps a part of its last step",
    "rprop-minus": RPROP,
    "irprop-minus": f"{RPROP}. It pauses where the sign turns",
    "rprop-plus": f"{RPROP}. It steps back where the sign turns",
    "irprop-plus": f"{RPROP}. It steps back where the sign turns, if the error rose",
    "quickprop": "jumps to the bottom of a parabola through each weight's last two slopes",
    "adagrad": "gradient descent whose steps shrink for weights that have had steep slopes",
    "adam": "gradient descent with momentum, and a step size for each weight from its recent slopes",
    "adamw": "Adam, with a steady pull of the weights towards zero",
    "muon": "momentum that evens out each layer's step, so that no direction dominates",
    "lbfgs": "L-BFGS, which learns from its last steps how the error curves",
    "levenberg-marquardt": "solves a system of equations for each step, so its steps are few, good and dear",
    "ga1": f"{GENETIC}. The best few are the parents",
    "ga2": f"{GENETIC}. Parents are drawn by lot, the better ones more often",
    "ga3": f"{GENETIC}. Each parent breeds with its neighbours in rank",
    "pso": "a particle swarm: many networks drift towards the best weights found so far, and use no slopes",
    "cma-es": "tries random weights around its current ones, and learns in which directions to look. It uses no slopes",
}
GENERAL = {
    "optimiser": "an algorithm that trains a network, by changing its weights step by step to lower its error",
    "network": "the small neural network that is trained. 4x2 has two hidden layers, of 4 and 2 units; linear has none",
    "work": "the computing that a run has done, counted in multiplications by a weight (connection traversals). "
    "Unlike seconds, it does not depend on the machine or the programming language",
    "test error": "how wrong the network is on rows that played no part in training or in any choice. Lower is better",
    "cross-entropy": "an error for classes, in nats: 0 is sure and right, and 0.69 is tossing a coin for two classes",
    "squared error": "the mean of (output − target)², times 100",
    "mean predictor": "a rule that has learned nothing: it always answers with the average of the training rows",
    "stopping rule": "a test that says when to give up training, because the validation error has stopped falling",
    "strip": "a stretch of a few epochs, over which a stopping rule looks for a change",
    "engine": "whether an optimiser ran as compiled code or as plain Python, which is slower for the same work",
    "plug-in": "an optimiser that the study brought along, and not one of fairtrial's own",
    "work to match": "the work until a method's validation error is about as low as the baseline's ever gets",
    OWN_BEST.label: "the work until a run has its own lowest validation error, however poor that is",
    "GL rule": "GL5, say, stops once the validation error is 5% above its lowest so far",
    "PQ rule": "like GL, but patient while the training error still falls. A higher number waits longer",
    "UP rule": "UP3, say, stops once the validation error has risen in 3 strips in a row",
}


def terms(results: OptimiserResults) -> dict[str, str]:
    epoch = "one pass through all the training rows"
    if counts_work(results.study):
        epoch = f"here an amount of work: what gradient descent spends on {epoch}"
    return GENERAL | {"epoch": epoch} | BUILT_IN

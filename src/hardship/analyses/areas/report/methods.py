"""The appendix's account of the methods."""

from hardship.analyses.areas.benchmarking import NATION_CV, REGION_CV
from hardship.analyses.areas.prediction import DRAWS
from hardship.analyses.areas.result import Areas
from hardship.analyses.areas.validation import FOLDS, SURE

_MODELS = {
    "logit": "Who is poor is fitted by a logistic mixed model, with ridge penalties on the households' "
    "traits and the areas' means, and random effects for PSUs, areas and larger areas. All variances come "
    "from the marginal likelihood. Ranks of income or deprivation on each side of the line give a further "
    "index. The gap and M0 are the rate times a linear model among the poor, and the mean has a log link. "
    "Sampled households count with their own outcomes.",
    "ebp": "The empirical best predictor of Molina and Rao: a normal nested-error model of transformed "
    "income, fitted by REML, with weights as in You and Rao's pseudo-EBLUP.",
    "fay-herriot": "Fay and Herriot's model of the areas' direct estimates, fitted by REML, with the mean "
    "squared error of Prasad and Rao. Variances of direct estimates that come from households are smoothed.",
}
CHECKS = (
    f"The survey was cut into {FOLDS} folds, once by households or PSUs and once by areas. In each area, the "
    "held-out rows' figure is set against the estimate from the other rows, at the whole fit's variances. "
    "The differences include the sampling error of that figure, which is the same for every predictor. "
    "Areas are ranked only if the model's difference is smaller than each average's, and its departures "
    f"from each predict the survey's by over {SURE:.1f} standard errors. The gain is the median ratio of the "
    "smoothed direct variance to the model's. A covariate is left out if a share of it differs between the "
    "survey and the census of the same areas by over 4 standard errors (more with few PSUs), and by 5 "
    "points, or by 2 points and a factor of two; also if the census alone has it blank for a whole area."
)


def method_text(result: Areas) -> str:
    options = result.options
    parts = [
        _MODELS[options.chosen_method],
        f"Intervals come from {DRAWS:,} joint draws of the areas' true values, and take the line as given.",
    ]
    if options.chosen_benchmark != "none":
        regions = f", and a larger area's up to {REGION_CV:.0%}" * (options.chosen_benchmark == "regions")
        parts.append(
            "Areas move in proportion to their covariance with the total until they add up to the survey's "
            "reliable figures, "
            "and the move is added to the error. The overall rate is reliable up to a coefficient of "
            f"variation of {NATION_CV:.0%}{regions}. An area too large to have been missed by chance is "
            "taken to lie outside the survey's frame, and does not move, unless the survey's weights count "
            "its households: then only the overall figure moves it. Where the weights and the census "
            "disagree on the larger areas' sizes, the overall figure goes first."
        )
    return " ".join(parts)

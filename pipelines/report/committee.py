"""The committee's gene minimisation in a training report."""

from pipelines.learners.committee import GeneSetErrors
from pipelines.report.page import Chart, charts_for, new_figure


@charts_for.register
def _error_by_size(curve: GeneSetErrors) -> list[Chart]:
    figure = new_figure(4.6, 2.8)
    axes = figure.subplots()
    for ranking in dict.fromkeys(option.ranked_by for option in curve.errors):
        points = {option.size: error for option, error in curve.errors.items() if option.ranked_by == ranking}
        axes.plot(list(points), list(points.values()), marker="o", label=f"ranked by {ranking}")
    axes.axvline(curve.chosen.size, color="0.6", linestyle=":")
    axes.set(xscale="log", xlabel="features", ylabel="squared error of the vote")
    sizes = sorted({option.size for option in curve.errors})
    axes.set_xticks(sizes, [str(size) for size in sizes])
    axes.minorticks_off()
    axes.legend()
    return [Chart("Error in inner folds by number of features; the dotted line marks the choice", figure)]

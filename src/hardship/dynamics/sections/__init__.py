"""From a fitted model to the report."""

from typing import TYPE_CHECKING

from hardship.publish.output import Output

if TYPE_CHECKING:
    from hardship.dynamics.result import Dynamics


def output(result: "Dynamics") -> Output:
    # The saved model has a section of its own, so these cannot be imported with the package.
    from hardship.dynamics.model import Model
    from hardship.dynamics.sections import checks, items, over_time

    title, usage = "Who falls in, and who gets out?", result.panel.usage
    private = {"parameters": result.standard_errors()}
    if result.states == 1:
        return Output(title, [checks.choice(result)], usage, private_tables=private)
    sections = [
        over_time.deprivation(result),
        over_time.moves(result),
        over_time.persistence(result),
        over_time.covariates(result),
        items.accuracy(result),
        items.certainty(result),
        items.weights(result),
        items.scorecard(result),
        checks.invariance(result),
        checks.choice(result),
    ]
    return Output(
        title,
        list(filter(None, sections)),
        usage,
        rows=result.rows,
        model=Model.of(result.pooled),
        private_tables=private,
    )

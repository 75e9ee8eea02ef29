"""What the list is for and how it was drawn up. It quotes settings only, so it may be shared."""

from fractions import Fraction

from hardship.language import tr
from hardship.options import EVERY_AREA, ScoreOptions, budget_amount
from hardship.report.output import Section

PURPOSE = tr("This list is for offering support, never for refusing it.")


def _size(options: ScoreOptions) -> str:
    if set(options.budget) != {EVERY_AREA}:
        return tr("Each area has a budget of its own, which goes to those that the model ranks first.")
    amount = budget_amount(options.budget[EVERY_AREA])
    if isinstance(amount, Fraction):
        if options.per:
            return tr("In each area, the {share:.2~%} that rank first are selected.", share=float(amount))
        return tr("The {share:.2~%} that rank first are selected.", share=float(amount))
    if options.per:
        return tr("In each area, the list goes up to rank {count:,}.", count=amount)
    return tr("The list goes up to rank {count:,}.", count=amount)


def lot(seed: int) -> str:
    return tr("A lot, drawn with the seed {seed}, orders those with equal scores.", seed=str(seed))


def rule(options: ScoreOptions, unit: str) -> list[str]:
    return [
        tr("The list is of persons, each ranked on their own.")
        if unit == "person"
        else tr("The list is of households. Each counts as its neediest member, and is selected whole."),
        _size(options),
        lot(options.seed),
        tr("Whoever is not on the list may be in need too, and keeps every right to support."),
    ]


def section(options: ScoreOptions, unit: str) -> Section:
    return Section(
        tr("Who is offered support?"),
        lambda _: [PURPOSE, *rule(options, unit)],
        method="The list is in private/list.xlsx, and private/rows.csv has every rank. A share is of the "
        f"{unit}s in the file that could be ranked, without weights; between areas it is apportioned by "
        f"largest remainders. A {unit}'s lot is a hash of the seed and the id, so the order of the rows "
        "decides nothing. Without an id, the hash is of the row's cells.",
    )

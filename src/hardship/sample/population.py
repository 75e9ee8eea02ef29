"""The population behind a sample: whether the weights add up to one, and who is missing from the figures."""

from dataclasses import replace

import numpy as np

from hardship.errors import InputError
from hardship.sample.groups import Grouping
from hardship.sample.keys import nested
from hardship.sample.reading import MOST_USUAL_MEMBERS, positive
from hardship.sample.sample import Sample

_LEAST_MEAN, _MOST_MEAN, _FEW = 5, 200_000, 0.01


def _as_read(sample: Sample) -> Sample:
    return sample if sample.as_read is None else sample.as_read


def in_use(sample: Sample) -> np.ndarray:
    """Each row's position in the sample as it was read."""
    place = np.empty(len(sample.roles.table), np.intp)
    place[_as_read(sample).index] = np.arange(len(_as_read(sample)))
    return place[sample.index]


def stands_for(sample: Sample) -> np.ndarray:
    """Per row, its weight on the scale that the file has, times its count and any household size."""
    design = sample.design
    return design.counts if design.weights is None else design.counts * design.weights


def _sizes(sample: Sample) -> np.ndarray | None:
    column = sample.roles.named.size or sample.roles.usual_size
    is_sized = sample.noun != sample.unit
    return positive(sample.table, column, "A household's size") if column and is_sized else None


def sampled(sample: Sample) -> np.ndarray:
    """Per row, how many of those that the figures are about were observed: under --size, its members."""
    sizes = _sizes(sample)
    return sample.design.units if sizes is None else sample.design.units * sizes


def _surveys(sample: Sample) -> np.ndarray:
    """Per row, a code for its period and, in a pooled file, its country."""
    return nested(sample.period + 1, *(Grouping.read(sample.table, c).codes for c in sample.roles.within))


def _own_weights(sample: Sample) -> np.ndarray:
    weights, sizes = stands_for(sample) / np.maximum(sample.design.counts, 1), _sizes(sample)
    return weights if sizes is None else weights / sizes


def is_register(sample: Sample) -> bool:
    """Whether the user says that the rows are the whole population."""
    if getattr(sample.options, "gross_up", None) != "yes":
        return False
    return bool((np.abs(_own_weights(sample) - 1)[sample.design.units > 0] < 1e-9).all())


def grosses_up(sample: Sample) -> bool:
    """Whether a sum of weights is a number of people or households, under the option `gross_up`.

    Under `auto`, that must be evident in each period and country. A sampled unit stands for several, and
    hardly ever for less than itself. A mean of just 100, 1,000 and so on, or of hundreds of thousands as in
    the DHS, shows weights that were scaled to the sample and stored without their decimal mark.
    """
    wish, whole = sample.options.gross_up, _as_read(sample)
    if wish == "no" or is_register(whole):
        return wish == "yes"
    weights, units, survey = _own_weights(whole), whole.design.units, _surveys(whole)
    drawn = np.bincount(survey, units)
    used = np.flatnonzero(np.bincount(survey[in_use(sample)], sample.design.units))
    mean, square, small = (
        np.bincount(survey, units * values)[used] / drawn[used]
        for values in (weights, weights**2, weights < 1 - 1e-9)
    )
    power = np.log10(mean)
    if wish == "yes":
        if (is_scaled := (mean < 1.001) | (np.abs(power - 6) < 0.01)).any():
            raise InputError(
                f"{whole.table.source}: the weights have a mean of {mean[is_scaled][0]:,.7g}, so they are "
                "scaled to the sample and give no number of poor. Leave out --gross-up, or name weights that "
                "add up to the population."
            )
        return True
    is_round = (np.abs(mean / 10 ** power.round() - 1) < 1e-4) & (power > 1.5) & (square > mean**2 * 1.000001)
    return bool(((mean >= _LEAST_MEAN) & (mean <= _MOST_MEAN) & (small <= _FEW) & ~is_round).all())


def household_shares(sample: Sample) -> np.ndarray | None:
    """Per row, the part of a household that one of its persons is; None unless persons are counted and their
    households known."""
    whole = _as_read(sample)
    if (sizes := _sizes(sample)) is not None:
        return 1 / sizes
    if sample.noun != "persons" or whole.household is None:
        return None
    home = nested(whole.period + 1, whole.household)
    members = np.bincount(home, whole.design.counts)
    # A stand-in for the id, such as the income, lumps households together.
    if members[members > MOST_USUAL_MEMBERS].sum() > _FEW * members.sum():
        return None
    # With one row each, the key may well be that of a person who is followed over time.
    return 1 / members[home[in_use(sample)]] if members.max() > 1 else None


def _was_asked(sample: Sample) -> np.ndarray:
    """Per row as read, whether its period and country have any row in use."""
    survey = _surveys(_as_read(sample))
    return (np.bincount(survey[in_use(sample)], minlength=survey.max() + 1) > 0)[survey]


def _as_read_groups(sample: Sample, grouping: Grouping) -> Grouping:
    """The grouping, which may have been pooled since, for the rows as read."""
    codes = next(by.codes for by in _as_read(sample).groupings if by.column == grouping.column)
    pooled = np.arange(len(grouping.names))
    pooled[codes[in_use(sample)]] = grouping.codes
    return replace(grouping, codes=pooled[codes])


def nonresponse(sample: Sample, grouping: Grouping) -> np.ndarray:
    """Per domain, the share of its weight in rows that were left out for a missing answer."""
    if (whole := sample.as_read) is None:
        return np.zeros(len(sample.times) * len(grouping.names))
    lost, groups = stands_for(whole) * _was_asked(sample), len(grouping.names)
    lost[in_use(sample)] = 0
    domain = whole.period.clip(0).astype(np.intp) * groups + _as_read_groups(sample, grouping).codes
    by_period = np.bincount(domain, lost, groups * len(whole.times)).reshape(-1, groups)
    lost = by_period[[whole.times.index(time) for time in sample.times]].ravel()
    return lost / np.maximum(lost + population(sample, grouping), 1e-300)


def with_nonresponse(sample: Sample) -> Sample:
    """The rows in use and those left out for a missing answer, in the same groups and periods. A period or
    country without any row in use stays out."""
    if (whole := sample.as_read) is None:
        return sample
    asked = replace(whole, groupings=[_as_read_groups(sample, by) for by in sample.groupings])
    is_asked = _was_asked(sample)
    return asked if is_asked.all() else replace(asked.take(is_asked), as_read=whole)


def population(sample: Sample, grouping: Grouping, amounts: np.ndarray | float = 1.0) -> np.ndarray:
    """Per domain, the sum of the rows' weights, each times its amount."""
    groups = len(grouping.names)
    domain = sample.period.astype(np.intp) * groups + grouping.codes
    return np.bincount(domain, stands_for(sample) * amounts, groups * len(sample.times))

"""The points card of a risk model: which questions it is offered, and what it is fitted to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from hardship.analyses.risk.learners.terms import strongest
from hardship.analyses.risk.learners.training import Training, outer_range
from hardship.learning.association import association_p_values
from hardship.learning.card.building import Builder
from hardship.learning.card.card import NO_ANSWER, Card, Curve, Question, add_up
from hardship.learning.card.offers import Offer, round_cuts
from hardship.learning.glm import fit_glm
from hardship.learning.points import Moments
from hardship.learning.scores import log_loss
from hardship.survey.folds import splits
from hardship.survey.significance import LEVEL

USUAL_SIZE = 8
_ROWS = 30_000
_CANDIDATES = 60
# So many further questions stay in the running after the first, linear, round of choosing.
_SPARE = 5
# A page has room for so many letters of one question's answers.
_MOST_LETTERS = 1200
# A card with more questions has room for fewer bands.
_LONG = 15
_SOFTNESS = 0.5
_RIDGES = 0.25, 16.0
# With so many households in need for each question, a card owes little to luck.
_AMPLE = 30
_FOLDS = 5


@dataclass(frozen=True)
class Candidate:
    """A feature as a question, before any rows have set its cuts and points."""

    question: Question
    codes: np.ndarray | None = None
    """For a choice, the feature's value for each answer, in rising order."""
    is_scale: bool = False
    """Whether a choice's codes have an order."""

    def levels(self, values: np.ndarray) -> np.ndarray:
        if self.codes is None:
            return self.question.band(values)
        place = np.searchsorted(self.codes, values).astype(np.int16)
        place[np.append(self.codes, np.inf)[place] != values] = len(self.codes)
        place[np.isnan(values)] = NO_ANSWER
        return place


@dataclass(frozen=True)
class Brief:
    """What a target's cards are to be like."""

    candidates: dict[int, Candidate]
    """By column, those that are not forbidden."""
    size: int | None = None
    """None for up to `USUAL_SIZE` questions, each of which adds more than chance."""
    required: Sequence[int] = ()
    least: int = 10
    """The households that must give an answer for it to have points of its own."""
    sign: int = 1
    need: float = 0.2
    """For a number, the share with the worst values, whom the card is to find."""
    income: np.ndarray | None = None
    """For a means test, every row's income over its line."""
    by_chance: bool = False
    """Whether a household's rank is calculated from chances, so that the total alone does not give it."""


@dataclass(frozen=True)
class PointsCard:
    card: Card | None
    """None if no question was worth asking."""
    asked: dict[int, Candidate]
    """The card's questions, by column."""
    mean: float

    def levels(self, values: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        return [candidate.levels(values[column, rows]) for column, candidate in self.asked.items()]

    def predict(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if not (self.card and self.card.curve):
            return np.full(len(rows), self.mean)
        return self.card.curve.at(self.card.totals(self.levels(values, rows)))


def _smoothed(severity: np.ndarray, data: Training, need: float) -> np.ndarray:
    """From 0 to 1, how clearly each row is among the worst `need` share: a step, smoothed over normal scores.

    So a card is about the worst off, as least squares on a skewed amount is not, and outliers have no pull.
    """
    place = np.unique(severity, return_inverse=True)[1]
    shares = np.bincount(place, data.shares)
    scores = special.ndtri((shares.cumsum() - shares / 2).clip(1e-9, 1 - 1e-9))[place]
    return special.expit((scores - special.ndtri(1 - np.clip(need, 1e-6, 1 - 1e-6))) / _SOFTNESS)


def _aims(data: Training, brief: Brief) -> list[np.ndarray]:
    """What the points may be fitted to, from 0 to 1. A means test has the outcome, and then its incomes."""
    if not data.binary:
        return [_smoothed(brief.sign * data.y, data, brief.need)]
    smoothed = [] if brief.income is None else [_smoothed(-brief.income[data.rows], data, data.mean)]
    return [data.y if brief.sign > 0 else 1 - data.y, *smoothed]


def _screened(data: Training, aim: np.ndarray, brief: Brief, most: int) -> list[int]:
    """The required columns, and the `most` whose values or gaps explain most on their own."""
    columns = [column for column in data.columns.tolist() if column in brief.candidates]
    if len(columns) <= most:
        return columns
    residual, explained = data.shares * (aim - data.shares @ aim), []
    for column in columns:
        values = data.values[column, data.rows]
        seen = ~np.isnan(values)
        if data.categorical[column]:
            group = np.where(seen, values + 2, 0).astype(np.intp)
        else:
            # Thirds, and apart from them each end of the scale: a rare yes is an end.
            some = np.sort(values[seen][:: -(-len(values) // 500)])
            ends = [np.fmin.reduce(values), np.nextafter(np.fmax.reduce(values), -np.inf)]
            edges = np.append(some[len(some) // 3 :: len(some) // 3 + 1], ends)
            group = seen + (values > edges[:, None]).sum(0)
        mass = np.bincount(group, data.shares)
        gain = (np.bincount(group, residual) ** 2 / np.maximum(mass, 1e-300)).sum()
        explained.append(gain - (np.count_nonzero(mass) - 1) * (residual @ aim) / data.size)
    return sorted({*np.array(columns)[strongest(np.array(explained), most)].tolist(), *brief.required})


def _households(data: Training, levels: np.ndarray, count: int) -> np.ndarray:
    """How many have each of `count` levels, and last no answer."""
    levels = levels.astype(np.intp) % (count + 1)
    if data.household is not None:
        levels = np.unique(data.household[data.rows].astype(np.int64) * (count + 1) + levels) % (count + 1)
    return np.bincount(levels, minlength=count + 1)


def _with_cuts(candidate: Candidate, values: np.ndarray, data: Training, brief: Brief) -> Candidate:
    """Bands of an amount, each with enough households."""
    question, seen = candidate.question, ~np.isnan(values)
    cuts = round_cuts(
        values[seen], data.shares[seen], are_days=question.kind == "date", few=(brief.size or 0) > _LONG
    )
    while True:
        question = question.model_copy(update={"cuts": tuple(cuts)})
        households = _households(data, question.band(values), question.levels)[:-1]
        if not cuts or households.min() >= brief.least:
            is_whole = question.kind == "number" and bool((values[seen] % 1 == 0).all())
            return Candidate(question.model_copy(update={"whole": is_whole}))
        del cuts[max(int(households.argmin()) - 1, 0)]


def _with_common(candidate: Candidate, values: np.ndarray, data: Training, brief: Brief) -> Candidate:
    """The commonest categories that enough households give, as far as the page has room."""
    question, codes = candidate.question, candidate.codes
    assert codes is not None
    households = _households(data, candidate.levels(values), question.levels)[: len(codes)]
    order = np.argsort(-households, kind="stable")
    fits = np.cumsum([len(question.labels[j]) + 2 for j in order]) <= _MOST_LETTERS
    kept = np.sort(order[fits & (households[order] >= brief.least)])
    listed = {part: tuple(getattr(question, part)[j] for j in kept) for part in ("values", "labels")}
    other = question.other or len(kept) < len(codes)
    return Candidate(question.model_copy(update={**listed, "other": other}), codes[kept])


def _ridge(levels: np.ndarray, aim: np.ndarray, data: Training) -> float:
    """Empirical Bayes: 1 over the variance of the categories' log-odds, by the method of moments."""
    mean, mass = data.shares @ aim, np.bincount(levels, data.shares)
    between = (np.bincount(levels, data.shares * (aim - mean)) ** 2 / np.maximum(mass, 1e-300)).sum()
    noise = (np.count_nonzero(mass) - 1) * (data.shares @ (aim - mean) ** 2 - between) / data.size
    return float(np.clip((mean * (1 - mean)) ** 2 / max(between - noise, 1e-12), *_RIDGES))


def _offers(
    data: Training, aim: np.ndarray, columns: list[int], brief: Brief
) -> Iterator[tuple[int, Candidate, Offer, np.ndarray]]:
    """Only questions that may be published whole: a card that lost a line would add up wrongly."""
    for column in columns:
        candidate, values = brief.candidates[column], data.values[column, data.rows]
        if np.isnan(values).all():
            continue
        if not candidate.is_scale:
            candidate = (_with_cuts if candidate.codes is None else _with_common)(
                candidate, values, data, brief
            )
        levels, count = candidate.levels(values), candidate.question.levels
        is_common = _households(data, levels, count) >= brief.least
        if is_common.sum() < 2 or not (candidate.codes is None or is_common[: len(candidate.codes)].any()):
            continue
        mass, places = np.bincount(levels % (count + 1), data.shares, count + 1), None
        if candidate.codes is None:
            # Means, but of values held to the outer cuts' neighbourhood, so that an outlier bends no line.
            cuts = candidate.question.cuts
            reach = np.ptp(cuts) / 2 if len(cuts) > 1 else np.inf
            held = np.nan_to_num(values.clip(min(cuts, default=0) - reach, max(cuts, default=0) + reach))
            places = (np.bincount(levels % (count + 1), data.shares * held, count + 1) / (mass + 1e-300))[:-1]
        elif candidate.is_scale:
            places = np.arange(count)
        ridge = _ridge(levels + 1, aim, data)
        yield column, candidate, Offer.free(candidate.question, mass, is_common, places, ridge), levels


def _p_value(builder: Builder, question: int, earlier: list[int], data: Training) -> float:
    """Two-sided: the least for what one of a question's terms adds to the `earlier` questions."""
    known = builder.columns(earlier)
    terms = builder.features[:, [*known, *builder.columns([question])]]
    moments = Moments.of(terms, builder.target, data.shares)
    centred, before = terms - moments.means, moments.take(np.arange(len(known)))
    given, own = centred[:, : len(known)], centred[:, len(known) :]
    slopes = [replace(before, cross=row[: len(known)]).slopes() for row in moments.gram[len(known) :]]
    own = own.T - np.array(slopes) @ given.T
    own = own[own**2 @ data.shares > 1e-8]
    residuals = builder.target - moments.target_mean - given @ before.slopes()
    p_values = association_p_values(own, residuals, data.shares, data.groups) if len(own) else np.zeros(0)
    return 2 * np.minimum(p_values, 1 - p_values).min(initial=0.5)


def _choose(
    builder: Builder, required: list[int], size: int | None, data: Training, level: float
) -> list[int]:
    """First by least squares, which is quick for many questions; then among the best by logistic fits."""
    most = size or max(USUAL_SIZE, len(required))
    running = builder.at_log_odds().choose(most + _SPARE, required)
    own = builder.take(running)
    order = own.logistic(range(min(most, len(running)))).choose(most + _SPARE, range(len(required)))
    chosen = order[: size or len(required)]
    for question in order[len(chosen) :]:
        if len(chosen) < most and _p_value(own, question, chosen, data) < level:
            chosen.append(question)
    return [running[j] for j in chosen]


def _best_points(
    builder: Builder, aims: list[np.ndarray], data: Training, ends: tuple[float, float]
) -> tuple[list[np.ndarray], Curve]:
    """Incomes say more than yes or no, so they give steadier points. They mislead where a group, such as
    pensioners, sits just under the line. Points from incomes are therefore kept only if their deviance
    exceeds that of points from the outcome by no more than the latter's k terms could owe to chance:
    k + 2√(2k), in the spirit of Hausman's (1978) test."""
    every, fits = range(len(builder.offers)), []
    for aim in aims:
        points = replace(builder, target=aim).logistic(every).points(every)
        totals = add_up(points, builder.levels)
        fits.append((points, Curve.fit(totals, data.y, builder.mass, *ends), totals))
    if len(fits) == 1:
        return fits[0][:2]
    plain, smoothed = (2 * data.size * log_loss(data.y, curve.at(own), data.shares) for _, curve, own in fits)
    terms = len(builder.columns(every))
    return fits[int(smoothed - plain <= terms + 2 * np.sqrt(2 * terms))][:2]


def _built(data: Training, brief: Brief) -> PointsCard:
    """Without a size, a question must pass Bonferroni's test over all the terms that it was chosen from."""
    ends = (0.0, 1.0) if data.binary else outer_range(data.y)
    aims = _aims(data, brief)
    aim, mass = np.mean(aims, axis=0), data.shares * data.size
    screened = _screened(data, aim, brief, _CANDIDATES + (brief.size or 0))
    if not (found := list(_offers(data, aim, screened, brief))):
        return PointsCard(None, {}, data.mean)
    columns, candidates, offers, levels = zip(*found, strict=True)
    builder, required = (
        Builder(offers, levels, aim, mass),
        [j for j, c in enumerate(columns) if c in brief.required],
    )
    terms = sum(len(offer.one_way) for offer in offers) * len(brief.candidates) / len(screened)
    if not (chosen := _choose(builder, required, brief.size, data, LEVEL / terms)):
        return PointsCard(None, {}, data.mean)
    points, curve = _best_points(builder.take(chosen), aims, data, ends)
    curve = curve.model_copy(update={"rounded": brief.sign * brief.by_chance})
    asked = {
        columns[j]: replace(candidates[j], question=offers[j].question.with_points(own))
        for j, own in zip(chosen, points, strict=True)
    }
    questions = tuple(candidate.question for candidate in asked.values())
    return PointsCard(Card(questions=questions, curve=curve), asked, data.mean)


def _log_odds(built: PointsCard, train: Training, held: Training) -> np.ndarray:
    """Of the `held` rows, from the mean of those that the card was built on."""
    if not (built.card and built.card.curve):
        return np.zeros(len(held))
    own, others = (built.card.totals(built.levels(part.values, part.rows)) for part in (train, held))
    return built.card.curve.slope * (others - train.shares @ own)


def _tempered(built: PointsCard, data: Training, brief: Brief, rng: np.random.Generator) -> PointsCard:
    """Questions, points and curve all fit the same rows' luck. So the curve's slope is multiplied by the
    calibration slope of cards built without each fold (van Houwelingen and le Cessie, 1990)."""
    assert built.card and built.card.curve
    curve, brief, held_out = built.card.curve, replace(brief, size=len(built.asked)), np.zeros(len(data))
    for train, held in (folds := list(splits(data.folds(_FOLDS, rng)))):
        own = data.take(train)
        held_out[held] = _log_odds(_built(own, brief), own, data.take(held))
    y, mass = (data.y - curve.low) / ((curve.high - curve.low) or 1), data.shares * data.size
    # The card itself has more rows than those, and so less luck.
    kept = 1 - (1 - fit_glm(held_out[:, None], y, mass).slopes[0].clip(0, 1)) * (1 - 1 / len(folds))
    slope, totals = kept * curve.slope, built.card.totals(built.levels(data.values, data.rows))
    centre = slope * (data.shares @ totals)
    level = fit_glm(np.zeros((len(data), 1)), y, mass, offset=slope * totals - centre).intercept
    curve = curve.model_copy(update={"intercept": float(level - centre), "slope": float(slope)})
    return replace(built, card=built.card.model_copy(update={"curve": curve}))


def fit_points(data: Training, brief: Brief, rng: np.random.Generator) -> PointsCard:
    data = data.sample(_ROWS, rng)
    built, rate = _built(data, brief), data.mean if data.binary else brief.need
    homes = data.shares if data.household is None else np.bincount(data.household[data.rows], data.shares)
    cases = min(rate, 1 - rate) / (homes @ homes)
    return _tempered(built, data, brief, rng) if cases < _AMPLE * len(built.asked) else built

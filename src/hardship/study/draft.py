"""Draft a study file from a look at the data."""

import re
from collections import Counter
from contextlib import suppress
from itertools import compress
from pathlib import Path

import numpy as np

from hardship.errors import InputError, listing
from hardship.options import ReadOptions
from hardship.sample.follow_ups import follow_ups
from hardship.sample.recognition import names_no_household, weight_columns
from hardship.study.draft_silc import draft_silc
from hardship.study.lines import from_study, line, opening, reading_lines
from hardship.tables import Table, as_table, periods, yes_no
from hardship.tables.categories import distinct
from hardship.tables.spelling import fold, plain

_SAMPLE_ROWS = 50_000
_MOST_ITEMS = 60
_MOST_BLANK = 0.5
_MISSING_LIKE = r"-[1-9]\d?|9|9+[789]|88+"
_NAMES = {
    "id": r"(.*[_ ])?(id|hhid|pid)|id[_ ].*|household|person|seqn|[dh]b030|rb030",
    "time": r"(survey[_ ])?(year|wave|period|round|time)|[dhr]b010",
    "strata": r"strat(a|um)|sdmvstra|db050",
    "psu": r"psu|cluster|sdmvpsu|db060",
    "income": r"(.*[_ ])?income|eqincome|hx090",
}
# Tried where neither those names nor the labels give the role.
_FURTHER_NAMES = {
    "strata": r"strat(a|um)[_ ]?id|est_dis",
    "psu": r"(psu|cluster|upm)[_ ]?id|upm",
    "weight": r"factor07|facpob07|fac500a",
}
# How a variable's label begins.
_LABELS = {
    # In Colombia, an estrato is a home's class for its utility bills.
    "strata": r"(sampling )?strat(um|a|o)\b|estrato(?!.*(socio|tarifa|energ|servicio))",
    "psu": r"primary sampling unit|unidad primaria|unità primaria",
}
# Words in a column's name or label that say which way a yes/no answer points.
_BACKGROUND = re.compile(
    r"\b(sex|gender|(fe)?male|wom[ae]n|m[ae]n|urban|rural|married|head|born|migrant|foreign|geslacht|se[sx]s?o"
    r"|treat(ed|ment)|[pr]b(090|150)|(region|province|district|state|zone|year|wave) ?\d+)\b"
)
_PROBLEM = re.compile(
    r"\b(no \w+|not \w+|without|cannot|can ?t|unable|lack|depriv|arrear|behind|debt|unemploy|jobless|neet\b"
    r"|poverty|hardship|hung(er|ry)|skip|insecur|damp|leak|mou?ld|cold\b|(over)?crowd|evict|homeless|absent"
    r"|poor|problem|difficult|unmet|low \w+|bad \w+)"
)
_NOT_A_PROBLEM = re.compile(
    r"\b(no|not|without|out of) (\w+ )?(debt|arrear|problem|difficult|poor|poverty|depriv|unemploy)|\bfree\b"
)
_ASSET = re.compile(
    r"\b(has|have|owns?|owner|can|able|afford|fridge|refrigerator|tv|television|radio|car|\w*(cycle|bike|phone)"
    r"|mobile|computer|internet|electricity|toilet|savings|employed|insured|literate)\b"
)
# An unnamed column follows the named problems if it correlates with their count by this much, and by this
# many standard errors.
_LEAST_CORRELATION, _LEAST_Z = 0.05, 4
_NO_ITEMS = "NAME THE COLUMNS IN WHICH YES IS A PROBLEM"


def _candidates(table: Table) -> dict[str, list[str]]:
    """For each role, the columns whose name, or else whose label, says that they have it."""
    fits = {role: [c for c in table.columns if re.fullmatch(name, fold(c))] for role, name in _NAMES.items()}
    fits["weight"] = weight_columns(table)
    for role, start in _LABELS.items():
        fits[role] = fits[role] or [c for c, label in table.labels.items() if re.match(start, fold(label))]
    for role, name in _FURTHER_NAMES.items():
        fits[role] = fits[role] or [c for c in table.columns if re.fullmatch(name, fold(c))]
    fits["psu"] = fits["psu"] or [c for c in table.columns if fold(c) == "ea_id"]
    # Outside a Latin American survey, a factor may be anything.
    if not fits["weight"] and "upm" in map(fold, fits["psu"]):
        fits["weight"] = [c for c in table.columns if re.fullmatch(r"factor(_hog|_viv|_per)?", fold(c))]
    # Taken for the id, a cluster's or a village's would make its households the members of one.
    ids = [c for c in fits["id"] if not (names_no_household(c) or c in fits["strata"])]
    # Beside those, a number may start again in each.
    if not ids or not table.cells.select(*ids, *fits["time"][:1]).is_duplicated().any():
        fits["id"] = ids
    return fits


def _items(table: Table, taken: set[str]) -> tuple[list[str], list[str], Counter[str]]:
    """The yes/no columns that vary; the others with few values; and how many of those hold each likely
    missing code."""
    items, coded, strays = [], [], Counter[str]()
    for column in (column for column in table.columns if column not in taken):
        try:
            if {0, 1} <= set(np.unique(yes_no(table, [column]))):
                items.append(column)
        except InputError:
            if 1 < len(values := table.column(column).drop_nulls().unique()) <= 10:
                coded.append(column)
                strays.update(code for code in map(plain, values.sort()) if re.fullmatch(_MISSING_LIKE, code))
    return items, coded, strays


def _words(table: Table, column: str) -> str:
    """'hasFridge_2' with its label, as 'has fridge 2 ...'."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{column} {table.labels.get(column, '')}")
    return fold(re.sub(r"[\W_]+", " ", text))


def _problems(table: Table, columns: list[str]) -> list[str]:
    """The yes/no columns in which yes is evidently a problem.

    Answers alone cannot show that: ten assets correlate just as ten problems do. So the set starts from the
    columns whose name or label says so, such as "arrears" or "no_car", and grows by those that correlate
    with its count. Sex and the like, and what is named as an asset, never join.
    """
    words = {column: _words(table, column) for column in columns}
    columns = [c for c in columns if not (_BACKGROUND.search(words[c]) or _NOT_A_PROBLEM.search(words[c]))]
    is_problem = np.array([bool(_PROBLEM.search(words[column])) for column in columns], bool)
    may_join = np.array([not _ASSET.search(words[column]) for column in columns], bool)
    answers = np.ma.masked_less(yes_no(table, columns), 0)
    centred = (answers - answers.mean(axis=0)).filled(0)
    least = max(_LEAST_CORRELATION, _LEAST_Z / np.sqrt(len(table)))
    while is_problem.any():
        count = centred @ is_problem
        follows = count @ centred > least * np.linalg.norm(count) * np.linalg.norm(centred, axis=0)
        if not (follows & may_join & ~is_problem).any():
            break
        is_problem |= follows & may_join
    return list(compress(columns, is_problem))


def _section(name: str, lines: list[str], unless: str | None) -> list[str]:
    """An analysis's table, commented out with what it still needs."""
    body = "\n".join([f"[{name}]", *lines]).splitlines()
    return ["", f"# {unless}", *(f"# {text}" for text in body)] if unless else ["", *body]


def draft_study(file: Path, target: Path, options: ReadOptions) -> str:
    if drafted := draft_silc(file, target, options):
        return drafted
    whole = as_table(file, options)
    fits = _candidates(whole)
    roles = {role: columns[0] for role, columns in fits.items() if len(columns) == 1}
    repeats = "id" in roles and whole.column(roles["id"]).is_duplicated().any()
    waves = 0
    if "time" in roles:
        with suppress(InputError):
            waves = len(periods(whole, roles["time"]).labels)
    table = whole.take(np.arange(min(len(whole), _SAMPLE_ROWS)))
    binary, coded, strays = _items(table, set(roles.values()))
    # A follow-up question is blank where it does not apply, and would be filled in as if it had been skipped.
    skipped = list(compress(binary, (yes_no(table, binary) < 0).mean(axis=0) > _MOST_BLANK))
    items = _problems(table, [column for column in binary if column not in skipped])
    period = distinct(table.cells.get_column(roles["time"]))[1] if waves else np.zeros(len(table), np.intp)
    skipped += follow_ups(table, items, yes_no(table, items), np.ones(len(table)), period, None)
    binary, items = ([column for column in some if column not in skipped] for some in (binary, items))

    lines = [
        *opening(target, f"Household hardship in {file.resolve().name.split('.')[0]}"),
        line("file", from_study(file, target)),
        *(
            line(role, roles[role], "taken from its name or label")
            for role in ("id", "weight", "strata", "psu")
            if role in roles
        ),
    ]
    if "weight" not in roles:
        which = f"one of {listing(fits['weight'])}" if fits["weight"] else "if this is a sample with weights"
        lines.append(f'# weight = "..."  # {which}')
    lines += reading_lines(options)
    lines += [
        "",
        "# The yes/no columns that are named as a problem, or go with those that are. Check each.",
        line("items", items[:_MOST_ITEMS] or [_NO_ITEMS]),
    ]
    if others := [column for column in binary if column not in items]:
        lines.append(f"# Nothing shows that yes is a problem in {listing(others, _MOST_ITEMS)}.")
        lines.append(
            "# Add those in which it is. Where no is the problem, also set yes.NAME to the code of no."
        )
    if skipped:
        lines.append(f"# Often blank, as follow-up questions are: {listing(skipped, _MOST_ITEMS)}.")
        lines.append('# To use one in which a blank means no, add it, and set no.NAME = "blank".')
    if len(items) > _MOST_ITEMS:
        lines.append(f"# These are the first {_MOST_ITEMS} of {len(items):,}.")
    if coded:
        lines.append(f"# Other columns have a few codes each: {listing(coded)}.")
        lines.append("# To use them, set missing and yes, or draft rules with: hardship rules FILE")
    if strays:
        codes = [code for code, _ in strays.most_common(8)]
        lines.append(f"# missing = [{', '.join(codes)}]  # if so, draft again with --missing")

    too_few = "Needs at least two items." if len(items) == 1 or len(binary) < 2 else None
    time = [line("time", roles["time"])] if waves > 1 else []
    income = [line("income", roles["income"], "is it equivalised?")] if "income" in roles else []
    lines += _section("measure", [*time, *(f"# {text}" for text in income)], too_few)
    lines += _section("classes", [], too_few or ("Needs one row per id." if repeats else None))
    lines += _section(
        "dynamics",
        time or ['time = "..."'],
        too_few or (None if repeats and time else "Needs an id and a time column."),
    )
    lines += _section("network", [], too_few)
    lines += _section(
        "risk", ['target = "..."', "items = []  # all other columns"], "Needs an outcome to predict."
    )
    takeup = ['nodes = "..."', 'edges = "..."', 'target = "..."', 'group = "..."', "items = []"]
    lines += _section("takeup", takeup, "Needs the ties between households.")
    areas = ['survey = "..."', 'census = "..."', 'area = "..."', 'income = "..."', "items = []"]
    lines += _section("areas", areas, "Needs a census or register of the same areas.")
    return "\n".join(lines) + "\n"

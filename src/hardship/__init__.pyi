"""Household poverty analysis, from register files to a report that is safe to hand out."""

# Written by `make docs` from the declared options. Change those, not this file.
# fmt: off

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from hardship.analyses.areas.model import Model as AreasModel
from hardship.analyses.areas.result import Areas
from hardship.analyses.classes.model import Model as ClassesModel
from hardship.analyses.classes.result import Classes
from hardship.analyses.dynamics.model import Model as DynamicsModel
from hardship.analyses.dynamics.result import Dynamics
from hardship.analyses.measure.result import Poverty
from hardship.analyses.model import SavedModel
from hardship.analyses.network.model import Model as NetworkModel
from hardship.analyses.network.result import Network
from hardship.analyses.result import Result, Scores
from hardship.analyses.risk.model import Model as RiskModel
from hardship.analyses.risk.result import Risk
from hardship.analyses.takeup.model import Model as TakeupModel
from hardship.analyses.takeup.result import Takeup
from hardship.errors import InputError
from hardship.tables.table import Table

__version__: str
__all__ = [
    "Areas",
    "AreasModel",
    "Classes",
    "ClassesModel",
    "Dynamics",
    "DynamicsModel",
    "InputError",
    "Network",
    "NetworkModel",
    "Poverty",
    "Result",
    "Risk",
    "RiskModel",
    "SavedModel",
    "Scores",
    "Table",
    "Takeup",
    "TakeupModel",
    "estimate_areas",
    "fit_dynamics",
    "fit_network",
    "fit_risk",
    "fit_takeup",
    "join_tables",
    "load",
    "measure_poverty",
    "rank_classes",
    "read_table",
    "run_study",
    "stack_tables",
]

def estimate_areas(
    survey: Any,
    census: Any,
    *,
    area: str | int,
    cutoff: str | float | Iterable[str | float] | None = (),
    dimensions: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    dimension_weights: str | float | Iterable[str | float] | Mapping[str, str | float] | None = None,
    item_weights: str | float | Iterable[str | float] | Mapping[str, str | float] | None = None,
    within: str | float | Iterable[str | float] | None = (),
    income: str | int | None = None,
    equivalence: str | int | None = None,
    line: str | float | Iterable[str | float] | None = ('60%',),
    items: str | float | Iterable[str | float] | None = (),
    incomplete: Literal["drop", "not-deprived"] | None = None,
    target: str | int | None = None,
    direct: str | int | None = None,
    se: str | int | None = None,
    population: str | int | None = None,
    covariates: str | float | Iterable[str | float] | None = (),
    exclude: str | float | Iterable[str | float] | None = (),
    comparable: str | float | Iterable[str | float] | None = (),
    method: Literal["logit", "ebp", "fay-herriot"] | None = None,
    transformation: Literal["box-cox", "log", "none"] | None = None,
    benchmark: Literal["regions", "nation", "none"] | None = None,
    map: Any = None,
    map_key: str | int | None = None,
    rules: Any = None,
    id: str | float | Iterable[str | float] | None = (),
    household: str | float | Iterable[str | float] | None = (),
    unit: Literal["households", "persons"] | None = None,
    weight: str | int | None = None,
    count: str | int | None = None,
    size: str | int | None = None,
    strata: str | float | Iterable[str | float] | None = (),
    psu: str | float | Iterable[str | float] | None = (),
    lonely_psu: Literal["adjust", "average", "certainty", "error"] | None = 'adjust',
    group_df: Literal["own", "design"] | None = 'own',
    replicate_weights: str | float | Iterable[str | float] | None = (),
    replicate_method: Literal["brr", "fay", "jk1", "jk2", "jkn", "sdr", "bootstrap", "acs", "cps", "none"] |
        None = None,
    rho: float | None = None,
    replicate_scale: float | None = None,
    replicate_rscales: float | str | Iterable[float] | None = (),
    replicate_centre: Literal["estimate", "mean"] | None = None,
    replicate_type: Literal["weights", "factors"] | None = None,
    fpc: str | float | Iterable[str | float] | None = (),
    calibrate: Any = None,
    calibrated_on: str | float | Iterable[str | float] | None = (),
    calibration: Literal["raking", "linear"] | None = None,
    calibration_bounds: float | Fraction | str | Iterable[float | Fraction | str] | None = (),
    calibrate_households: bool | None = False,
    jobs: int | None = None,
    cluster: str | int | None = None,
    min_households: int | None = 10,
    dominance: float | None = 0.85,
    secondary: bool | None = True,
    round_to: int | None = 1,
    exact: str | float | Iterable[str | float] | None = (),
    earlier: str | float | Iterable[str | float] | None = (),
    language: str | float | None = 'en',
    terms: str | float | Iterable[str | float] | Mapping[str, str | float] | None = None,
    missing: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    yes: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    no: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] | None = None,
    labels: Any = None,
    sheet: str | int | None = None,
    encoding: str | int | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    seed: int | None = 2021,
) -> Areas:
    """Where is poverty? Estimates with intervals and ranks for every area of a census or register, also where
    the survey has few households or none.

    area: Column of the areas to estimate, in both files.
    cutoff: Poor from this share of the weighted items: 3/9, 0.33 or 33%, or a number of equally weighted
        items. Several may be given, and the first leads the report. By default those of the rules, or 1/3.
    dimensions: Items by dimension, as in health=a,b,housing=c,d,e. Dimensions weigh equally, and so do the
        items within one.
    dimension_weights: Relative weights of all dimensions, as in health=2/3,housing=1/3.
    item_weights: Relative weights of all items, or of all items in a dimension, as in a=2,b=1.
    within: Columns of the census with larger areas, such as district,region. Each gets its own figures, and
        an area borrows from the others in it.
    income: Column of equivalised income in the survey: gives the rate, the number of poor, the gap and the
        mean.
    equivalence: Column of equivalent household sizes to divide --income by, if it is not yet equivalised.
    line: The poverty line: a share of the survey's median, such as 60%, an amount, or a column of the survey.
    items: Yes/no columns of the survey to count as deprivations, by name or pattern: gives H and M0.
    incomplete: For a row with a missing item: leave it out, or count the item as not deprived. By default the
        latter only if the rules say so.
    target: A yes/no column of the survey, in place of --income or --items.
    direct: Column of direct estimates, where the survey is a table with a row for each area. It needs --se.
    se: Column of their standard errors.
    population: Column of the census that says how many households a row stands for, as in a table of areas.
    covariates: Columns to predict from, by name or pattern; by default all of the census that no other option
        names.
    exclude: Columns to leave out, by name or pattern.
    comparable: Covariates to keep although they are distributed differently in the two files.
    method: A logistic mixed model of households, the empirical best predictor for normal incomes, or Fay and
        Herriot's model of areas. By default logit, or fay-herriot under --direct.
    transformation: Of income, for --method ebp; box-cox by default.
    benchmark: Make the estimates add up to the survey's reliable figures: those of the --within areas and the
        whole, of the whole alone, or none. By default regions, or none under ebp and fay-herriot.
    map: The areas' boundaries, to shade in the report: GeoJSON, or a shapefile or GeoPackage with the extra
        `maps`.
    map_key: The map's property that names each area; by default the one that matches the data.
    rules: A TOML file of deprivation rules, or a preset: eurostat9 or eurostat13.
    id: Column that identifies a household or a person; several, where numbers restart in each cluster or
        country. Without --household, rows that share an id are one household.
    household: Column of households, where each has several rows; several columns, where numbers restart. Its
        rows are held out together and count once under the disclosure rules. By default an evident one is
        recognised.
    unit: What a row is, where the file does not show it. With households, no column of them is looked for.
    weight: Column of sampling weights. Their scale changes only the numbers of poor.
    count: Column that says how many identical rows each row stands for.
    size: Column of household sizes: with one row for each household, makes the figures shares of persons.
    strata: Column of sampling strata; several, where numbers restart in each country.
    psu: Column of primary sampling units (clusters), numbered within or across strata; or several columns.
    lonely_psu: Rule for a stratum with one PSU: centre it on the overall mean, give it the other strata's
        mean variance, let it add no variance, or stop.
    group_df: A group's interval allows for its own number of PSUs, or takes the whole design's degrees of
        freedom as mpitbR does, which is too narrow where a group has few.
    replicate_weights: Columns of replicate weights, by name or pattern, such as 'rep*'. All errors then come
        from them.
    replicate_method: How the replicates were made. The presets acs and cps also find the columns and the
        weight; none ignores the replicate weights that a file has.
    rho: Fay's coefficient: the factor on the half of the sample that a replicate lowers, often 0.5.
    replicate_scale: The factor on the sum of squared deviations, in place of the method's own (R's scale).
    replicate_rscales: A further factor for each replicate, in the order of their numbers (R's rscales).
    replicate_centre: Deviations are from the estimate, by default, or from the mean of the replicates.
    replicate_type: Whether the replicate columns are whole weights or factors on --weight; by default, as
        they show.
    fpc: Finite population correction: column with the number of PSUs in the stratum's population, or the
        share that was drawn. A second column does the same for the households within a PSU.
    calibrate: A table of known totals to calibrate the weights to, with the data's columns and a column
        total; in Python, also a dict.
    calibrated_on: For weights that came calibrated, the columns that were used, such as
        region,sex:age,sum(members). The errors then allow for it.
    calibration: How weights are adjusted; by default by raking. With one margin, both are
        post-stratification.
    calibration_bounds: The least and the most by which calibration may multiply a weight, such as 0.5,2.
    calibrate_households: Calibration multiplies the weights of all members of a household by the same factor.
    jobs: Cores to use; all by default. Results do not depend on it.
    cluster: Address of a dask.distributed scheduler to run replicates, permutations, starts and folds on.
    min_households: Withhold from share/ a figure that rests on, or leaves outside it, fewer households than
        this.
    dominance: Withhold an amount if two households hold more than this part of it.
    secondary: Withhold further figures until no withheld one follows from totals or other tables.
    round_to: Round counts in share/ to a multiple of this instead of 5, and rates to match, even under
        --exact.
    exact: Tables, columns or measures, such as line, that share/ gives to six digits; or all. Other figures
        are rounded to steps of about three households.
    earlier: Output folders of earlier releases on the same households. Figures are withheld that would give
        something away when set beside those.
    language: Language of the brief, the report, the workbook, the cards and the dashboard: en, nl, it, es, or
        a .po file of your own.
    terms: Your own words for ours on those pages, such as households=adults.
    missing: Codes for a missing answer: 8,-1 for all answers, income=-9 or 'PP*=98' for some columns as well,
        and score= for a column in which those codes are real values.
    yes: The code that means yes in a column that is not plainly yes/no: 1 for a 1/2 column, or debt=2.
    no: The codes that mean no, where a column has more than two. For tick boxes: blank, or 'Q5_*=blank'.
    labels: A table of column names, or column=code, and the labels under which the report shows them; in
        Python, also a dict.
    sheet: The sheet of a workbook to read.
    encoding: The encoding of a text file, such as cp1250, where it is not recognised.
    decimal: The decimal mark, where a number such as 1.234 leaves it open.
    date_order: Day or month first, where a date such as 01/02/2024 leaves it open.
    seed: Seed of every random step.
    """

def fit_dynamics(
    frame: Any,
    *,
    time: str | int | None = None,
    waves: str | float | Iterable[str | float] | None = (),
    layout: Literal["long", "wide"] | None = None,
    by: str | int | None = None,
    states: int | str | Iterable[int] | None = (2,),
    deprived_from: int | None = None,
    transitions: Literal["free", "constant"] | None = 'free',
    pairs: Literal["auto", "none"] | None = 'auto',
    cohorts: Literal["own", "none"] | None = None,
    categories: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    covariates: str | float | Iterable[str | float] | None = (),
    initial_covariates: str | float | Iterable[str | float] | None = (),
    transition_covariates: str | float | Iterable[str | float] | None = (),
    categorical: str | float | Iterable[str | float] | None = (),
    wave_weight: Literal["first", "last"] | None = 'first',
    starts: int | None = None,
    max_iterations: int | None = 5000,
    bootstrap: int | None = 0,
    invariance: Literal["flagged", "all", "tests", "none"] | None = 'flagged',
    scorecard: Literal["log-odds", "eq2", "unsorted"] | None = 'log-odds',
    prevalence: float | Fraction | str | None = None,
    cutoff: str | float | None = '1/3',
    persistent: int | None = None,
    card_size: int | None = None,
    card_require: str | float | Iterable[str | float] | None = (),
    card_forbid: str | float | Iterable[str | float] | None = (),
    map: Any = None,
    map_key: str | int | None = None,
    bands: str | float | Iterable[str | float] | Mapping[str, float | Fraction | str | Iterable[float |
        Fraction | str]] | None = None,
    items: str | float | Iterable[str | float] | None = (),
    exclude: str | float | Iterable[str | float] | None = (),
    rules: Any = None,
    id: str | float | Iterable[str | float] | None = (),
    household: str | float | Iterable[str | float] | None = (),
    unit: Literal["households", "persons"] | None = None,
    weight: str | int | None = None,
    count: str | int | None = None,
    size: str | int | None = None,
    strata: str | float | Iterable[str | float] | None = (),
    psu: str | float | Iterable[str | float] | None = (),
    lonely_psu: Literal["adjust", "average", "certainty", "error"] | None = 'adjust',
    group_df: Literal["own", "design"] | None = 'own',
    replicate_weights: str | float | Iterable[str | float] | None = (),
    replicate_method: Literal["brr", "fay", "jk1", "jk2", "jkn", "sdr", "bootstrap", "acs", "cps", "none"] |
        None = None,
    rho: float | None = None,
    replicate_scale: float | None = None,
    replicate_rscales: float | str | Iterable[float] | None = (),
    replicate_centre: Literal["estimate", "mean"] | None = None,
    replicate_type: Literal["weights", "factors"] | None = None,
    fpc: str | float | Iterable[str | float] | None = (),
    calibrate: Any = None,
    calibrated_on: str | float | Iterable[str | float] | None = (),
    calibration: Literal["raking", "linear"] | None = None,
    calibration_bounds: float | Fraction | str | Iterable[float | Fraction | str] | None = (),
    calibrate_households: bool | None = False,
    jobs: int | None = None,
    cluster: str | int | None = None,
    min_households: int | None = 10,
    dominance: float | None = 0.85,
    secondary: bool | None = True,
    round_to: int | None = 1,
    exact: str | float | Iterable[str | float] | None = (),
    earlier: str | float | Iterable[str | float] | None = (),
    language: str | float | None = 'en',
    terms: str | float | Iterable[str | float] | Mapping[str, str | float] | None = None,
    missing: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    yes: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    no: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] | None = None,
    labels: Any = None,
    sheet: str | int | None = None,
    encoding: str | int | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    seed: int | None = 2021,
) -> Dynamics:
    """Fit a latent Markov model of deprivation to a panel of households, long or wide.

    time: Column of waves in a long file: years, dates or labels. Leave it out for a wide file or one wave.
    waves: The waves to use, from first to last and one step apart: to choose some, or where their order or
        spacing is not evident. In a wide file, the endings of the column names.
    layout: Whether a row holds one wave, or all waves in columns such as warm_2010, where that is not
        evident.
    by: Column of groups, such as countries, to compare rates and items across; sex:age crosses two. With
        --map, they are areas.
    states: Number of states, or a range such as 1-5 to choose from by design-corrected BIC.
    deprived_from: The first state that counts as deprived, with the least deprived as 1; by default only the
        last.
    transitions: Whether the chances of moving between states differ from wave to wave.
    pairs: Find items that overlap and model them jointly; or take all as independent, as the slides and LMest
        do.
    cohorts: Whether households that join late count from their first wave, with their own starting shares, or
        in every wave. By default own, but none with --pairs none.
    categories: An item's answers from least to most deprived, as heat=good,heat=fair,heat=poor; or heat= to
        take its codes in rising order whatever they are.
    covariates: Columns that explain both the first state and the transitions.
    initial_covariates: Columns that explain the first state only.
    transition_covariates: Columns that explain the transitions only. A transition uses the values of the wave
        it leads to.
    categorical: Covariates whose numbers are codes. Text and labelled codes are categories anyway.
    wave_weight: Where a household's weight varies over waves: use its first positive weight, or its last.
    starts: Starting points of the search; by default 10 for each state after the first.
    max_iterations: Iterations after which a start counts as not converged.
    bootstrap: Replicates for a likelihood-ratio test of each number of states against one fewer, such as 99.
    invariance: Check whether groups and waves answer alike: by tests, with the slides' penalty on the items
        that they flag or on all; by tests alone; or not at all.
    scorecard: The scorecard's weights: exact log-odds, the slides' Eq. 2, or its unsorted form.
    prevalence: The share deprived that the scorecard assumes; by default the panel's mean over waves.
    cutoff: The plain count calls a household deprived from this share of the items (3/9, 0.33 or 33%), or
        this number of them.
    persistent: Waves in deprivation from which it counts as persistent; by default three quarters of them.
    card_size: Number of questions on the points card. By default the analysis chooses it.
    card_require: Questions that the card must ask, by name or pattern.
    card_forbid: Questions that the card must not ask, by name or pattern. The rest of the analysis still uses
        them.
    map: The areas' boundaries, to shade in the report: GeoJSON, or a shapefile or GeoPackage with the extra
        `maps`.
    map_key: The map's property that names each area; by default the one that matches the data.
    bands: Numeric columns to break down by, each with the values at which a band starts: age=18,65. They are
        banded wherever --by names them, as in sex:age.
    items: Columns to analyse, by name or pattern (a,b,c or 'HS0*'); by default all that no other option
        names.
    exclude: Columns to leave out, by name or pattern.
    rules: A TOML file of deprivation rules, or a preset: eurostat9 or eurostat13.
    id: Column that identifies a household across waves, or with --household a person; several, where numbers
        restart in each cluster or country.
    household: Column of households, where each has several rows; several columns, where numbers restart. Its
        rows are held out together and count once under the disclosure rules. By default an evident one is
        recognised.
    unit: What a row is, where the file does not show it. With households, no column of them is looked for.
    weight: Column of sampling weights. Their scale changes only the numbers of poor.
    count: Column that says how many identical rows each row stands for.
    size: Column of household sizes: with one row for each household, makes the figures shares of persons.
    strata: Column of sampling strata; several, where numbers restart in each country.
    psu: Column of primary sampling units (clusters), numbered within or across strata; or several columns.
    lonely_psu: Rule for a stratum with one PSU: centre it on the overall mean, give it the other strata's
        mean variance, let it add no variance, or stop.
    group_df: A group's interval allows for its own number of PSUs, or takes the whole design's degrees of
        freedom as mpitbR does, which is too narrow where a group has few.
    replicate_weights: Columns of replicate weights, by name or pattern, such as 'rep*'. All errors then come
        from them.
    replicate_method: How the replicates were made. The presets acs and cps also find the columns and the
        weight; none ignores the replicate weights that a file has.
    rho: Fay's coefficient: the factor on the half of the sample that a replicate lowers, often 0.5.
    replicate_scale: The factor on the sum of squared deviations, in place of the method's own (R's scale).
    replicate_rscales: A further factor for each replicate, in the order of their numbers (R's rscales).
    replicate_centre: Deviations are from the estimate, by default, or from the mean of the replicates.
    replicate_type: Whether the replicate columns are whole weights or factors on --weight; by default, as
        they show.
    fpc: Finite population correction: column with the number of PSUs in the stratum's population, or the
        share that was drawn. A second column does the same for the households within a PSU.
    calibrate: A table of known totals to calibrate the weights to, with the data's columns and a column
        total; in Python, also a dict.
    calibrated_on: For weights that came calibrated, the columns that were used, such as
        region,sex:age,sum(members). The errors then allow for it.
    calibration: How weights are adjusted; by default by raking. With one margin, both are
        post-stratification.
    calibration_bounds: The least and the most by which calibration may multiply a weight, such as 0.5,2.
    calibrate_households: Calibration multiplies the weights of all members of a household by the same factor.
    jobs: Cores to use; all by default. Results do not depend on it.
    cluster: Address of a dask.distributed scheduler to run replicates, permutations, starts and folds on.
    min_households: Withhold from share/ a figure that rests on, or leaves outside it, fewer households than
        this.
    dominance: Withhold an amount if two households hold more than this part of it.
    secondary: Withhold further figures until no withheld one follows from totals or other tables.
    round_to: Round counts in share/ to a multiple of this instead of 5, and rates to match, even under
        --exact.
    exact: Tables, columns or measures, such as line, that share/ gives to six digits; or all. Other figures
        are rounded to steps of about three households.
    earlier: Output folders of earlier releases on the same households. Figures are withheld that would give
        something away when set beside those.
    language: Language of the brief, the report, the workbook, the cards and the dashboard: en, nl, it, es, or
        a .po file of your own.
    terms: Your own words for ours on those pages, such as households=adults.
    missing: Codes for a missing answer: 8,-1 for all answers, income=-9 or 'PP*=98' for some columns as well,
        and score= for a column in which those codes are real values.
    yes: The code that means yes in a column that is not plainly yes/no: 1 for a 1/2 column, or debt=2.
    no: The codes that mean no, where a column has more than two. For tick boxes: blank, or 'Q5_*=blank'.
    labels: A table of column names, or column=code, and the labels under which the report shows them; in
        Python, also a dict.
    sheet: The sheet of a workbook to read.
    encoding: The encoding of a text file, such as cp1250, where it is not recognised.
    decimal: The decimal mark, where a number such as 1.234 leaves it open.
    date_order: Day or month first, where a date such as 01/02/2024 leaves it open.
    seed: Seed of every random step.
    """

def fit_network(
    frame: Any,
    *,
    target: str | float | Iterable[str | float] | None = (),
    budgets: float | Fraction | str | Iterable[float | Fraction | str] |
        None = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5),
    by: str | int | None = None,
    test: Literal["trait", "score", "permutation"] | str | None = 'trait',
    permutations: int | None = 1000,
    fdr: float | None = 0.05,
    subgroups: str | float | Iterable[str | float] | None = (),
    subgroup_depth: int | None = 2,
    min_subgroup: int | None = 100,
    gamma: float | None = 0.25,
    rule: Literal["and", "or"] | str | None = 'and',
    select: Literal["ebic", "cv"] | None = 'ebic',
    gammas: float | str | Iterable[float] | None = (0, 0.25, 0.5, 0.75, 1),
    gaps: Literal["use", "drop"] | None = 'use',
    adjust: str | float | Iterable[str | float] | None = (),
    groups: Any = None,
    bootstrap: int | None = None,
    stability: int | None = None,
    min_odds_ratio: float | None = 1.25,
    draw: Literal["clear", "all"] | None = 'clear',
    thresholds: Literal["recalibrated", "paper"] | None = 'recalibrated',
    reduction: float | Fraction | str | None = 0.5,
    hold: str | float | Iterable[str | float] | None = (),
    items: str | float | Iterable[str | float] | None = (),
    exclude: str | float | Iterable[str | float] | None = (),
    id: str | float | Iterable[str | float] | None = (),
    household: str | float | Iterable[str | float] | None = (),
    unit: Literal["households", "persons"] | None = None,
    weight: str | int | None = None,
    count: str | int | None = None,
    size: str | int | None = None,
    strata: str | float | Iterable[str | float] | None = (),
    psu: str | float | Iterable[str | float] | None = (),
    lonely_psu: Literal["adjust", "average", "certainty", "error"] | None = 'adjust',
    group_df: Literal["own", "design"] | None = 'own',
    replicate_weights: str | float | Iterable[str | float] | None = (),
    replicate_method: Literal["brr", "fay", "jk1", "jk2", "jkn", "sdr", "bootstrap", "acs", "cps", "none"] |
        None = None,
    rho: float | None = None,
    replicate_scale: float | None = None,
    replicate_rscales: float | str | Iterable[float] | None = (),
    replicate_centre: Literal["estimate", "mean"] | None = None,
    replicate_type: Literal["weights", "factors"] | None = None,
    fpc: str | float | Iterable[str | float] | None = (),
    calibrate: Any = None,
    calibrated_on: str | float | Iterable[str | float] | None = (),
    calibration: Literal["raking", "linear"] | None = None,
    calibration_bounds: float | Fraction | str | Iterable[float | Fraction | str] | None = (),
    calibrate_households: bool | None = False,
    rules: Any = None,
    bands: str | float | Iterable[str | float] | Mapping[str, float | Fraction | str | Iterable[float |
        Fraction | str]] | None = None,
    time: str | int | None = None,
    waves: str | float | Iterable[str | float] | None = (),
    rounds: Literal["panel", "independent"] | None = None,
    jobs: int | None = None,
    cluster: str | int | None = None,
    min_households: int | None = 10,
    dominance: float | None = 0.85,
    secondary: bool | None = True,
    round_to: int | None = 1,
    exact: str | float | Iterable[str | float] | None = (),
    earlier: str | float | Iterable[str | float] | None = (),
    language: str | float | None = 'en',
    terms: str | float | Iterable[str | float] | Mapping[str, str | float] | None = None,
    missing: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    yes: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    no: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] | None = None,
    labels: Any = None,
    sheet: str | int | None = None,
    encoding: str | int | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    seed: int | None = 2021,
) -> Network:
    """Estimate which problems come together, with all the others held fixed.

    The result has `edges` and `weights`; with `by`, `subgroups` or `time`, also a `comparison`, a `search`
    or a `temporal` network. Replicates are run only if `bootstrap` or `stability` is given. Ask the result
    for `bootstrap()`, `stability()`, `predictability()`, `check()`, `what_if()` and `onsets()`, and
    `save(directory)` its report.

    target: The problem to screen for, such as debt; by default all of them.
    budgets: The shares of households that could be screened, such as 0.2 or 20%.
    by: Column of groups whose networks are compared; sex:age crosses two. With --id, it may hold the waves of
        a panel.
    test: How groups are compared: by a test that lets them differ in prevalences and in need (trait), in
        prevalences alone (score), or in nothing, as R's NetworkComparisonTest does (permutation). The last
        two call a merely poorer group differently linked.
    permutations: Permutations, or replicates of the score test, when comparing groups and searching
        subgroups.
    fdr: The false-discovery rate among the edges and centralities that are said to differ.
    subgroups: Background columns whose combinations are searched for subgroups with an exceptional network.
    subgroup_depth: The most columns that describe one subgroup.
    min_subgroup: The fewest rows in a subgroup, and outside it.
    gamma: Weight of the extended BIC's extra penalty: higher gives fewer edges.
    rule: Keep an edge that both of its regressions chose (and), or either (or).
    select: Choose each regression's penalty by the extended BIC, or by cross-validation.
    gammas: The values of gamma whose models the report compares.
    gaps: Use rows with missing items, assuming that they are missing at random, or leave them out.
    adjust: Background columns to adjust every edge for, such as age and household type.
    groups: Your own grouping of the items, to compare with the communities found: a table of items and their
        groups; in Python, also a dict. By default the dimensions of the rules, if any.
    bootstrap: Bootstrap replicates; 0 for none. By default 1,000, or fewer where that would take very long.
    stability: Case-dropping replicates; 0 for none. By default 2,500, or fewer where that would take very
        long.
    min_odds_ratio: Draw an edge if its whole interval lies above this odds ratio, or below its inverse.
    draw: Draw the edges that clearly pass that odds ratio, or all of them as the paper does.
    thresholds: Predict with thresholds refitted to the averaged edges, or with the regressions' own
        intercepts.
    reduction: The share by which a problem is reduced in the what-if table, beside removing it.
    hold: Items to hold fixed when measuring how much two communities still depend on each other; by default
        the two that pass most between communities.
    items: Columns to analyse, by name or pattern (a,b,c or 'HS0*'); by default all that no other option
        names.
    exclude: Columns to leave out, by name or pattern.
    id: Column that identifies a household or a person; several, where numbers restart in each cluster or
        country. Without --household, rows that share an id are one household.
    household: Column of households, where each has several rows; several columns, where numbers restart. Its
        rows are held out together and count once under the disclosure rules. By default an evident one is
        recognised.
    unit: What a row is, where the file does not show it. With households, no column of them is looked for.
    weight: Column of sampling weights. Their scale changes only the numbers of poor.
    count: Column that says how many identical rows each row stands for.
    size: Column of household sizes: with one row for each household, makes the figures shares of persons.
    strata: Column of sampling strata; several, where numbers restart in each country.
    psu: Column of primary sampling units (clusters), numbered within or across strata; or several columns.
    lonely_psu: Rule for a stratum with one PSU: centre it on the overall mean, give it the other strata's
        mean variance, let it add no variance, or stop.
    group_df: A group's interval allows for its own number of PSUs, or takes the whole design's degrees of
        freedom as mpitbR does, which is too narrow where a group has few.
    replicate_weights: Columns of replicate weights, by name or pattern, such as 'rep*'. All errors then come
        from them.
    replicate_method: How the replicates were made. The presets acs and cps also find the columns and the
        weight; none ignores the replicate weights that a file has.
    rho: Fay's coefficient: the factor on the half of the sample that a replicate lowers, often 0.5.
    replicate_scale: The factor on the sum of squared deviations, in place of the method's own (R's scale).
    replicate_rscales: A further factor for each replicate, in the order of their numbers (R's rscales).
    replicate_centre: Deviations are from the estimate, by default, or from the mean of the replicates.
    replicate_type: Whether the replicate columns are whole weights or factors on --weight; by default, as
        they show.
    fpc: Finite population correction: column with the number of PSUs in the stratum's population, or the
        share that was drawn. A second column does the same for the households within a PSU.
    calibrate: A table of known totals to calibrate the weights to, with the data's columns and a column
        total; in Python, also a dict.
    calibrated_on: For weights that came calibrated, the columns that were used, such as
        region,sex:age,sum(members). The errors then allow for it.
    calibration: How weights are adjusted; by default by raking. With one margin, both are
        post-stratification.
    calibration_bounds: The least and the most by which calibration may multiply a weight, such as 0.5,2.
    calibrate_households: Calibration multiplies the weights of all members of a household by the same factor.
    rules: A TOML file of deprivation rules, or a preset: eurostat9 or eurostat13.
    bands: Numeric columns to break down by, each with the values at which a band starts: age=18,65. They are
        banded wherever --by names them, as in sex:age.
    time: Column of waves in a panel. With --id, adds which problem comes before the start of which.
    waves: All periods from first to last, where their order is not evident.
    rounds: Whether a PSU's or household's number means the same one in every period, as in a full or rotating
        panel, or the rounds were drawn anew. By default a panel, unless PSU numbers move between strata.
    jobs: Cores to use; all by default. Results do not depend on it.
    cluster: Address of a dask.distributed scheduler to run replicates, permutations, starts and folds on.
    min_households: Withhold from share/ a figure that rests on, or leaves outside it, fewer households than
        this.
    dominance: Withhold an amount if two households hold more than this part of it.
    secondary: Withhold further figures until no withheld one follows from totals or other tables.
    round_to: Round counts in share/ to a multiple of this instead of 5, and rates to match, even under
        --exact.
    exact: Tables, columns or measures, such as line, that share/ gives to six digits; or all. Other figures
        are rounded to steps of about three households.
    earlier: Output folders of earlier releases on the same households. Figures are withheld that would give
        something away when set beside those.
    language: Language of the brief, the report, the workbook, the cards and the dashboard: en, nl, it, es, or
        a .po file of your own.
    terms: Your own words for ours on those pages, such as households=adults.
    missing: Codes for a missing answer: 8,-1 for all answers, income=-9 or 'PP*=98' for some columns as well,
        and score= for a column in which those codes are real values.
    yes: The code that means yes in a column that is not plainly yes/no: 1 for a 1/2 column, or debt=2.
    no: The codes that mean no, where a column has more than two. For tick boxes: blank, or 'Q5_*=blank'.
    labels: A table of column names, or column=code, and the labels under which the report shows them; in
        Python, also a dict.
    sheet: The sheet of a workbook to read.
    encoding: The encoding of a text file, such as cp1250, where it is not recognised.
    decimal: The decimal mark, where a number such as 1.234 leaves it open.
    date_order: Day or month first, where a date such as 01/02/2024 leaves it open.
    seed: Seed of every random step.
    """

def fit_risk(
    frame: Any,
    *,
    target: str | float | Iterable[str | float],
    line: str | float | Iterable[str | float] | None = (),
    equivalence: str | int | None = None,
    priority: Literal["persons", "chance"] | None = None,
    transfer: float | Fraction | str | None = None,
    transfer_per: Literal["household", "person"] | None = 'household',
    income_per: str | int | None = None,
    spend: float | Fraction | str | None = None,
    population: float | Fraction | str | None = None,
    take_up: float | Fraction | str | None = 1.0,
    area: str | int | None = None,
    category: str | int | None = None,
    levels: str | float | Iterable[str | float] | None = (),
    outcomes: Any = None,
    unmatched: Literal["error", "skip"] | None = 'error',
    continuous: str | float | Iterable[str | float] | None = (),
    low_is_worse: str | float | Iterable[str | float] | None = (),
    categorical: str | float | Iterable[str | float] | None = (),
    keep: str | float | Iterable[str | float] | None = (),
    drop: str | float | Iterable[str | float] | None = (),
    expert: Any = None,
    folds: str | int | None = None,
    group: str | int | None = None,
    holdout: str | int | None = None,
    recipe: Literal["blend", "paper"] | None = 'blend',
    learner: Any = None,
    components: int | str | Iterable[int] | None = (),
    impute: Literal["flags", "mean", "model", "multiple"] | None = 'flags',
    imputations: int | None = 5,
    compare: Literal["imputation", "paper"] | str | Iterable[str] | None = (),
    audit: str | float | Iterable[str | float] | None = (),
    budgets: float | Fraction | str | Iterable[float | Fraction | str] | None = (0.05, 0.1, 0.2, 0.3, 0.5),
    budget: float | Fraction | str | None = 0.2,
    need: float | Fraction | str | None = 0.2,
    threshold: float | Fraction | str | None = 0.5,
    card_size: int | None = None,
    card_require: str | float | Iterable[str | float] | None = (),
    card_forbid: str | float | Iterable[str | float] | None = (),
    map: Any = None,
    map_key: str | int | None = None,
    items: str | float | Iterable[str | float] | None = (),
    exclude: str | float | Iterable[str | float] | None = (),
    time: str | int | None = None,
    waves: str | float | Iterable[str | float] | None = (),
    rounds: Literal["panel", "independent"] | None = None,
    id: str | float | Iterable[str | float] | None = (),
    household: str | float | Iterable[str | float] | None = (),
    unit: Literal["households", "persons"] | None = None,
    weight: str | int | None = None,
    count: str | int | None = None,
    size: str | int | None = None,
    strata: str | float | Iterable[str | float] | None = (),
    psu: str | float | Iterable[str | float] | None = (),
    lonely_psu: Literal["adjust", "average", "certainty", "error"] | None = 'adjust',
    group_df: Literal["own", "design"] | None = 'own',
    replicate_weights: str | float | Iterable[str | float] | None = (),
    replicate_method: Literal["brr", "fay", "jk1", "jk2", "jkn", "sdr", "bootstrap", "acs", "cps", "none"] |
        None = None,
    rho: float | None = None,
    replicate_scale: float | None = None,
    replicate_rscales: float | str | Iterable[float] | None = (),
    replicate_centre: Literal["estimate", "mean"] | None = None,
    replicate_type: Literal["weights", "factors"] | None = None,
    fpc: str | float | Iterable[str | float] | None = (),
    calibrate: Any = None,
    calibrated_on: str | float | Iterable[str | float] | None = (),
    calibration: Literal["raking", "linear"] | None = None,
    calibration_bounds: float | Fraction | str | Iterable[float | Fraction | str] | None = (),
    calibrate_households: bool | None = False,
    jobs: int | None = None,
    cluster: str | int | None = None,
    min_households: int | None = 10,
    dominance: float | None = 0.85,
    secondary: bool | None = True,
    round_to: int | None = 1,
    exact: str | float | Iterable[str | float] | None = (),
    earlier: str | float | Iterable[str | float] | None = (),
    language: str | float | None = 'en',
    terms: str | float | Iterable[str | float] | Mapping[str, str | float] | None = None,
    missing: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    yes: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    no: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] | None = None,
    labels: Any = None,
    sheet: str | int | None = None,
    encoding: str | int | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    seed: int | None = 2021,
) -> Risk:
    """Predict one or more outcomes from a wide table, and judge the predictions on held-out rows.

    The result has `accuracy`, `rows`, `drivers` and all other `tables`, `predict(frame)` and `save(DIR)`.

    target: The yes/no or numeric outcomes to predict, by name or pattern.
    line: A poverty line, which makes the target an income and predicts who is below it: an amount such as
        9600, a share of each period's median such as 60%, or a column. Write a small amount as amount=1.00.
    equivalence: Column of equivalent household sizes to divide the income by, if it is not yet equivalised.
    priority: Which households come first. persons: those with the highest chance of need times their size.
        chance: those most likely to be in need. By default persons, unless the transfer is for each person.
    transfer: An amount to pay, in the income's own money and period. The report then compares ways of
        choosing who gets it.
    transfer_per: Whom the transfer is for.
    income_per: What the income is an amount for, so that a transfer can be added to it: household, person,
        sqrt (it was divided by the root of the size), or a column of equivalent sizes. Not needed with
        --equivalence.
    spend: The sum to spend. By default the --budget share of what it would cost to pay everyone.
    population: The number of households that --spend is for.
    take_up: The share of those who are offered the transfer that take it.
    area: Column of places, to compare with paying everyone in the poorest of them. It can still be a feature.
    category: Column such as household type, to compare with paying everyone of the poorest kinds.
    levels: The classes of an ordered target, from the least hardship to the most, as in fine,at risk,poor.
    outcomes: A second table with the targets, joined on --id. None of its columns is a feature.
    unmatched: What to do with outcomes whose id is not among the features.
    continuous: Targets to read as numbers, though they look like yes/no with a stray code.
    low_is_worse: Targets for which a low value, or no, is the hardship, such as a well-being score.
    categorical: Features whose numbers are codes without an order.
    keep: An expert's list of the features to use. The report compares it with using all.
    drop: An expert's list of features to do without. The report compares that with using all.
    expert: The same lists as a table of two columns: a feature's name, then keep or drop.
    folds: Column that gives each row's fold, or a number of folds; 5 by default.
    group: Column whose rows stay in one fold. They are one household, unless --household names another.
    holdout: Yes/no column that marks a fixed test set, on which the model is judged.
    recipe: blend: a penalised linear model with small boosted trees. paper: Compton's principal components,
        oversampling and XGBoost.
    learner: In Python only: a scikit-learn estimator to fit in place of the blend. model.json will not hold
        it.
    components: Numbers of principal components that the paper's recipe tries; by default 100, 200, … 2,000.
    impute: How the blend treats a missing number. flags: it learns what a gap means. mean: it fills in the
        mean. model: it predicts the number from the other features. multiple: it averages over several such
        draws.
    imputations: Number of draws in multiple imputation.
    compare: Also judge, on the same folds, the other ways of imputing and the paper's recipe.
    audit: Columns, such as sex or origin, that stay out of the model and by which its errors are compared.
    budgets: Shares that could be offered support: of the rows, or of the households under --size or --line.
    budget: The budget at which the groups are compared.
    need: For a numeric target, the share with the worst values, who count as being in need.
    threshold: The probability from which precision, recall and F1 count a prediction as yes.
    card_size: Number of questions on the points card. By default the analysis chooses it.
    card_require: Questions that the card must ask, by name or pattern.
    card_forbid: Questions that the card must not ask, by name or pattern. The rest of the analysis still uses
        them.
    map: The areas' boundaries, to shade in the report: GeoJSON, or a shapefile or GeoPackage with the extra
        `maps`.
    map_key: The map's property that names each area; by default the one that matches the data.
    items: Columns to analyse, by name or pattern (a,b,c or 'HS0*'); by default all that no other option
        names.
    exclude: Columns to leave out, by name or pattern.
    time: Column of periods. The model is judged on the latest, after fitting on the earlier ones.
    waves: All periods from first to last, where their order is not evident.
    rounds: Whether a PSU's or household's number means the same one in every period, as in a full or rotating
        panel, or the rounds were drawn anew. By default a panel, unless PSU numbers move between strata.
    id: Column that identifies a household or a person; several, where numbers restart in each cluster or
        country. Without --household, rows that share an id are one household.
    household: Column of households, where each has several rows; several columns, where numbers restart. Its
        rows are held out together and count once under the disclosure rules. By default an evident one is
        recognised.
    unit: What a row is, where the file does not show it. With households, no column of them is looked for.
    weight: Column of sampling weights. Their scale changes only the numbers of poor.
    count: Column that says how many identical rows each row stands for.
    size: Column of household sizes: with one row for each household, makes the figures shares of persons.
    strata: Column of sampling strata; several, where numbers restart in each country.
    psu: Column of primary sampling units (clusters), numbered within or across strata; or several columns.
    lonely_psu: Rule for a stratum with one PSU: centre it on the overall mean, give it the other strata's
        mean variance, let it add no variance, or stop.
    group_df: A group's interval allows for its own number of PSUs, or takes the whole design's degrees of
        freedom as mpitbR does, which is too narrow where a group has few.
    replicate_weights: Columns of replicate weights, by name or pattern, such as 'rep*'. All errors then come
        from them.
    replicate_method: How the replicates were made. The presets acs and cps also find the columns and the
        weight; none ignores the replicate weights that a file has.
    rho: Fay's coefficient: the factor on the half of the sample that a replicate lowers, often 0.5.
    replicate_scale: The factor on the sum of squared deviations, in place of the method's own (R's scale).
    replicate_rscales: A further factor for each replicate, in the order of their numbers (R's rscales).
    replicate_centre: Deviations are from the estimate, by default, or from the mean of the replicates.
    replicate_type: Whether the replicate columns are whole weights or factors on --weight; by default, as
        they show.
    fpc: Finite population correction: column with the number of PSUs in the stratum's population, or the
        share that was drawn. A second column does the same for the households within a PSU.
    calibrate: A table of known totals to calibrate the weights to, with the data's columns and a column
        total; in Python, also a dict.
    calibrated_on: For weights that came calibrated, the columns that were used, such as
        region,sex:age,sum(members). The errors then allow for it.
    calibration: How weights are adjusted; by default by raking. With one margin, both are
        post-stratification.
    calibration_bounds: The least and the most by which calibration may multiply a weight, such as 0.5,2.
    calibrate_households: Calibration multiplies the weights of all members of a household by the same factor.
    jobs: Cores to use; all by default. Results do not depend on it.
    cluster: Address of a dask.distributed scheduler to run replicates, permutations, starts and folds on.
    min_households: Withhold from share/ a figure that rests on, or leaves outside it, fewer households than
        this.
    dominance: Withhold an amount if two households hold more than this part of it.
    secondary: Withhold further figures until no withheld one follows from totals or other tables.
    round_to: Round counts in share/ to a multiple of this instead of 5, and rates to match, even under
        --exact.
    exact: Tables, columns or measures, such as line, that share/ gives to six digits; or all. Other figures
        are rounded to steps of about three households.
    earlier: Output folders of earlier releases on the same households. Figures are withheld that would give
        something away when set beside those.
    language: Language of the brief, the report, the workbook, the cards and the dashboard: en, nl, it, es, or
        a .po file of your own.
    terms: Your own words for ours on those pages, such as households=adults.
    missing: Codes for a missing answer: 8,-1 for all answers, income=-9 or 'PP*=98' for some columns as well,
        and score= for a column in which those codes are real values.
    yes: The code that means yes in a column that is not plainly yes/no: 1 for a 1/2 column, or debt=2.
    no: The codes that mean no, where a column has more than two. For tick boxes: blank, or 'Q5_*=blank'.
    labels: A table of column names, or column=code, and the labels under which the report shows them; in
        Python, also a dict.
    sheet: The sheet of a workbook to read.
    encoding: The encoding of a text file, such as cp1250, where it is not recognised.
    decimal: The decimal mark, where a number such as 1.234 leaves it open.
    date_order: Day or month first, where a date such as 01/02/2024 leaves it open.
    seed: Seed of every random step.
    """

def fit_takeup(
    nodes: Any,
    edges: Any,
    *,
    target: str | int,
    id: str | float | Iterable[str | float],
    group: str | int | None = None,
    leader: str | int | None = None,
    ends: str | float | Iterable[str | float] | None = (),
    relation: str | int | None = None,
    keys: Any = None,
    listed_only: bool | None = False,
    miss_cost: float | None = None,
    alarm_cost: float | None = None,
    tell: int | None = None,
    budget: float | Fraction | str | None = None,
    categorical: str | float | Iterable[str | float] | None = (),
    min_category: int | None = 15,
    across: Literal["drop", "keep"] | None = 'drop',
    pivots: int | None = 128,
    learner: Literal["logistic", "forest", "boosting"] | None = 'logistic',
    compare: Literal["pcr", "svm_linear", "svm_rbf", "svm_poly", "forest", "boosting"] | str | Iterable[str] |
        None = (),
    skip: Literal["paper", "limited", "spread", "tell", "all", "none"] | str | Iterable[str] | None = (),
    folds: int | None = 5,
    repeats: int | None = None,
    splits: Any = None,
    demographics: int | None = 10,
    damping: float | None = None,
    tolerance: int | None = 0,
    spread_periods: int | None = 6,
    pass_rate: float | None = None,
    panel: Any = None,
    panel_time: str | int | None = 't',
    panel_share: str | int | None = None,
    household: str | float | Iterable[str | float] | None = (),
    unit: Literal["households", "persons"] | None = None,
    map: Any = None,
    map_key: str | int | None = None,
    items: str | float | Iterable[str | float] | None = (),
    exclude: str | float | Iterable[str | float] | None = (),
    jobs: int | None = None,
    cluster: str | int | None = None,
    min_households: int | None = 10,
    dominance: float | None = 0.85,
    secondary: bool | None = True,
    round_to: int | None = 1,
    exact: str | float | Iterable[str | float] | None = (),
    earlier: str | float | Iterable[str | float] | None = (),
    language: str | float | None = 'en',
    terms: str | float | Iterable[str | float] | Mapping[str, str | float] | None = None,
    missing: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    yes: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    no: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] | None = None,
    labels: Any = None,
    sheet: str | int | None = None,
    encoding: str | int | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    seed: int | None = 2021,
) -> Takeup:
    """Predict who will take up support from their traits, their ties and who else joined.

    `nodes` has a row for each household, and `edges` a row for each tie. The result's `rows` has `p_none`
    and `p_ica`, which use no outcome from the household's village, and `p_full`, which uses all but its own.

    target: Yes/no column of who joined. A blank is unknown: that household gets a prediction.
    id: Column that identifies a row. Ids may start again in each village. With several columns, a tie names
        the last, and the edge list has the others.
    group: Column of villages, streets or other areas, which are held out whole. Without it, all households
        form one network.
    leader: Yes/no column that marks the households who were told first.
    ends: The two columns of the edge list that hold a tie's ids; source,target by default.
    relation: Column of the edge list with the kind of tie; by default `relation` if it exists, and '' for
        none.
    keys: Where EDGES names adjacency matrices: their key files, as a file, folder or pattern ('key_*.csv').
    listed_only: Keep only the ties among listed households, instead of refusing ties to unknown ids.
    miss_cost: Cost of overlooking a household that would join. It sets the threshold, with --alarm-cost.
    alarm_cost: Cost of approaching a household that would not join; 1 if only --miss-cost is given.
    tell: Households to tell first in each village; by default as many as it has leaders, or else 1 in 20.
    budget: Share of households that can be approached, such as 0.2 or 20%. It sets the threshold.
    categorical: Columns of numbers that are codes for categories.
    min_category: Training households that a category needs to become a feature.
    across: Ties across villages: drop them, as the paper does, or keep them and treat all as one network.
    pivots: Sampled starting points for betweenness and closeness, in a component of over 5,000 households.
    learner: The learner behind the predictions.
    compare: Learners to compare on the paper's features: pcr, svm_linear, svm_rbf, svm_poly, forest,
        boosting.
    skip: Parts to leave out: paper, limited, spread, tell, or all but the predictions. By default none, but
        all above 200,000 households.
    folds: Folds of whole villages.
    repeats: Times that the folds are drawn; by default 3, or 1 above 20,000 households.
    splits: Splits of your own to test on as well: a table of `split` and the training villages, one to a row;
        in Python, also a list of lists of training villages.
    demographics: Demographic features that forward selection picks.
    damping: Weight of the newest round in the paper's iterative classification; by default cross-validated.
    tolerance: The paper's iteration stops in a village once at most this many households change class.
    spread_periods: Periods over which word spreads, in villages for which no panel gives the number.
    pass_rate: Chance that word crosses an average tie in one period; by default estimated.
    panel: A table of village, period and the share that had joined by then, to time and check the spread.
    panel_time: The panel's column of periods, counted from 0.
    panel_share: The panel's column of shares from 0 to 1, if it has more than three columns.
    household: Column of households, where each has several rows; several columns, where numbers restart. Its
        rows are held out together and count once under the disclosure rules. By default an evident one is
        recognised.
    unit: What a row is, where the file does not show it. With households, no column of them is looked for.
    map: The areas' boundaries, to shade in the report: GeoJSON, or a shapefile or GeoPackage with the extra
        `maps`.
    map_key: The map's property that names each area; by default the one that matches the data.
    items: Columns to analyse, by name or pattern (a,b,c or 'HS0*'); by default all that no other option
        names.
    exclude: Columns to leave out, by name or pattern.
    jobs: Cores to use; all by default. Results do not depend on it.
    cluster: Address of a dask.distributed scheduler to run replicates, permutations, starts and folds on.
    min_households: Withhold from share/ a figure that rests on, or leaves outside it, fewer households than
        this.
    dominance: Withhold an amount if two households hold more than this part of it.
    secondary: Withhold further figures until no withheld one follows from totals or other tables.
    round_to: Round counts in share/ to a multiple of this instead of 5, and rates to match, even under
        --exact.
    exact: Tables, columns or measures, such as line, that share/ gives to six digits; or all. Other figures
        are rounded to steps of about three households.
    earlier: Output folders of earlier releases on the same households. Figures are withheld that would give
        something away when set beside those.
    language: Language of the brief, the report, the workbook, the cards and the dashboard: en, nl, it, es, or
        a .po file of your own.
    terms: Your own words for ours on those pages, such as households=adults.
    missing: Codes for a missing answer: 8,-1 for all answers, income=-9 or 'PP*=98' for some columns as well,
        and score= for a column in which those codes are real values.
    yes: The code that means yes in a column that is not plainly yes/no: 1 for a 1/2 column, or debt=2.
    no: The codes that mean no, where a column has more than two. For tick boxes: blank, or 'Q5_*=blank'.
    labels: A table of column names, or column=code, and the labels under which the report shows them; in
        Python, also a dict.
    sheet: The sheet of a workbook to read.
    encoding: The encoding of a text file, such as cp1250, where it is not recognised.
    decimal: The decimal mark, where a number such as 1.234 leaves it open.
    date_order: Day or month first, where a date such as 01/02/2024 leaves it open.
    seed: Seed of every random step.
    """

def join_tables(
    file: Any,
    other: Any,
    *,
    on: str | float | Iterable[str | float],
    unmatched: Literal["error", "keep", "drop"] | None = 'error',
    suffix: str | int | None = None,
) -> Table:
    """Give each row of `file`, such as a person, the columns of its one row in `other`, such as a household.

    Any analysis takes the result, and counts in its report the rows that were left out, which are also in
    the result's `left_out`. Its `notes` count the rows of `other` that no row needed.

    on: The columns of the key. Where the two files name one differently, give both, as in hv001=cluster.
    unmatched: For a row with no match: stop, keep it with blanks, or leave it out and count it.
    suffix: Added to the joined file's name of a column that both have. Without it, the two must agree.
    """

def load(
    path: str | PathLike[str],
) -> SavedModel:
    """Read a `model.json`, or the one in an output folder. Its `score(frame)` applies it to new rows.
    """

def measure_poverty(
    frame: Any,
    *,
    income: str | int | None = None,
    equivalence: str | int | None = None,
    heaping: Literal["spread", "keep"] | None = None,
    line: str | float | Iterable[str | float] | None = ('60%',),
    line_by: str | int | None = None,
    before_transfers: str | float | Iterable[str | float] | None = (),
    prices: str | int | None = None,
    price_table: Any = None,
    price_base: str | int | None = None,
    arope: Literal["2030", "2020"] | str | Iterable[str] | None = (),
    longitudinal: Any = None,
    cutoff: str | float | Iterable[str | float] | None = (),
    dimensions: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    dimension_weights: str | float | Iterable[str | float] | Mapping[str, str | float] | None = None,
    item_weights: str | float | Iterable[str | float] | Mapping[str, str | float] | None = None,
    vulnerable: str | int | None = None,
    severe: str | int | None = None,
    incomplete: Literal["auto", "drop", "impute", "not-deprived"] | None = None,
    by: str | float | Iterable[str | float] | None = (),
    area: str | int | None = None,
    years: float | Fraction | str | Iterable[float | Fraction | str] | None = (),
    gross_up: Literal["auto", "yes", "no"] | str | None = 'auto',
    max_cv: float | Fraction | str | None = 0.3,
    map: Any = None,
    map_key: str | int | None = None,
    bands: str | float | Iterable[str | float] | Mapping[str, float | Fraction | str | Iterable[float |
        Fraction | str]] | None = None,
    rules: Any = None,
    items: str | float | Iterable[str | float] | None = (),
    exclude: str | float | Iterable[str | float] | None = (),
    time: str | int | None = None,
    waves: str | float | Iterable[str | float] | None = (),
    rounds: Literal["panel", "independent"] | None = None,
    id: str | float | Iterable[str | float] | None = (),
    household: str | float | Iterable[str | float] | None = (),
    unit: Literal["households", "persons"] | None = None,
    weight: str | int | None = None,
    count: str | int | None = None,
    size: str | int | None = None,
    strata: str | float | Iterable[str | float] | None = (),
    psu: str | float | Iterable[str | float] | None = (),
    lonely_psu: Literal["adjust", "average", "certainty", "error"] | None = 'adjust',
    group_df: Literal["own", "design"] | None = 'own',
    replicate_weights: str | float | Iterable[str | float] | None = (),
    replicate_method: Literal["brr", "fay", "jk1", "jk2", "jkn", "sdr", "bootstrap", "acs", "cps", "none"] |
        None = None,
    rho: float | None = None,
    replicate_scale: float | None = None,
    replicate_rscales: float | str | Iterable[float] | None = (),
    replicate_centre: Literal["estimate", "mean"] | None = None,
    replicate_type: Literal["weights", "factors"] | None = None,
    fpc: str | float | Iterable[str | float] | None = (),
    calibrate: Any = None,
    calibrated_on: str | float | Iterable[str | float] | None = (),
    calibration: Literal["raking", "linear"] | None = None,
    calibration_bounds: float | Fraction | str | Iterable[float | Fraction | str] | None = (),
    calibrate_households: bool | None = False,
    jobs: int | None = None,
    cluster: str | int | None = None,
    min_households: int | None = 10,
    dominance: float | None = 0.85,
    secondary: bool | None = True,
    round_to: int | None = 1,
    exact: str | float | Iterable[str | float] | None = (),
    earlier: str | float | Iterable[str | float] | None = (),
    language: str | float | None = 'en',
    terms: str | float | Iterable[str | float] | Mapping[str, str | float] | None = None,
    missing: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    yes: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    no: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] | None = None,
    labels: Any = None,
    sheet: str | int | None = None,
    encoding: str | int | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    seed: int | None = 2021,
) -> Poverty:
    """How much poverty is there? Alkire–Foster measures, Eurostat's rates and income poverty, by group
    and period, each with its design-based error and interval.

    income: Column of equivalised income, for the income measures.
    equivalence: Column of equivalent household sizes to divide --income by, if it is not yet equivalised.
    heaping: For incomes that respondents rounded: spread each over the range that it stands for, or keep it
        as given, as Eurostat and laeken do. By default as the rules say, or else spread.
    line: Income poverty lines: a share of each period's median, such as 60%; that of one period, such as
        60%@2019; a fixed amount, such as 12000; or a column. Write a small amount, which could be taken for a
        share, as amount=1.00.
    line_by: Column of countries, or other areas, that each have their own median and line. By default the
        rules' column of countries.
    before_transfers: Columns of income before social transfers, in the same form as --income. Each is set
        against the lines of the income after them.
    prices: A price index to divide incomes by: a column, or one for each period, as in 2019=100,2020=103.1.
        Write constant if incomes are in constant prices already.
    price_table: The price index as a table: columns that the data have too, such as year and region, and the
        index.
    price_base: The period in whose prices amounts and fixed lines are, or a level such as index=100. By
        default where the index is 100 or 1.
    arope: From EU-SILC files, the share at risk of poverty or social exclusion and its three parts, as
        defined for Europe 2030, Europe 2020 or both. The first leads the report. It sets the design, and
        --income to HX090.
    longitudinal: The longitudinal D, H and R files of EU-SILC, for persistent poverty: a folder, a pattern or
        a list.
    cutoff: Poor from this share of the weighted items: 3/9, 0.33 or 33%, or a number of equally weighted
        items. Several may be given, and the first leads the report. By default those of the rules, or 1/3.
    dimensions: Items by dimension, as in health=a,b,housing=c,d,e. Dimensions weigh equally, and so do the
        items within one.
    dimension_weights: Relative weights of all dimensions, as in health=2/3,housing=1/3.
    item_weights: Relative weights of all items, or of all items in a dimension, as in a=2,b=1.
    vulnerable: Vulnerable from this share of the weighted items up to the first cut-off. By default 1/5, for
        an index with dimensions and a cut-off of 1/3.
    severe: Severely poor from this share of the weighted items. By default 1/2, for such an index.
    incomplete: For a row with a missing item: leave it out, estimate that item from its other answers, or
        count the item as not deprived. By default as the rules say, or else impute, for which auto is another
        name.
    by: Columns whose groups each get their own figures; sex:age crosses two.
    area: Column of places, such as districts. It is a --by column that answers "where?". With --map, by
        default the --by column that matches the map.
    years: Each period's calendar year, for changes per year, where its label does not show it.
    gross_up: Whether the weights add up to the population, so that numbers of poor can be given. Say yes for
        a whole register. By default only where the weights evidently do.
    max_cv: Flag a figure as unreliable if its standard error is more than this share of it.
    map: The areas' boundaries, to shade in the report: GeoJSON, or a shapefile or GeoPackage with the extra
        `maps`.
    map_key: The map's property that names each area; by default the one that matches the data.
    bands: Numeric columns to break down by, each with the values at which a band starts: age=18,65. They are
        banded wherever --by names them, as in sex:age.
    rules: A TOML file of deprivation rules, or a preset: eurostat9 or eurostat13.
    items: Columns to analyse, by name or pattern (a,b,c or 'HS0*'); by default all that no other option
        names.
    exclude: Columns to leave out, by name or pattern.
    time: Column of periods: years, dates or labels.
    waves: All periods from first to last, where their order is not evident.
    rounds: Whether a PSU's or household's number means the same one in every period, as in a full or rotating
        panel, or the rounds were drawn anew. By default a panel, unless PSU numbers move between strata.
    id: Column that identifies a household or a person; several, where numbers restart in each cluster or
        country. Without --household, rows that share an id are one household.
    household: Column of households, where each has several rows; several columns, where numbers restart. Its
        rows are held out together and count once under the disclosure rules. By default an evident one is
        recognised.
    unit: What a row is, where the file does not show it. With households, no column of them is looked for.
    weight: Column of sampling weights. Their scale changes only the numbers of poor.
    count: Column that says how many identical rows each row stands for.
    size: Column of household sizes: with one row for each household, makes the figures shares of persons.
    strata: Column of sampling strata; several, where numbers restart in each country.
    psu: Column of primary sampling units (clusters), numbered within or across strata; or several columns.
    lonely_psu: Rule for a stratum with one PSU: centre it on the overall mean, give it the other strata's
        mean variance, let it add no variance, or stop.
    group_df: A group's interval allows for its own number of PSUs, or takes the whole design's degrees of
        freedom as mpitbR does, which is too narrow where a group has few.
    replicate_weights: Columns of replicate weights, by name or pattern, such as 'rep*'. All errors then come
        from them.
    replicate_method: How the replicates were made. The presets acs and cps also find the columns and the
        weight; none ignores the replicate weights that a file has.
    rho: Fay's coefficient: the factor on the half of the sample that a replicate lowers, often 0.5.
    replicate_scale: The factor on the sum of squared deviations, in place of the method's own (R's scale).
    replicate_rscales: A further factor for each replicate, in the order of their numbers (R's rscales).
    replicate_centre: Deviations are from the estimate, by default, or from the mean of the replicates.
    replicate_type: Whether the replicate columns are whole weights or factors on --weight; by default, as
        they show.
    fpc: Finite population correction: column with the number of PSUs in the stratum's population, or the
        share that was drawn. A second column does the same for the households within a PSU.
    calibrate: A table of known totals to calibrate the weights to, with the data's columns and a column
        total; in Python, also a dict.
    calibrated_on: For weights that came calibrated, the columns that were used, such as
        region,sex:age,sum(members). The errors then allow for it.
    calibration: How weights are adjusted; by default by raking. With one margin, both are
        post-stratification.
    calibration_bounds: The least and the most by which calibration may multiply a weight, such as 0.5,2.
    calibrate_households: Calibration multiplies the weights of all members of a household by the same factor.
    jobs: Cores to use; all by default. Results do not depend on it.
    cluster: Address of a dask.distributed scheduler to run replicates, permutations, starts and folds on.
    min_households: Withhold from share/ a figure that rests on, or leaves outside it, fewer households than
        this.
    dominance: Withhold an amount if two households hold more than this part of it.
    secondary: Withhold further figures until no withheld one follows from totals or other tables.
    round_to: Round counts in share/ to a multiple of this instead of 5, and rates to match, even under
        --exact.
    exact: Tables, columns or measures, such as line, that share/ gives to six digits; or all. Other figures
        are rounded to steps of about three households.
    earlier: Output folders of earlier releases on the same households. Figures are withheld that would give
        something away when set beside those.
    language: Language of the brief, the report, the workbook, the cards and the dashboard: en, nl, it, es, or
        a .po file of your own.
    terms: Your own words for ours on those pages, such as households=adults.
    missing: Codes for a missing answer: 8,-1 for all answers, income=-9 or 'PP*=98' for some columns as well,
        and score= for a column in which those codes are real values.
    yes: The code that means yes in a column that is not plainly yes/no: 1 for a 1/2 column, or debt=2.
    no: The codes that mean no, where a column has more than two. For tick boxes: blank, or 'Q5_*=blank'.
    labels: A table of column names, or column=code, and the labels under which the report shows them; in
        Python, also a dict.
    sheet: The sheet of a workbook to read.
    encoding: The encoding of a text file, such as cp1250, where it is not recognised.
    decimal: The decimal mark, where a number such as 1.234 leaves it open.
    date_order: Day or month first, where a date such as 01/02/2024 leaves it open.
    seed: Seed of every random step.
    """

def rank_classes(
    frame: Any,
    *,
    boundaries: float | Fraction | str | Iterable[float | Fraction | str] | None = '1/3,2/3',
    draws: int | None = 10000,
    weighting: Literal["indicators", "dimensions"] | None = 'indicators',
    distribution: Literal["simplex", "normalised"] | None = 'simplex',
    priorities: str | float | Iterable[str | float] | None = (),
    ties: Literal["mid", "paper"] | None = 'mid',
    min_answered: float | Fraction | str | None = 0.25,
    by: str | float | Iterable[str | float] | None = (),
    area: str | int | None = None,
    accuracy: float | Fraction | str | None = 0.85,
    questions: int | None = None,
    folds: int | None = 10,
    lengths: int | str | Iterable[int] | None = (1, 3, 5, 10, 20, 40),
    network_items: int | None = 8,
    require: str | float | Iterable[str | float] | None = (),
    forbid: str | float | Iterable[str | float] | None = (),
    ask: str | float | Iterable[str | float] | None = (),
    points: int | None = 2000,
    skip: Literal["questionnaire", "classifier", "network", "dashboard"] | str | Iterable[str] | None = (),
    card_size: int | None = None,
    card_require: str | float | Iterable[str | float] | None = (),
    card_forbid: str | float | Iterable[str | float] | None = (),
    map: Any = None,
    map_key: str | int | None = None,
    bands: str | float | Iterable[str | float] | Mapping[str, float | Fraction | str | Iterable[float |
        Fraction | str]] | None = None,
    rules: Any = None,
    items: str | float | Iterable[str | float] | None = (),
    exclude: str | float | Iterable[str | float] | None = (),
    id: str | float | Iterable[str | float] | None = (),
    household: str | float | Iterable[str | float] | None = (),
    unit: Literal["households", "persons"] | None = None,
    weight: str | int | None = None,
    count: str | int | None = None,
    size: str | int | None = None,
    strata: str | float | Iterable[str | float] | None = (),
    psu: str | float | Iterable[str | float] | None = (),
    lonely_psu: Literal["adjust", "average", "certainty", "error"] | None = 'adjust',
    group_df: Literal["own", "design"] | None = 'own',
    replicate_weights: str | float | Iterable[str | float] | None = (),
    replicate_method: Literal["brr", "fay", "jk1", "jk2", "jkn", "sdr", "bootstrap", "acs", "cps", "none"] |
        None = None,
    rho: float | None = None,
    replicate_scale: float | None = None,
    replicate_rscales: float | str | Iterable[float] | None = (),
    replicate_centre: Literal["estimate", "mean"] | None = None,
    replicate_type: Literal["weights", "factors"] | None = None,
    fpc: str | float | Iterable[str | float] | None = (),
    calibrate: Any = None,
    calibrated_on: str | float | Iterable[str | float] | None = (),
    calibration: Literal["raking", "linear"] | None = None,
    calibration_bounds: float | Fraction | str | Iterable[float | Fraction | str] | None = (),
    calibrate_households: bool | None = False,
    jobs: int | None = None,
    cluster: str | int | None = None,
    min_households: int | None = 10,
    dominance: float | None = 0.85,
    secondary: bool | None = True,
    round_to: int | None = 1,
    exact: str | float | Iterable[str | float] | None = (),
    earlier: str | float | Iterable[str | float] | None = (),
    language: str | float | None = 'en',
    terms: str | float | Iterable[str | float] | Mapping[str, str | float] | None = None,
    missing: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    yes: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    no: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] | None = None,
    labels: Any = None,
    sheet: str | int | None = None,
    encoding: str | int | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    seed: int | None = 2021,
) -> Classes:
    """Rank households or persons under many random weightings, and put each in their most probable class.

    The result's `probabilities` are ready; `rows` adds the rank intervals. Ask it for the rest:
    `with_questionnaire()`, `with_classifier()`, `with_network()` and `rank_matrix()`.

    boundaries: Where the high and the medium class end, as shares of the ranking from the poorest down.
    draws: Number of random weightings.
    weighting: Draw a weight for each indicator, or for each of the rules' dimensions, whose indicators share
        it.
    distribution: Draw evenly over all possible weights, or divide uniform numbers by their sum, which stays
        near equal weights.
    priorities: Indicators or dimensions from the most important down: each weighs at least as much as any
        later or unnamed one. Join those of one level with +.
    ties: mid: equal scores share their middle rank, whoever lacks nothing is low, and of two classes within 3
        points the poorer wins. paper: equal scores all take the poorest of their ranks.
    min_answered: Give no class to anyone who answered less than this share of the indicators.
    by: Columns to break the classes down by, in the report and the dashboard; sex:age crosses two.
    area: Column with each row's area on the map.
    accuracy: The questionnaire is the shortest that recovers this share of the classes out of fold, and finds
        that share, less 10 points, of the high class.
    questions: Fix the questionnaire's length instead, as --card-size does, but with no upper limit.
    folds: Folds on which the questionnaire and the classifier are tested.
    lengths: Numbers of indicators at which the boosted classifier is tested, besides all of them.
    network_items: Number of indicators in the Bayesian network.
    require: Arcs that the Bayesian network must have, such as 'no_work>class'.
    forbid: Arcs that it must not have, by name or pattern, such as 'class>*'.
    ask: Answers for which the network gives the chance of each class, such as cold_home=yes+no_car=no.
    points: Most rows in the dashboard's t-SNE view; a larger file is sampled.
    skip: Parts of the analysis to leave out.
    card_size: Number of questions on the points card. By default the analysis chooses it.
    card_require: Questions that the card must ask, by name or pattern.
    card_forbid: Questions that the card must not ask, by name or pattern. The rest of the analysis still uses
        them.
    map: The areas' boundaries, to shade in the report: GeoJSON, or a shapefile or GeoPackage with the extra
        `maps`.
    map_key: The map's property that names each area; by default the one that matches the data.
    bands: Numeric columns to break down by, each with the values at which a band starts: age=18,65. They are
        banded wherever --by names them, as in sex:age.
    rules: A TOML file of deprivation rules, or a preset: eurostat9 or eurostat13.
    items: Columns to analyse, by name or pattern (a,b,c or 'HS0*'); by default all that no other option
        names.
    exclude: Columns to leave out, by name or pattern.
    id: Column that identifies a household or a person; several, where numbers restart in each cluster or
        country. Without --household, rows that share an id are one household.
    household: Column of households, where each has several rows; several columns, where numbers restart. Its
        rows are held out together and count once under the disclosure rules. By default an evident one is
        recognised.
    unit: What a row is, where the file does not show it. With households, no column of them is looked for.
    weight: Column of sampling weights. Their scale changes only the numbers of poor.
    count: Column that says how many identical rows each row stands for.
    size: Column of household sizes: with one row for each household, makes the figures shares of persons.
    strata: Column of sampling strata; several, where numbers restart in each country.
    psu: Column of primary sampling units (clusters), numbered within or across strata; or several columns.
    lonely_psu: Rule for a stratum with one PSU: centre it on the overall mean, give it the other strata's
        mean variance, let it add no variance, or stop.
    group_df: A group's interval allows for its own number of PSUs, or takes the whole design's degrees of
        freedom as mpitbR does, which is too narrow where a group has few.
    replicate_weights: Columns of replicate weights, by name or pattern, such as 'rep*'. All errors then come
        from them.
    replicate_method: How the replicates were made. The presets acs and cps also find the columns and the
        weight; none ignores the replicate weights that a file has.
    rho: Fay's coefficient: the factor on the half of the sample that a replicate lowers, often 0.5.
    replicate_scale: The factor on the sum of squared deviations, in place of the method's own (R's scale).
    replicate_rscales: A further factor for each replicate, in the order of their numbers (R's rscales).
    replicate_centre: Deviations are from the estimate, by default, or from the mean of the replicates.
    replicate_type: Whether the replicate columns are whole weights or factors on --weight; by default, as
        they show.
    fpc: Finite population correction: column with the number of PSUs in the stratum's population, or the
        share that was drawn. A second column does the same for the households within a PSU.
    calibrate: A table of known totals to calibrate the weights to, with the data's columns and a column
        total; in Python, also a dict.
    calibrated_on: For weights that came calibrated, the columns that were used, such as
        region,sex:age,sum(members). The errors then allow for it.
    calibration: How weights are adjusted; by default by raking. With one margin, both are
        post-stratification.
    calibration_bounds: The least and the most by which calibration may multiply a weight, such as 0.5,2.
    calibrate_households: Calibration multiplies the weights of all members of a household by the same factor.
    jobs: Cores to use; all by default. Results do not depend on it.
    cluster: Address of a dask.distributed scheduler to run replicates, permutations, starts and folds on.
    min_households: Withhold from share/ a figure that rests on, or leaves outside it, fewer households than
        this.
    dominance: Withhold an amount if two households hold more than this part of it.
    secondary: Withhold further figures until no withheld one follows from totals or other tables.
    round_to: Round counts in share/ to a multiple of this instead of 5, and rates to match, even under
        --exact.
    exact: Tables, columns or measures, such as line, that share/ gives to six digits; or all. Other figures
        are rounded to steps of about three households.
    earlier: Output folders of earlier releases on the same households. Figures are withheld that would give
        something away when set beside those.
    language: Language of the brief, the report, the workbook, the cards and the dashboard: en, nl, it, es, or
        a .po file of your own.
    terms: Your own words for ours on those pages, such as households=adults.
    missing: Codes for a missing answer: 8,-1 for all answers, income=-9 or 'PP*=98' for some columns as well,
        and score= for a column in which those codes are real values.
    yes: The code that means yes in a column that is not plainly yes/no: 1 for a 1/2 column, or debt=2.
    no: The codes that mean no, where a column has more than two. For tick boxes: blank, or 'Q5_*=blank'.
    labels: A table of column names, or column=code, and the labels under which the report shows them; in
        Python, also a dict.
    sheet: The sheet of a workbook to read.
    encoding: The encoding of a text file, such as cp1250, where it is not recognised.
    decimal: The decimal mark, where a number such as 1.234 leaves it open.
    date_order: Day or month first, where a date such as 01/02/2024 leaves it open.
    seed: Seed of every random step.
    """

def read_table(
    path: Any,
    *,
    missing: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    yes: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] |
        None = None,
    no: str | float | Iterable[str | float] | Mapping[str, str | float | Iterable[str | float]] | None = None,
    labels: Any = None,
    sheet: str | int | None = None,
    encoding: str | int | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
) -> Table:
    """Read CSV or TSV (also zipped), Parquet, xlsx, SPSS, Stata or SAS, with its labels.

    Any analysis takes the result in place of a frame. Its `frame` is a polars frame.

    missing: Codes for a missing answer: 8,-1 for all answers, income=-9 or 'PP*=98' for some columns as well,
        and score= for a column in which those codes are real values.
    yes: The code that means yes in a column that is not plainly yes/no: 1 for a 1/2 column, or debt=2.
    no: The codes that mean no, where a column has more than two. For tick boxes: blank, or 'Q5_*=blank'.
    labels: A table of column names, or column=code, and the labels under which the report shows them; in
        Python, also a dict.
    sheet: The sheet of a workbook to read.
    encoding: The encoding of a text file, such as cp1250, where it is not recognised.
    decimal: The decimal mark, where a number such as 1.234 leaves it open.
    date_order: Day or month first, where a date such as 01/02/2024 leaves it open.
    """

def run_study(
    path: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    **workers: Any,
) -> Path:
    """Run a study file and return the path of its report. It also takes `jobs` and `cluster`.
    """

def stack_tables(
    files: Any,
    *,
    origin: str | None = None,
    by_label: str | Sequence[str] | None = None,
    by_code: str | Sequence[str] | None = None,
) -> Table:
    """Put files or frames of several years or countries under one another. Any analysis takes the result.

    files: A pattern such as 'persons_*.dta', a list, or a dict of names to files or frames.
    origin: A new column that says which file a row is from: its name in the dict, or what the * stands for.
    by_label: Columns whose codes differ between the files, to be matched by their value labels.
    by_code: Columns whose value labels differ between the files, while the codes mean the same.
    """

"""The options that say who the rows are, and how they were sampled."""

from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    model_validator,
)

from hardship.options.settings import File, Keys, OptionalKey, Settings, flag
from hardship.options.values import Columns, split_commas

ReplicateMethod = Literal["brr", "fay", "jk1", "jk2", "jkn", "sdr", "bootstrap", "acs", "cps", "none"]


class UnitOptions(Settings):
    """Who the rows are."""

    id: Keys = ()
    """Column that identifies a household or a person; several, where numbers restart in each cluster or
    country. Without --household, rows that share an id are one household."""
    household: Keys = ()
    """Column of households, where each has several rows; several columns, where numbers restart. Its rows are
    held out together and count once under the disclosure rules. By default an evident one is recognised."""
    unit: Literal["households", "persons"] | None = None
    """What a row is, where the file does not show it. With households, no column of them is looked for."""


class SampleOptions(UnitOptions):
    """Who the rows are, and how they were sampled."""

    weight: OptionalKey = None
    """Column of sampling weights. Their scale changes only the numbers of poor."""
    count: OptionalKey = None
    """Column that says how many identical rows each row stands for."""
    size: OptionalKey = None
    """Column of household sizes: with one row for each household, makes the figures shares of persons."""
    strata: Keys = ()
    """Column of sampling strata; several, where numbers restart in each country."""
    psu: Keys = ()
    """Column of primary sampling units (clusters), numbered within or across strata; or several columns."""
    lonely_psu: Literal["adjust", "average", "certainty", "error"] = "adjust"
    """Rule for a stratum with one PSU: centre it on the overall mean, give it the other strata's mean
    variance, let it add no variance, or stop."""
    group_df: Literal["own", "design"] = "own"
    """A group's interval allows for its own number of PSUs, or takes the whole design's degrees of freedom as
    mpitbR does, which is too narrow where a group has few."""
    replicate_weights: Keys = ()
    """Columns of replicate weights, by name or pattern, such as 'rep*'. All errors then come from them."""
    replicate_method: ReplicateMethod | None = None
    """How the replicates were made. The presets acs and cps also find the columns and the weight; none
    ignores the replicate weights that a file has."""
    rho: float | None = Field(None, ge=0, lt=1)
    """Fay's coefficient: the factor on the half of the sample that a replicate lowers, often 0.5."""
    replicate_scale: float | None = Field(None, gt=0)
    """The factor on the sum of squared deviations, in place of the method's own (R's scale)."""
    replicate_rscales: Annotated[tuple[NonNegativeFloat, ...], BeforeValidator(split_commas)] = ()
    """A further factor for each replicate, in the order of their numbers (R's rscales)."""
    replicate_centre: Literal["estimate", "mean"] | None = None
    """Deviations are from the estimate, by default, or from the mean of the replicates."""
    replicate_type: Literal["weights", "factors"] | None = None
    """Whether the replicate columns are whole weights or factors on --weight; by default, as they show."""
    fpc: Keys = ()
    """Finite population correction: column with the number of PSUs in the stratum's population, or the share
    that was drawn. A second column does the same for the households within a PSU."""
    calibrate: File = None
    """A table of known totals to calibrate the weights to, with the data's columns and a column total; in
    Python, also a dict."""
    calibrated_on: Columns = ()
    """For weights that came calibrated, the columns that were used, such as region,sex:age,sum(members). The
    errors then allow for it."""
    calibration: Literal["raking", "linear"] | None = None
    """How weights are adjusted; by default by raking. With one margin, both are post-stratification."""
    calibration_bounds: Annotated[tuple[float, ...], BeforeValidator(split_commas)] = ()
    """The least and the most by which calibration may multiply a weight, such as 0.5,2."""
    calibrate_households: bool = False
    """Calibration multiplies the weights of all members of a household by the same factor."""

    @model_validator(mode="after")
    def _check_calibration(self) -> Self:
        is_asked, bounds = self.calibrate is not None, self.calibration_bounds
        if is_asked and self.calibrated_on:
            raise ValueError(
                "--calibrate and --calibrated-on exclude each other: put all totals in the first"
            )
        if not is_asked and (self.calibration or bounds):
            raise ValueError(f"--calibration{'-bounds' * bool(bounds)} needs the totals, in --calibrate")
        if self.calibrate_households and not (is_asked or self.calibrated_on):
            raise ValueError("--calibrate-households needs --calibrate or --calibrated-on")
        if bounds and not (len(bounds) == 2 and 0 < bounds[0] < 1 < bounds[1]):
            raise ValueError(
                "--calibration-bounds takes a number between 0 and 1 and one above 1, as in 0.5,2"
            )
        if self.count and (is_asked or self.calibrated_on):
            raise ValueError("Calibration needs a row for each sampled unit, so it cannot take --count")
        return self

    @model_validator(mode="after")
    def _check_replicates(self) -> Self:
        method = self.replicate_method
        if self.replicate_weights and not method:
            raise ValueError(
                "--replicate-weights needs --replicate-method: brr, fay, jk1, jk2, jkn, sdr or bootstrap, as "
                "the survey's manual says"
            )
        if method not in (None, "none", "acs", "cps") and not self.replicate_weights:
            raise ValueError(f"--replicate-method {method} needs --replicate-weights, such as 'rep*'")
        if method == "fay" and self.rho is None:
            raise ValueError("--replicate-method fay needs --rho, as the survey's manual gives it, often 0.5")
        if method != "fay" and self.rho is not None:
            raise ValueError("--rho is Fay's coefficient, and needs --replicate-method fay")
        if self.fpc and method not in (None, "none"):
            raise ValueError("Replicate weights carry their own correction: put --fpc in --replicate-rscales")
        if len(self.fpc) > 2:
            raise ValueError("--fpc takes one column, or two for a sample in two stages")
        for name in ("replicate_scale", "replicate_rscales", "replicate_centre", "replicate_type"):
            if getattr(self, name) and method in (None, "none"):
                raise ValueError(f"{flag(name)} needs --replicate-weights and their --replicate-method")
        return self

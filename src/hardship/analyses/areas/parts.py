"""The parts of a fitted model: a linear predictor η for each household, and what it implies."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

Curves = dict[str, tuple[np.ndarray, np.ndarray]]
"""By measure, one household's mean and variance at each η."""

_NODES = np.linspace(-6, 6, 241)
_MASSES = special.softmax(-(_NODES**2) / 2)
_STEPS_A_UNIT = 16


@dataclass(frozen=True)
class Part:
    """η = terms·slopes + shifts[area]. As it stands, it is the measure itself, in a model of areas."""

    measure: str
    slopes: np.ndarray
    shifts: np.ndarray
    centre: float
    """A usual η."""
    spread: float
    """The standard deviation that the part adds around η."""

    of_poor: ClassVar[bool] = False
    """Whether it describes the poor alone."""

    @property
    def step(self) -> float:
        """A difference in η that is too small to matter."""
        return self.spread / _STEPS_A_UNIT

    def sensitivity(self, eta: np.ndarray) -> np.ndarray | float:
        """In proportion to how far a household's figure moves with η."""
        return 1.0

    def curves(self, eta: np.ndarray) -> Curves:
        return {self.measure: (eta, np.zeros_like(eta))}


@dataclass(frozen=True)
class Chance(Part):
    """The log-odds of being poor, around which the PSUs spread."""

    @property
    def step(self) -> float:
        return 1 / _STEPS_A_UNIT

    def sensitivity(self, eta: np.ndarray) -> np.ndarray:
        chance = special.expit(eta)
        return chance * (1 - chance)

    def curves(self, eta: np.ndarray) -> Curves:
        chance = special.expit(eta[:, None] + self.spread * _NODES[::10]) @ special.softmax(
            -(_NODES[::10] ** 2) / 2
        )
        return {self.measure: (chance, chance * (1 - chance))}


@dataclass(frozen=True)
class Depth(Part):
    """A poor household's shortfall or deprivation score. The measure is that times the rate."""

    least: float
    most: float
    of_poor: ClassVar[bool] = True

    def curves(self, eta: np.ndarray) -> Curves:
        return {self.measure: (eta.clip(self.least, self.most), np.full(len(eta), self.spread**2))}


@dataclass(frozen=True)
class Amount(Part):
    """The log of the mean; `spread` is the coefficient of variation."""

    @property
    def step(self) -> float:
        return 0.5 / _STEPS_A_UNIT

    def sensitivity(self, eta: np.ndarray) -> np.ndarray:
        return np.exp(eta - self.centre)

    def curves(self, eta: np.ndarray) -> Curves:
        return {self.measure: (np.exp(eta), (self.spread * np.exp(eta)) ** 2)}


@dataclass(frozen=True)
class NormalIncome(Part):
    """The mean of a normal variable, (((income + shift)/unit)^power − 1)/power."""

    power: float
    shift: float
    unit: float
    line: float
    most: float
    """A cap on incomes: under a negative power they have no finite mean."""

    def sensitivity(self, eta: np.ndarray) -> np.ndarray:
        return np.exp(-(((self.threshold - eta) / self.spread).clip(-30, 30) ** 2) / 2)

    @property
    def threshold(self) -> float:
        line = (self.line + self.shift) / self.unit
        return line - 1 if self.power == 1 else float(special.boxcox(line, self.power))

    def curves(self, eta: np.ndarray) -> Curves:
        normal = eta[:, None] + self.spread * _NODES
        with np.errstate(all="ignore"):
            scaled = normal + 1 if self.power == 1 else special.inv_boxcox(normal, self.power)
        # As in emdi, what lies outside the transformation's range is an income of 0.
        income = np.minimum(np.nan_to_num(scaled * self.unit - self.shift, posinf=0), self.most)
        rate = special.ndtr((self.threshold - eta) / self.spread)
        found = {"rate": (rate, rate * (1 - rate))}
        for measure, values in (("gap", np.maximum(1 - income / self.line, 0)), ("mean", income)):
            mean = values @ _MASSES
            found[measure] = mean, np.maximum(values**2 @ _MASSES - mean**2, 0)
        return found

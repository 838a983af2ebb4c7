"""A paper's claim beside our estimate, and the rule that judges it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats

from fewlabel.reports.charts import Line

HOLDS, FAILS, NOISY, NOT_RUN = "holds", "does not hold", "too noisy to tell", "not run"
CANNOT_TELL = "this set-up cannot tell"
# Whose claim it is. A paper's is counted once, and is a repeat wherever another study tries it again.
PAPER, REPEAT, OURS, CONTROL = "paper", "repeat", "ours", "control"
SMALLEST_GAIN = 0.5  # points of accuracy that would matter


@dataclass(frozen=True)
class Estimate:
    value: Any
    low: Any
    high: Any

    @classmethod
    def of(cls, runs: Any, statistic: Callable[[np.ndarray], Any] = np.asarray) -> "Estimate":
        """A statistic of the mean of runs [seeds, ...], with the jackknife's 95% interval.

        For the mean itself that is Student's interval. A seed's results stay together, so comparisons are paired.
        """
        runs = np.asarray(runs, dtype=float)
        count, value = len(runs), np.asarray(statistic(runs.mean(0)))
        without_each = np.array([statistic(np.delete(runs, n, 0).mean(0)) for n in range(count)])
        margin = stats.t.ppf(0.975, count - 1) * ((count - 1) * without_each.var(0)) ** 0.5
        return cls(value.tolist(), (value - margin).tolist(), (value + margin).tolist())

    def line(self, name: str, x: Any, **style: Any) -> Line:
        return Line(name, np.asarray(x).tolist(), self.value, self.low, self.high, **style)

    def text(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


@dataclass(frozen=True)
class Claim:
    claim: str
    test: str  # what the estimate must be for the claim to hold
    result: str
    verdict: str
    estimate: Estimate | None = None
    origin: str = PAPER

    @classmethod
    def within(cls, claim: str, found: Estimate, low: float, high: float, spec: str = ".2f") -> "Claim":
        """It holds if the whole interval is in the range, and fails if none of it is."""
        inside, outside = low <= found.low and found.high <= high, found.high < low or found.low > high
        test = f"{low:{spec}} to {high:{spec}}"
        if np.isinf([low, high]).any():
            test = f"at least {low:{spec}}" if np.isinf(high) else f"at most {high:{spec}}"
        return cls(claim, test, found.text(spec), HOLDS if inside else FAILS if outside else NOISY, found)

    @classmethod
    def gain(cls, claim: str, found: Estimate, matters: float = SMALLEST_GAIN, spec: str = "+.1f") -> "Claim":
        """It holds if the interval is above zero, and fails if it also rules out a gain that `matters`."""
        verdict = HOLDS if found.low > 0 else FAILS if found.high < matters else NOISY
        return cls(claim, "above 0", found.text(spec), verdict, found)

    @classmethod
    def not_run(cls, claim: str) -> "Claim":
        return cls(claim, "", "", NOT_RUN)

    @classmethod
    def differs(cls, claim: str, found: Estimate, spec: str) -> "Claim":
        verdict = HOLDS if found.low > 0 or found.high < 0 else NOISY
        return cls(claim, "not 0", found.text(spec), verdict, found)


def marked(origin: str, *claims: Claim) -> list[Claim]:
    """The paper's among these claims, under another origin."""
    return [replace(claim, origin=origin) if claim.origin == PAPER else claim for claim in claims]


def controlled(control: Claim, *claims: Claim) -> list[Claim]:
    """A control is an effect that a sound set-up must show. Where it does not, no claim is judged, either way."""
    judged = claims if control.verdict == HOLDS else [replace(claim, verdict=CANNOT_TELL) for claim in claims]
    return [replace(control, origin=CONTROL), *judged]

"""Time each ranking scheme's bootstrap against a plain SciPy loop, and simulate the tests' error rates.

With the argument `pooled`, only simulate those of pooled metrics.
"""

import sys
import time
from collections.abc import Callable

import numpy as np
from scipy import stats

from evaluation.ranking import SCHEMES, Scheme, Table, rank
from tests.evaluation.ranking import test_combining
from tests.evaluation.ranking.test_ranking import coverage, false_alarms, plainly
from tests.evaluation.ranking.test_verdicts import DISTRIBUTIONS, false_verdicts, power
from tests.support import pooled

DRAWS, PLAIN_DRAWS = 1_000, 10


def seconds(work: Callable[[], object]) -> float:
    """Run `work` three times, and return the shortest time in seconds."""

    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return min(once() for _ in range(3))


def measure(teams: int, cases: int, scheme: Scheme) -> float:
    rng = np.random.default_rng(0)
    values = rng.beta(np.linspace(14, 18, teams)[:, None], 2, (teams, cases))

    def plain() -> None:
        full = stats.rankdata(plainly(values, scheme), "min")
        for picks in rng.integers(cases, size=(PLAIN_DRAWS - 1, cases)):
            stats.kendalltau(full, stats.rankdata(plainly(values[:, picks], scheme), "min"))

    medalist_seconds = seconds(lambda: rank(Table.of_values(values), scheme, bootstrap=DRAWS).tau_median)
    scipy_seconds = seconds(plain) * DRAWS / PLAIN_DRAWS
    print(
        f"{teams:3} × {cases}  {scheme:<17}{medalist_seconds:7.3f} s; SciPy {scipy_seconds:7.2f} s; "
        f"{scipy_seconds / medalist_seconds:5.0f}×",
        flush=True,
    )
    return medalist_seconds


def simulate_verdicts() -> None:
    """Print how often equal teams are called significantly different, and how often a real gap is found."""
    for distribution in DISTRIBUTIONS:
        for cases in (12, 100):
            parts = (
                f"{teams} teams {false_verdicts(distribution, cases, teams):.1%}" for teams in (2, 10, 50)
            )
            print(f"False verdicts, {distribution}, {cases} cases: {', '.join(parts)}", flush=True)
    print(f"A team 0.10 ± 0.03 behind the leader of 50 is called worse in {power():.1%}.", flush=True)
    for scheme in SCHEMES[1:]:
        for teams in (2, 10):
            rates = {
                cases: false_verdicts("Beta(18, 2)", cases, teams, scheme=scheme, challenges=1_000)
                for cases in (12, 13, 31)
            }
            parts = (f"{cases} cases {rate:.1%}" for cases, rate in rates.items())
            print(f"False verdicts, {scheme}, {teams} teams: {', '.join(parts)}", flush=True)


def simulate_combined_ranks() -> None:
    """Print how often equal teams are called different when weighted ranks on several tables are averaged."""
    for design in test_combining.DESIGNS:
        parts = (
            f"{teams} teams, {cases} cases {test_combining.false_verdicts(design, teams, cases, 1_000):.1%}"
            for teams, cases in ((2, 24), (2, 100), (10, 24))
        )
        print(f"False verdicts, {design}: {'; '.join(parts)}", flush=True)


def simulate_pooled_verdicts() -> None:
    """Print the rates of false and of true verdicts on pooled metrics, and their intervals' coverage."""
    for name, model in pooled.MODELS.items():
        for cases in (10, 30, 200):
            equal = pooled.simulate(model, cases, [0.8] * 10, 300)
            unequal = pooled.simulate(model, cases, [0.8] * 9 + [0.6], 50)
            print(
                f"{name}, {cases} cases: false verdicts {equal.pair_verdict:.1%} for 2 teams and "
                f"{equal.any_verdict:.1%} for 10; 0.6 against 0.8 is found in "
                f"{unequal.last_pair_verdict:.0%} and {unequal.last_is_behind:.0%}; "
                f"coverage {equal.coverage:.1%}",
                flush=True,
            )


def main() -> None:
    if sys.argv[1:] == ["pooled"]:
        simulate_pooled_verdicts()
        return
    default = measure(200, 400, "mean-then-rank")
    for scheme in SCHEMES:
        measure(20, 140, scheme)
    for zeros in (0, 0.03):
        parts = (f"{cases}: {coverage(cases, zeros):.1%}" for cases in (5, 10, 30, 100, 400))
        print(f"Coverage by cases, with {zeros:.0%} zeros: {', '.join(parts)}", flush=True)
    print(
        f"Equal teams that the significance map calls different: {false_alarms(2):.1%} of 2, and "
        f"{false_alarms(10):.1%} of 10."
    )
    simulate_verdicts()
    simulate_combined_ranks()
    simulate_pooled_verdicts()
    sys.exit(0 if default < 1 else "The target was missed.")


if __name__ == "__main__":
    main()

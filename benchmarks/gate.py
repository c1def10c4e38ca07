"""The gate's error rates, by seeded simulation of the real decision code.

python -m benchmarks.gate [TRIALS]
"""

import sys
from dataclasses import replace

import numpy as np

from benchmarks.worlds import broken, draw, mixed
from monitor.analysis.figures import Panel
from monitor.analysis.gate_odds import simulated
from monitor.analysis.requirements import Terms
from monitor.records import Roster, Scorer
from monitor.stats.sequential import shared_wobble
from monitor.workspace.suites import SuiteSettings

SCORER = Scorer("m", "m")


def _flaky(chances, drop):
    changed = chances.copy()
    changed[chances == 1] -= drop * len(chances) / (chances == 1).sum()
    return changed


def _traded(chances, drop):
    """Cases that always failed now pass, and so many more break."""
    gained = (chances == 0).mean() / 2
    changed = broken(chances, drop + gained)
    changed[chances == 0] = 0.5
    return changed


SHAPES = {"some cases break": broken, "all grow flaky": _flaky, "gains hide losses": _traded}


def outcomes(cases, max_drop, change, trials, *, baseline_runs=8, wobble=0.0, history=0, seed=0):
    """The share of trials that pass, the share that fail, and the mean repeats."""
    rng = np.random.default_rng(seed)
    names = [str(i) for i in range(cases)]
    roster = Roster(names, names, [()] * cases, [None] * cases)
    terms = Terms(SuiteSettings(gold_set="unused", require={"m": {"max_drop": max_drop}}), 0.05, repeatable=True)
    verdicts, repeats = [], []
    for _ in range(trials):
        chances = mixed(rng, cases)
        baseline = {"m": Panel(SCORER, draw(rng, chances, baseline_runs, wobble))}
        if history:
            terms = replace(terms, wobbles={"m": shared_wobble(draw(rng, chances, history, wobble), np.arange(cases))})
        tonight = change(chances, max_drop) if change else chances
        if wobble:
            tonight = (tonight + ((tonight > 0) & (tonight < 1)) * rng.normal(0, 5.2 * wobble)).clip(0, 1)
        [check], taken = simulated(
            roster, lambda rows, p=tonight: {"m": Panel(SCORER, draw(rng, p, rows))}, baseline, terms
        )
        verdicts.append(check.verdict)
        repeats.append(taken)
    return verdicts.count("pass") / trials, verdicts.count("fail") / trials, np.mean(repeats)


def main(trials):
    sizes = (30, 200, 1000)
    print("| passes at exactly the allowed 0.05 | " + " | ".join(f"{n} cases" for n in sizes) + " |\n|---|---|---|---|")
    rows = [(name, shape, {}) for name, shape in SHAPES.items()]
    rows += [(f"a baseline of {runs}", broken, {"baseline_runs": runs}) for runs in (2, 1)]
    rows += [
        (f"a 1-point wobble, {runs} runs of history", broken, {"wobble": 0.01, "history": runs}) for runs in (0, 90)
    ]
    for name, shape, options in rows:
        print(
            f"| {name} | " + " | ".join(f"{outcomes(n, 0.05, shape, trials, **options)[0]:.1%}" for n in sizes) + " |",
            flush=True,
        )
    for cases, max_drop in ((80, 0.05), (200, 0.03)):
        passed, failed, repeats = outcomes(cases, max_drop, None, trials)
        print(
            f"Unchanged, {cases} cases, max_drop {max_drop}: passes {passed:.1%}, fails {failed:.1%}, {repeats:.1f} repeats"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)

"""Grow an ensemble wave by wave: train, select, combine, and ask the size rule whether to go on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._model.ensemble import Ensemble, Team
from .._model.target import Target
from .._oob.bags import Bags, draw_bags
from .._oob.blend import Blend, Votes, fit_blend, mixed
from .._oob.size import SizeCurve, SizeTracker
from .._utils.jit import clock
from .problem import Problem
from .recipe import Plan
from .waves import Wave, train_waves
from .workshop import Workshop

_OVERDRAFT = 1.1


@dataclass(frozen=True, eq=False)
class Trained:
    """What selection kept of one candidate's networks, over all of its bags."""

    candidate: int
    weights: NDArray[np.float32]  # (n_bags, n_weights)
    checks: NDArray[np.int64]  # (n_bags,), from 1
    errors: NDArray[np.float64]  # (n_bags,)
    impartial_errors: NDArray[np.float64]  # (n_entries,)
    impartial_outputs: NDArray[np.float32]  # (n_entries, n_outputs)

    def then(self, later: "Trained") -> "Trained":
        names = ("weights", "checks", "errors", "impartial_errors", "impartial_outputs")
        return Trained(
            self.candidate, *(np.concatenate([getattr(self, n), getattr(later, n)]) for n in names)
        )


@dataclass(frozen=True, eq=False)
class Grown:
    ensemble: Ensemble
    left_out: NDArray[np.bool_]  # (n_bags, n_rows)
    votes: Votes  # impartial, of every candidate that could have had a share
    combined: Votes  # the same as one candidate: each bag's joint prediction
    outputs: NDArray[np.float64]  # (n_judges, n_outputs): the mean of those, sharpened
    size_curve: SizeCurve
    curves: dict[int, NDArray[np.float64]]  # by candidate: the error at each check of its first wave
    stopped_by: str  # "count", "rule", "cap", "budget" or "time"


def grow(
    name: str,
    problem: Problem,
    plan: Plan,
    target: Target,
    workshop: Workshop,
    candidates: Sequence[int] = (),
) -> Grown:
    """Train the given `candidates`, or all of the plan's."""
    rng, candidates = np.random.default_rng([workshop.seed, 1]), list(candidates or range(len(plan.layouts)))
    left_out = np.zeros((0, problem.n_rows), np.bool_)
    curves: dict[int, NDArray[np.float64]] = {}
    trained: dict[int, Trained] = {}
    work = 0
    while True:
        start, n_bags = clock(), min(plan.wave_size, plan.max_bags - len(left_out))
        bags = draw_bags(plan.settings.sampling, n_bags, problem.units, problem.strata, plan.n_folds, rng)
        waves = start_waves(problem, plan, candidates, bags, (workshop.seed, len(left_out)))
        stage = f"{name} {len(left_out) + 1} to {len(left_out) + n_bags}"
        finished = train_waves(stage, problem, list(waves.values()), workshop)
        wave_work = (
            sum(len(w.selector.curve) * w.schedule.check_work(w.layout) for w in waves.values()) * n_bags
        )
        work += wave_work
        if finished or not trained:  # a wave cut short would only dilute the whole ones
            curves = {candidate: wave.selector.curve for candidate, wave in waves.items()} | curves
            trained = {
                new.candidate: trained[new.candidate].then(new) if trained else new for new in harvest(waves)
            }
            left_out = np.concatenate([left_out, bags.out_of_bag])
            ensemble, votes, combined, blend = combine(problem, plan, list(trained.values()), left_out)
            size_curve = _size_curve(problem, target, combined)
        if not finished:
            stopped_by = "time"
        elif plan.rule is None:
            stopped_by = "count"
        elif plan.rule.decide(size_curve):
            stopped_by = "rule"
        elif len(left_out) >= plan.max_bags:
            stopped_by = "cap"
        elif work + wave_work > _OVERDRAFT * plan.most_work:
            stopped_by = "budget"
        elif workshop.time_left < clock() - start:
            stopped_by = "time"
        else:
            candidates = [team.candidate for team in ensemble.teams]
            continue
        outputs = blend.for_votes.apply(combined.means[0])
        return Grown(ensemble, left_out, votes, combined, outputs, size_curve, curves, stopped_by)


def start_waves(
    problem: Problem, plan: Plan, candidates: Sequence[int], bags: Bags, seed: tuple[int, ...]
) -> dict[int, Wave]:
    together = plan.settings.selection == "ensemble"
    return {
        c: Wave(problem, plan.layouts[c], plan.schedules[c], bags, together, (*seed, c)) for c in candidates
    }


def harvest(waves: dict[int, Wave]) -> list[Trained]:
    """What each wave kept. A candidate that diverged before its first check is dropped."""
    found = []
    for candidate, wave in waves.items():
        best, counts = wave.selector.best, wave.left_out.sum(axis=1)
        entries = np.arange(counts.max()) < counts[:, None]
        outputs = best.impartial_outputs[entries]
        if all(np.isfinite(array).all() for array in (best.errors, best.weights, outputs)):
            found.append(
                Trained(
                    candidate,
                    best.weights,
                    best.checks + 1,
                    best.errors,
                    best.impartial_errors[entries],
                    outputs,
                )
            )
    if not found:
        rate = min(wave.layout.network.learning_rate for wave in waves.values())
        raise ValueError(f"Training diverged at a learning rate of {rate:g}. Use a smaller learning_rate.")
    return found


def votes_of(problem: Problem, trained: list[Trained], left_out: NDArray[np.bool_]) -> Votes:
    return Votes(left_out[:, problem.judges.rows], np.stack([t.impartial_outputs for t in trained]))


def combine(
    problem: Problem, plan: Plan, trained: list[Trained], left_out: NDArray[np.bool_]
) -> tuple[Ensemble, Votes, Votes, Blend]:
    votes = votes_of(problem, trained, left_out)
    if plan.settings.combine == "best":  # eq. 7, over candidates; for each judge, as if without it
        shares = np.eye(len(trained))[:, np.argmin([t.errors for t in trained], axis=0)]
        picks = np.argmin([t.impartial_errors for t in trained], axis=0)
        votes = combined = Votes(votes.left_out, votes.outputs[picks, np.arange(len(picks))][None])
        blend = Blend.plain(1, problem.centre)
    else:
        heard = votes.counts > 0
        blend = fit_blend(problem.judges.only(heard), votes.of(heard), problem.centre)
        shares = np.repeat(blend.shares[:, None], len(left_out), axis=1)
        combined = Votes(votes.left_out, mixed(blend.shares, votes.outputs).astype(np.float32)[None])
    teams = []
    for kept, own in zip(trained, shares, strict=True):  # own: (n_bags,)
        if (bags := np.flatnonzero(own)).size:
            network, epochs = (
                plan.layouts[kept.candidate].network,
                kept.checks / plan.schedules[kept.candidate].checks_per_epoch,
            )
            teams.append(Team(kept.candidate, network, bags, epochs[bags], own[bags], kept.weights[bags]))
    return Ensemble(problem.shape, len(left_out), tuple(teams), blend.for_whole), votes, combined, blend


def _size_curve(problem: Problem, target: Target, combined: Votes) -> SizeCurve:
    judges = problem.judges
    tracker = SizeTracker(target.restore(judges.targets), judges.weights, judges.n_classes)
    for rows, entries in combined.bags:
        tracker.add(rows, target.restore(combined.outputs[0, entries]))
    return tracker.curve()

"""Cutting runs apart: into training and validation, and at long pauses."""

from itertools import pairwise

import torch

from graphdyn.data.batching import Runs, as_runs
from graphdyn.data.schema import long_step
from graphdyn.data.trajectory import Trajectory
from graphdyn.errors import OptionError
from graphdyn.options import check_count

_PAUSE = 10


def split(
    runs: Runs, fraction: float = 0.2, seed: int = 0, shortest: int = 2
) -> tuple[list[Trajectory], list[Trajectory]]:
    """Training and validation runs that share no sample.

    Whole runs are held out, at random, where that comes near `fraction` of the samples.
    Otherwise the end of each run is held out. No part gets fewer than `shortest` samples,
    so one run shorter than twice that gives no validation run.
    """
    if not 0 < fraction < 1:
        raise OptionError(f"The validation fraction must lie between 0 and 1, got {fraction!r}.")
    listed = as_runs(runs)
    lengths = [run.num_samples for run in listed]
    order = torch.randperm(len(listed), generator=torch.Generator().manual_seed(seed)).tolist()
    held = set(order[: max(1, round(fraction * len(listed)))])
    share = sum(lengths[index] for index in held) / sum(lengths)
    divisible = max(lengths) >= 2 * shortest
    if len(held) < len(listed) and (fraction / 2 <= share <= 1.5 * fraction or not divisible):
        training = [run for index, run in enumerate(listed) if index not in held]
        return training, [listed[index] for index in sorted(held)]
    training, validation = [], []
    for run, length in zip(listed, lengths, strict=True):
        cut = length
        if length >= 2 * shortest:
            cut = max(shortest, length - max(shortest, round(fraction * length)))
            validation.append(run.between(cut))
        training.append(run.between(0, cut))
    return training, validation


def k_folds(
    runs: Runs, count: int = 3, seed: int = 0
) -> list[tuple[list[Trajectory], list[Trajectory]]]:
    """Training and held-out runs for each fold; every sample is held out once.

    Folds are groups of whole runs or, with fewer runs than folds, blocks of time. What lies
    before and after a held-out block trains as two runs.
    """
    check_count("folds", count, least=2)
    listed = as_runs(runs)
    if len(listed) >= count:
        fold_of = torch.randperm(len(listed), generator=torch.Generator().manual_seed(seed)) % count
        pieces = list(zip(fold_of.tolist(), listed, strict=True))
        return [
            ([run for k, run in pieces if k != fold], [run for k, run in pieces if k == fold])
            for fold in range(count)
        ]
    folds = []
    for fold in range(count):
        ends = [[k * run.num_samples // count for k in (fold, fold + 1)] for run in listed]
        cut = [
            (r.between(0, a), r.between(a, b), r.between(b))
            for r, (a, b) in zip(listed, ends, strict=True)
        ]
        around = [part for before, _, after in cut for part in (before, after) if part.num_samples]
        folds.append((around, [block for _, block, _ in cut]))
    return folds


def cut_at_pauses(run: Trajectory) -> list[Trajectory]:
    """The stretches of a run between steps far longer than its usual ones."""
    steps = run.t.diff()
    if len(steps) == 0:
        return [run]
    cuts = ((steps > _PAUSE * long_step(steps)).nonzero()[:, 0] + 1).tolist()
    return [run.between(*ends) for ends in pairwise([0, *cuts, None])] if cuts else [run]

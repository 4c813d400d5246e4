"""Forecasts of users' runs: their checks, their batching, and the way back to trajectories."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import torch
from torch import nn
from torch_geometric.data import Batch, Data

from graphdyn.data import Schema, Trajectory, as_runs, collate
from graphdyn.data.batching import Runs
from graphdyn.data.schema import SURROUNDINGS
from graphdyn.errors import DataError
from graphdyn.integrate import Timeline, check_finite
from graphdyn.options import check_choice

if TYPE_CHECKING:
    from graphdyn.models.model import Model

_MOST_NODES_IN_A_BATCH = 2**14


def check_engine(engine: str) -> None:
    check_choice("engine", engine, ("auto", "eager", "compiled"))
    if engine == "compiled":
        warnings.warn("This version has no compiled engine, and runs eagerly.", stacklevel=5)


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """No dropout and no gradients, then the mode that the model had."""
    was_training = model.training
    try:
        with torch.no_grad():
            model.eval()
            yield
    finally:
        model.train(was_training)


def _check_start(run: Trajectory, schema: Schema, history: int) -> None:
    """Refuse a run whose leading samples cannot start a forecast."""
    if run.num_samples < history:
        raise DataError(
            f"The model starts from {history} samples, but the run has only {run.num_samples}."
        )
    unseen = run.x[:, :history].isnan().all(dim=1)
    if unseen.any():
        node, channel = unseen.nonzero()[0].tolist()
        raise DataError(
            f"The forecast starts from the first {history} sample(s), where "
            f"{schema.names.labels('x', unseen.shape[1])[channel]!r} of node {node} is missing. "
            "Start later, with run.between(start)."
        )
    if schema.evenly_sampled:
        advice = "Resample the history; later steps may differ."
        schema.check_step(run.t[:history], "The history encoder", advice)


def predict(model: "Model", given: Runs, engine: str) -> Trajectory | list[Trajectory]:
    check_engine(engine)
    originals = as_runs(given)
    runs = checked_runs(model, originals)
    forecasts = list(originals)
    for group in _groups(runs):
        batch = bare_batch([runs[index] for index in group])
        with evaluating(model):
            x = model.forecast(batch).to(batch.x.device)
        sample = torch.arange(batch.num_samples, device=x.device)
        lengths = sample.new_tensor([runs[index].num_samples for index in group])
        computed = (sample >= model.history) & (sample < lengths[batch.batch, None])
        check_finite(x.where(computed[..., None], 0.0), batch, group)
        for index, nodes in zip(group, x.split(batch.ptr.diff().tolist()), strict=True):
            run = runs[index]
            forecast = run.replace(x=nodes[:, : run.num_samples].to(run.x.dtype), rates=None)
            forecasts[index] = _ordered_like(originals[index], forecast)
    if isinstance(given, Batch):
        return collate(forecasts)
    return forecasts[0] if isinstance(given, Trajectory) else forecasts


def encode_start(model: "Model", run: Trajectory) -> Data:
    start = bare_batch([single.between(0, model.history) for single in checked_runs(model, run)])
    state = Timeline(start).state(model.history - 1)
    state.x = model.latents(model.timeline(model.prepare(start)), 1)[:, 0]
    return state


def checked_runs(model: "Model", given: Runs) -> list[Trajectory]:
    runs = [model.conform(run) for run in as_runs(given)]
    for run in runs:
        _check_start(run, model.schema, model.history)
    return runs


def bare_batch(runs: list[Trajectory]) -> Trajectory:
    """Only what a forecast reads, so that runs batch whatever else they carry."""
    keys = ("t", "x", "edge_index", "edge_mask", *SURROUNDINGS)
    return collate([Trajectory(**{key: run[key] for key in keys if key in run}) for run in runs])


def _ordered_like(original: Trajectory, forecast: Trajectory) -> Trajectory:
    """The forecast with the run's own inputs, and its channels in the run's order."""
    names = original.names.x
    if names is None or len(names) != forecast.channels("x"):
        return forecast
    order = forecast.names.positions_of(original.names, "x") or slice(None)
    return original.replace(x=forecast.x[..., order], rates=None)


def _groups(runs: list[Trajectory]) -> Iterator[list[int]]:
    """Runs of similar length, so that padding at most doubles the work."""
    group: list[int] = []
    nodes = 0
    for index in sorted(range(len(runs)), key=lambda index: runs[index].num_samples):
        too_long = group and runs[index].num_samples > 2 * runs[group[0]].num_samples
        if too_long or nodes > _MOST_NODES_IN_A_BATCH:
            yield group
            group, nodes = [], 0
        group.append(index)
        nodes += len(runs[index].x)
    yield group

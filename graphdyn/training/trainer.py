"""The training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from graphdyn.errors import DivergenceError
from graphdyn.models import Model
from graphdyn.seeding import reseed
from graphdyn.training.budget import Budget
from graphdyn.training.linear_start import start_linear
from graphdyn.training.optimizer import Optimizer
from graphdyn.training.planning import Plan
from graphdyn.training.report import Check, Report, StageRecord
from graphdyn.training.stage import Stage, as_stage
from graphdyn.training.training_data import TrainingData
from graphdyn.training.validation import Validator

_MOST_CHECKS_IN_A_STAGE = 25
_WORK_BETWEEN_CHECKS = 12
"""Training does about this many times the work of validation."""
_FAILURES_BEFORE_RETREAT, _MOST_RETREATS = 3, 20


@dataclass
class Position:
    """Counters of the loop, saved so that a resumed fit takes the very same steps."""

    progress: float = 0.0
    checked_progress: float = 0.0
    work: int = 0
    loss: float = math.nan
    failures: int = 0
    retreats: int = 0


@dataclass
class Trainer:
    """Runs a plan, and keeps the weights with the lowest validation error in `best`.

    Checks score a running average of the weights, which a high learning rate disturbs less.
    """

    model: Model
    data: TrainingData
    plan: Plan
    budget: Budget
    seed: int
    began: float
    """When the fit began by `time.monotonic`, less the time of its earlier sittings."""
    report: Report = field(default_factory=Report)
    position: Position = field(default_factory=Position)
    best: dict[str, Tensor] = field(default_factory=dict)
    average: list[Tensor] = field(default_factory=list)
    optimizer: Optimizer | None = None

    def __post_init__(self) -> None:
        self._validator = Validator(self.model, self.data)
        self._check_seconds = 0.0

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.began

    def start(self, untrained: bool) -> None:
        """Take the model as it stands as the best so far."""
        if untrained and self.model.history > 1:
            start_linear(self.model, self.data.training)
        self.report.validation_error = math.inf
        self.optimizer = None
        self._check(list(self.model.parameters()))

    def run(self, after_step: Callable[[], None]) -> None:
        """Go on from the present position to the end of the plan."""
        self.model.train()
        while record := self._open_stage():
            stage = as_stage(record.settings)
            if self.optimizer is None or self.optimizer.name != stage.optimizer:
                self.optimizer = Optimizer(self.model, stage.optimizer)
            while (progress := self._progress(stage, record)) < 1:
                self._step(stage, record, self.optimizer, progress)
                after_step()
            if record.steps:
                _copy(self.average, list(self.model.parameters()))
                self._check(self.average)
            record.finished = True

    def restore_best(self) -> None:
        self.model.load_state_dict(self.best)

    def _open_stage(self) -> StageRecord | None:
        stages = self.report.stages
        if stages and not stages[-1].finished:
            return stages[-1]
        while not self.plan.queue:
            if self.plan.phase == "done":
                return None
            if history := self.plan.extend(self.model, self.data, self.report):
                self._start_anew(history)
        settings, part = self.plan.queue.pop(0)
        if stages and stages[-1].settings["objective"] != settings["objective"]:
            self.optimizer = None
        stages.append(StageRecord(settings, part, self.report.steps, self.seconds))
        self.position = Position()
        self.average = [weight.detach().clone() for weight in self.model.parameters()]
        return stages[-1]

    def _start_anew(self, history: int) -> None:
        self.model.options = replace(self.model.options, history=history)
        self.model.build(self.model.schema, self.seed)
        self._validator = Validator(self.model, self.data)
        self.start(untrained=True)

    def _progress(self, stage: Stage, record: StageRecord) -> float:
        return self.budget.progress(stage, record, self.seconds, reserve=self._check_seconds)

    def _step(
        self, stage: Stage, record: StageRecord, optimizer: Optimizer, progress: float
    ) -> None:
        model, windows, objective = self.model, self.data.training, stage.objective
        position = self.position
        # Each step has a seed of its own, so resuming needs no generator state.
        reseed(hash((self.seed, self.report.steps)), model.like.device)
        intervals = min(
            objective.intervals(model, windows, progress), windows.longest - model.history
        )
        length = model.history + intervals
        count = stage.batch_size or round(objective.batch_nodes(intervals) / windows.mean_nodes)
        batch = windows.draw(min(max(count, 1), windows.count(length)), length)
        loss = objective.loss(model, batch)
        rate = stage.rate(record.steps, progress) * 0.5**position.retreats
        if optimizer.step(loss, rate, stage.weight_decay):
            position.loss, position.failures = float(loss.detach()), 0
            self._update_average(record.steps)
        else:
            self._survive_blow_up()
        record.steps += 1
        self.report.steps += 1
        position.progress = progress
        position.work += 3 + 3 * (intervals if objective.sequential else 1)
        if (
            position.work >= _WORK_BETWEEN_CHECKS * max(self._validator.horizon, 10)
            and progress - position.checked_progress >= 1 / _MOST_CHECKS_IN_A_STAGE
        ):
            position.work, position.checked_progress = 0, progress
            self._check(self.average)

    @torch.no_grad()
    def _update_average(self, step: int) -> None:
        for mean, weight in zip(self.average, self.model.parameters(), strict=True):
            mean.lerp_(weight, 1 / min(1 + step / 20, 50))

    def _survive_blow_up(self) -> None:
        """Skip the batch. If that keeps happening, go back to the best weights at half the rate."""
        position = self.position
        position.failures += 1
        if position.failures % _FAILURES_BEFORE_RETREAT:
            return
        position.retreats += 1
        self.restore_best()
        _copy(list(self.model.parameters()), self.average)
        if position.failures >= _FAILURES_BEFORE_RETREAT * _MOST_RETREATS:
            raise DivergenceError(
                f"The gradient is not finite at step {self.report.steps}, even with the best "
                "weights so far, which the model keeps. A layer may divide by zero or take the "
                "root of a negative number."
            )

    def _check(self, candidate: list[Tensor]) -> None:
        began = self.seconds
        weights = list(self.model.parameters())
        current = [weight.detach().clone() for weight in weights]
        _copy(candidate, weights)
        error = self._validator(self.model, self.report.validation_error)
        if error < self.report.validation_error:
            self.best = {key: value.clone() for key, value in self.model.state_dict().items()}
            self.report.validation_error = error
        _copy(current, weights)
        self.report.checks.append(Check(self.report.steps, self.seconds, self.position.loss, error))
        self._check_seconds = self.seconds - began


@torch.no_grad()
def _copy(sources: list, targets: list) -> None:
    for source, target in zip(sources, targets, strict=True):
        target.copy_(source)

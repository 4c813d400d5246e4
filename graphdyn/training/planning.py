"""Which stage comes next: the user's list, or the default staging.

survey   a few cheap steps: is x the whole state?        if not: a history, and rollouts
rough    more of them: is the data noisy?                if so: weak form, then rollouts
trial    one-step training: does the error still fall?   if so: more of it; if not: rollouts
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from graphdyn.models import Model
from graphdyn.training.diagnosis import diagnose, roughness
from graphdyn.training.local_objectives import Derivative, OneStep, Weak
from graphdyn.training.report import Report
from graphdyn.training.rollout_objective import Rollout
from graphdyn.training.stage import Stage
from graphdyn.training.training_data import TrainingData

_SURVEY_STEPS, _MOST_SURVEYS = 150, 8
_HIDDEN_STATE = 0.2
"""An unexplained part of the motion above this, which has stopped falling, means hidden states."""
_STILL_FALLING, _NOTHING_EXPLAINED = 0.9, 0.85
_NOISY, _FEW_USABLE, _POOR_FIT, _SMOOTH = 0.25, 0.03, 0.01, 0.3


@dataclass
class Plan:
    """The stages still to run. It holds plain values alone, so a checkpoint can store it.

    Attributes:
        queue: described stages, each with the part of the remaining budget that it may use.
        phase: whose result decides once the queue is empty, or "start" or "done".
        errors: what the diagnoses of earlier phases found.
        may_add_history: whether the choice of the state is still open.
    """

    queue: list[tuple[dict[str, Any], float]] = field(default_factory=list)
    phase: str = "start"
    errors: list[float] = field(default_factory=list)
    may_add_history: bool = False

    def follow(self, stages: Sequence[Stage], phase: str = "done", part: float = 1.0) -> None:
        """Queue stages that share this `part` of the remaining budget."""
        shares = [stage.share for stage in stages]
        self.queue = [
            (stage.describe(), part * shares[index] / sum(shares[index:]))
            for index, stage in enumerate(stages)
        ]
        self.phase = phase

    def extend(self, model: Model, data: TrainingData, report: Report) -> int | None:
        """Queue the next default stages. Returns a history if the model should be given one."""
        if self.phase == "survey":
            cut_short = report.stages[-1].steps < _SURVEY_STEPS / 2
            return self._after_survey(model, data, cut_short)
        decide = {"start": self._begin, "rough": self._after_rough, "trial": self._after_trial}
        decide[self.phase](model, data)
        return None

    def _begin(self, model: Model, data: TrainingData) -> None:
        if data.training.longest == 1:
            self.follow([Stage(Derivative())])
        elif model.history > 1 or diagnose(model, data.training).usable < _FEW_USABLE:
            self._roll_from_the_start(data)
        elif self.may_add_history:
            self._survey(model, data)
        else:
            self._rough(model, data)

    def _after_survey(self, model: Model, data: TrainingData, cut_short: bool) -> int | None:
        self.errors.append(latest := diagnose(model, data.validation).unexplained)
        if latest > _HIDDEN_STATE and not cut_short:
            # A hard function of a full state can hold training up for a while, but it does not
            # leave nearly everything unexplained.
            patience = 1 if latest > _NOTHING_EXPLAINED else 3
            earlier = self.errors[:-patience]
            stalled = earlier and latest > _STILL_FALLING * earlier[-1]
            if stalled and (history := _history_for(model, data)):
                self._roll_from_the_start(data)
                return history
            if not stalled and len(self.errors) < _MOST_SURVEYS:
                self._survey(model, data)
                return None
        self._rough(model, data)
        return None

    def _after_rough(self, model: Model, data: TrainingData) -> None:
        found = diagnose(model, data.training, "solver")
        self.errors.append(found.residual)
        if found.noise_share > _NOISY:
            self._filter_noise(data)
        else:
            self.follow([Stage(OneStep(), 400)], "trial", part=0.08)

    def _after_trial(self, model: Model, data: TrainingData) -> None:
        found = diagnose(model, data.training, "solver")
        if found.noise_share > _NOISY:
            self._filter_noise(data)
        elif found.residual > max(0.7 * self.errors[-1], _POOR_FIT):
            # The model cannot follow every step, so let it follow the long run.
            self.follow([Stage(Rollout(start=8), lr=0.005, weight_decay=_shrinkage(data))])
        else:
            self.follow([Stage(OneStep())])

    def _survey(self, model: Model, data: TrainingData) -> None:
        self.follow([_cheap_stage(model, data, _SURVEY_STEPS)], "survey", part=0.2)

    def _rough(self, model: Model, data: TrainingData) -> None:
        self.follow([_cheap_stage(model, data, 600)], "rough", part=0.08)

    def _roll_from_the_start(self, data: TrainingData) -> None:
        rollout = Rollout(containment=5 * _shrinkage(data))
        self.follow([Stage(rollout, lr=0.02, weight_decay=_shrinkage(data))])

    def _filter_noise(self, data: TrainingData) -> None:
        local = Derivative() if "rates" in data.training.series else Weak()
        self.follow(
            [
                Stage(local, 1500, share=0.3, lr=0.01, weight_decay=_shrinkage(data)),
                Stage(Rollout(start=16), share=0.7, lr=0.003, weight_decay=_shrinkage(data)),
            ]
        )


def _cheap_stage(model: Model, data: TrainingData, steps: int) -> Stage:
    """One call of the field for each step, on windows just long enough to outweigh noise."""
    smooth = "rates" in data.training.series or roughness(data.training) < _SMOOTH
    if smooth and model.options.time == "continuous":
        return Stage(Derivative(), steps, decay=False)
    window = min(max(round(0.4 / model.schema.scaled_step), 4), 64)
    return Stage(Weak(window, quadrature="midpoint"), steps, decay=False)


def _shrinkage(data: TrainingData) -> float:
    """A weight decay that fades, as a prior does, with the amount of data."""
    return min(200 / len(data.training.series["x"]), 0.2)


def _history_for(model: Model, data: TrainingData) -> int | None:
    """About one time scale, within what the runs can spare; None if they are too short."""
    spare = min(int(data.training.lengths.median()) // 4, data.validation.longest // 2)
    history = min(max(round(1 / model.schema.scaled_step), 8), 16, spare)
    return history if history > 1 else None

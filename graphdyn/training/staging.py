"""The default stages of each family. Each phase reads the result of the one before.

LDM
    survey   a few cheap steps: is x the whole state?        if not: a history, and rollouts
    rough    more of them: is the data noisy?                if so: weak form, then rollouts
    trial    one-step training: does the error still fall?   if so: more of it; if not: rollouts
LFM, KM
    solved   a closed form: is anything left?                if so, for an LFM: rollouts
PhysicsInfused
    physics  constants, then a linear correction: is anything left?   if so: on as an LDM
HNN, DHNN
    polynomial   polynomial energies: is anything left?    if so: networks; if not: rollouts
SDM
    one-step training if the data is clean, then rollouts
"""

from dataclasses import dataclass
from typing import Any

from graphdyn.models import HNN, KM, LFM, SDM, Model, PhysicsInfused
from graphdyn.training.diagnosis import better_interpolation, diagnose, is_smooth
from graphdyn.training.energy_search import (
    POLYNOMIAL_WEIGHTS,
    EnergySearch,
    richer_structure,
    unexplained,
)
from graphdyn.training.gauss_newton import MOST_WEIGHTS, GaussNewton
from graphdyn.training.kernel_ridge import KernelRidge
from graphdyn.training.linear_solve import LiftSearch, Linear
from graphdyn.training.local_objectives import Derivative, OneStep, Reconstruction, Weak
from graphdyn.training.planning import Plan
from graphdyn.training.report import Report
from graphdyn.training.rollout_objective import Rollout
from graphdyn.training.stage import Stage
from graphdyn.training.training_data import TrainingData

Choices = dict[str, Any] | None
"""Options that the model should take before the queued stages run."""

_SURVEY_STEPS, _MOST_SURVEYS = 150, 8
_HIDDEN_STATE = 0.2
"""An unexplained part of the motion above this, which has stopped falling, means hidden states."""
_STILL_FALLING, _NOTHING_EXPLAINED = 0.9, 0.85
_NOISY, _FEW_USABLE, _POOR_FIT, _EXACT = 0.25, 0.03, 0.01, 2e-4


@dataclass(frozen=True)
class Staging:
    plan: Plan
    model: Model
    data: TrainingData
    report: Report

    def extend(self) -> Choices:
        """Queue the next stages."""
        decide = {
            "start": self._begin,
            "survey": self._after_survey,
            "rough": self._after_rough,
            "trial": self._after_trial,
            "solved": self._after_closed_form,
            "physics": self._after_physics,
            "polynomial": self._after_polynomial,
            "polished": self._after_polish,
        }
        return decide[self.plan.phase]()

    def _begin(self) -> Choices:
        model, training = self.model, self.data.training
        if isinstance(model, HNN):
            self._fit_polynomials()
        elif training.longest == 1:
            self.plan.follow([Stage(Derivative())])
        elif isinstance(model, SDM):
            return self._begin_sequence()
        elif isinstance(model, LFM | KM):
            self._solve()
        elif diagnose(model, training).usable < _FEW_USABLE:
            self._roll_from_the_start()
        elif isinstance(model, PhysicsInfused):
            self._fit_physics()
        elif model.history > 1:
            self._roll_from_the_start()
        elif "history" in self.plan.open_choices:
            self._survey()
        else:
            self._rough()
        return None

    def _fit_polynomials(self) -> None:
        plan = self.plan
        if "structure" in plan.open_choices and not self.model.options.processor:
            plan.asked = {
                key: getattr(self.model.options, key)
                for key in ("structure", "coordinates", "degree")
            }
            plan.follow([Stage(EnergySearch())], "polynomial", part=0.4)
        else:
            self._train_energies()

    def _after_polynomial(self) -> Choices:
        model, plan, training = self.model, self.plan, self.data.training
        if choices := self._interpolation():
            plan.follow([Stage(GaussNewton(POLYNOMIAL_WEIGHTS))], "polynomial", part=0.2)
            return choices
        if training.longest > 1 and (self._is_noisy or any(unexplained(model, training))):
            horizon = min(64, training.longest - 1)
            polish = GaussNewton(POLYNOMIAL_WEIGHTS, horizon=horizon, rows=60_000, tolerance=1e-3)
            plan.follow([Stage(polish)], "polished", part=0.6)
            return None
        return self._after_polish()

    def _after_polish(self) -> Choices:
        richer = richer_structure(self.model, self.data, self.plan.asked)
        self.plan.frozen = ["polynomial"]
        if richer:
            self._train_energies()
        else:
            self.plan.follow([])
        return richer

    def _train_energies(self) -> None:
        first = self._cheap_stage(1500)
        first.lr, first.decay = 0.01, True
        if "rates" in self.data.training.series:
            self.plan.follow([first])
        elif self._is_noisy:
            rollouts = Stage(
                Rollout(start=16), 150, share=0.5, lr=0.001, weight_decay=self._shrinkage
            )
            self.plan.follow([first, rollouts])
        else:
            # Simpson's rule needs three calls of the field, and a symplectic step may need thirty.
            self.plan.follow([first, Stage(Weak(window=1, tests=1), 1000, lr=0.003)])

    @property
    def _is_noisy(self) -> bool:
        training = self.data.training
        if "rates" in training.series:
            return False
        return (
            not is_smooth(training)
            or diagnose(self.model, training, "simpson").noise_share > _NOISY
        )

    def _begin_sequence(self) -> Choices:
        if is_smooth(self.data.training):
            self.plan.follow([Stage(OneStep(), 3000), Stage(Rollout(start=8), lr=0.003)])
            return None
        self._roll_from_the_start()
        untrained_window = (
            self.model.options.history is None and "structure" in self.plan.open_choices
        )
        history = self._history() if untrained_window else None
        return history if history and history["history"] > self.model.history else None

    def _solve(self) -> None:
        model = self.model
        if isinstance(model, KM):
            first = [Stage(Reconstruction(), 1000)] if model.learns_encoding else []
            self.plan.follow([*first, Stage(KernelRidge(), share=3)], "solved", part=0.9)
        elif model.options.encodes_history:
            # Noise in the encoded state would mislead the closed form; the linear start is safe.
            exact = [Stage(Linear(), share=0.05)] if is_smooth(self.data.training) else []
            self.plan.follow(
                [*exact, Stage(Rollout(start=8), lr=0.005, weight_decay=self._shrinkage)]
            )
        elif model.learns_encoding:
            solve, descend = Stage(Linear(), share=0.1), Stage(OneStep(), 1000, lr=0.01)
            self.plan.follow([solve, descend, solve, descend, solve], "solved", part=0.6)
        else:
            searches = "structure" in self.plan.open_choices
            self.plan.follow([Stage(LiftSearch() if searches else Linear())], "solved", part=0.7)

    def _after_closed_form(self) -> Choices:
        model, plan = self.model, self.plan
        if choices := self._interpolation():
            plan.phase = "start"
            return choices
        if "history" in plan.open_choices and (history := self._history()):
            plan.open_choices.remove("history")
            unexplained = diagnose(model, self.data.validation, "solver").unexplained
            if unexplained > 2 * _HIDDEN_STATE and self.report.validation_error > _HIDDEN_STATE:
                plan.phase = "start"
                return history | ({"lift": "none"} if isinstance(model, LFM) else {})
        polishes = isinstance(model, LFM) and self.report.validation_error > _EXACT
        rate = 0.002 if model.learns_encoding else min(0.02 * self.report.validation_error, 0.002)
        plan.follow([Stage(Rollout(start=16), 200, lr=rate)] if polishes else [])
        return None

    def _fit_physics(self) -> None:
        """The constants get the first word, since a correction could stand in for any of them."""
        solvers = [GaussNewton(("composer",))]
        if self.model.history == 1:
            output_bias = f"layers.{len(self.model.options.hidden)}.bias"
            solvers.append(GaussNewton(("node.skip", "edge.skip", output_bias)))
        sized = [(solver, solver.size(self.model)) for solver in solvers]
        self.plan.follow([Stage(s) for s, n in sized if 0 < n <= MOST_WEIGHTS], "physics", 0.4)
        self.plan.frozen = ["composer"] if sized[0][1] <= MOST_WEIGHTS else []

    def _after_physics(self) -> Choices:
        if choices := self._interpolation():
            self.plan.phase = "start"
            return choices
        if self.model.history > 1 and is_smooth(self.data.training):
            # The physics anchors z, so single steps cannot be met by a degenerate encoding.
            rollouts = Stage(Rollout(start=8), 200, share=0.3, lr=0.001)
            self.plan.follow([Stage(OneStep(), lr=0.01), rollouts])
        elif self.model.history > 1:
            self._roll_from_the_start()
        elif self.report.validation_error < _EXACT / 20:
            self.plan.follow([])
        else:
            self._rough()
        return None

    def _after_survey(self) -> Choices:
        errors = self.plan.errors
        errors.append(latest := diagnose(self.model, self.data.validation).unexplained)
        if latest > _HIDDEN_STATE and self.report.stages[-1].steps >= _SURVEY_STEPS / 2:
            # A hard function of a full state can hold training up for a while, but it does not
            # leave nearly everything unexplained.
            earlier = errors[: -1 if latest > _NOTHING_EXPLAINED else -3]
            stalled = earlier and latest > _STILL_FALLING * earlier[-1]
            if stalled and (history := self._history()):
                self._roll_from_the_start()
                return history
            if not stalled and len(errors) < _MOST_SURVEYS:
                self._survey()
                return None
        self._rough()
        return None

    def _after_rough(self) -> Choices:
        if choices := self._interpolation():
            return choices
        found = diagnose(self.model, self.data.training, "solver")
        self.plan.errors.append(found.residual)
        if found.noise_share > _NOISY:
            self._filter_noise()
        else:
            self.plan.follow([Stage(OneStep(), 400)], "trial", part=0.08)
        return None

    def _after_trial(self) -> Choices:
        if choices := self._interpolation():
            return choices
        found = diagnose(self.model, self.data.training, "solver")
        if found.noise_share > _NOISY:
            self._filter_noise()
        elif found.residual > max(_STILL_FALLING * self.plan.errors[-1], _POOR_FIT):
            # The model cannot follow every step, so let it follow the long run.
            self.plan.follow([Stage(Rollout(start=8), lr=0.005, weight_decay=self._shrinkage)])
        else:
            self.plan.follow([Stage(OneStep())])
        return None

    def _survey(self) -> None:
        self.plan.follow([self._cheap_stage(_SURVEY_STEPS)], "survey", part=0.2)

    def _rough(self) -> None:
        self.plan.follow([self._cheap_stage(600)], "rough", part=0.08)

    def _roll_from_the_start(self) -> None:
        self.plan.follow([self._long_rollouts()])

    def _long_rollouts(self) -> Stage:
        # Known physics needs no prior on what happens beyond the data.
        containment = 0.0 if isinstance(self.model, PhysicsInfused) else 5 * self._shrinkage
        return Stage(Rollout(containment=containment), lr=0.02, weight_decay=self._shrinkage)

    def _filter_noise(self) -> None:
        local = Derivative() if "rates" in self.data.training.series else Weak()
        self.plan.follow(
            [
                Stage(local, 1500, share=0.3, lr=0.01, weight_decay=self._shrinkage),
                Stage(Rollout(start=16), share=0.7, lr=0.003, weight_decay=self._shrinkage),
            ]
        )

    def _cheap_stage(self, steps: int) -> Stage:
        """One call of the field for each step, on windows just long enough to outweigh noise."""
        smooth = "rates" in self.data.training.series or is_smooth(self.data.training)
        if smooth and self.model.options.time == "continuous":
            return Stage(Derivative(), steps, decay=False)
        window = min(max(round(0.4 / self.model.schema.scaled_step), 4), 64)
        return Stage(Weak(window, quadrature="midpoint"), steps, decay=False)

    @property
    def _shrinkage(self) -> float:
        """A weight decay that fades, as a prior does, with the amount of data."""
        return min(200 / len(self.data.training.series["x"]), 0.2)

    def _history(self) -> Choices:
        """About one time scale, within what the runs can spare; None if they are too short."""
        model, data = self.model, self.data
        if isinstance(model, KM) and not model.schema.evenly_sampled:
            return None
        spare = min(int(data.training.lengths.median()) // 4, data.validation.longest // 2)
        usual = 4 if isinstance(model, KM) else min(max(round(1 / model.schema.scaled_step), 8), 16)
        return {"history": min(usual, spare)} if spare > 1 else None

    def _interpolation(self) -> Choices:
        if "interpolation" not in self.plan.open_choices:
            return None
        runs = self.data.validation_runs or self.data.training_runs
        if better := better_interpolation(self.model, runs):
            self.plan.open_choices.remove("interpolation")
            return {"interpolation": better}
        return None

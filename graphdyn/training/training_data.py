"""A user's runs, checked, split and prepared for one model."""

import hashlib
from dataclasses import dataclass
from numbers import Real
from typing import Self

from graphdyn.data import Schema, Trajectory, Windows, as_runs, split
from graphdyn.data.batching import Runs, harmonise
from graphdyn.data.splits import cut_at_pauses
from graphdyn.errors import DataError, OptionError
from graphdyn.models import Model


@dataclass(frozen=True)
class TrainingData:
    training: Windows
    validation: Windows
    """The same as `training` if nothing is held out."""
    training_runs: list[Trajectory]
    validation_runs: list[Trajectory]

    @classmethod
    def prepare(cls, model: Model, runs: Runs, validation: float | Runs, seed: int) -> Self:
        """Also builds the model, with scales from the training part alone, unless it is built."""
        training = _stretches(model, runs)
        if validation is None or isinstance(validation, str):
            raise OptionError(f"validation is a fraction, 0 for none, or runs; got {validation!r}.")
        if not isinstance(validation, Real):
            held_out = _stretches(model, validation)  # type: ignore[arg-type]
        elif validation == 0:
            held_out = []
        else:
            training, held_out = split(training, float(validation), seed, model.history + 2)
        schema = model.schema if model.is_built else Schema.of(training)
        training = [model.conform(run, schema) for run in training]
        held_out = [model.conform(run, schema) for run in held_out]
        if not model.is_built:
            model.build(training, seed, schema)
        return cls.of(model, training, held_out)

    @classmethod
    def of(cls, model: Model, training: list[Trajectory], held_out: list[Trajectory]) -> Self:
        def windows(part: list[Trajectory]) -> Windows:
            return Windows([model.prepare(run) for run in harmonise(part)])

        prepared = windows(training)
        return cls(prepared, windows(held_out) if held_out else prepared, training, held_out)

    def fingerprint(self) -> str:
        """Changes with the data and with its split."""
        digest = hashlib.sha256()
        for run in self.training_runs + self.validation_runs:
            for values in run.to_arrays().values():
                digest.update(values.tobytes())
        return digest.hexdigest()


def _stretches(model: Model, runs: Runs) -> list[Trajectory]:
    listed = harmonise([run.replace().detach() for run in as_runs(runs)])
    has_rates = listed[0].rates is not None and model.options.time == "continuous"
    needed = 1 if has_rates and model.history == 1 else model.history + 1
    for index, run in enumerate(listed):
        if run.num_samples < needed:
            raise DataError(
                f"Run {index} has {run.num_samples} sample(s), and training needs at least "
                f"{needed}: a history of {model.history} and one to predict."
            )
    parts = [_observed_span(part) for run in listed for part in cut_at_pauses(run)]
    parts = [part for part in parts if part.num_samples >= needed]
    if not parts:
        raise DataError(f"No observed stretch without a pause has the {needed} samples needed.")
    return parts


def _observed_span(run: Trajectory) -> Trajectory:
    """Without the ends in which nothing is observed, lest they become the validation data."""
    seen = (~run.x.isnan()).any(dim=2).any(dim=0).nonzero()[:, 0].tolist() or [0, -1]
    return run if len(seen) == run.num_samples > 2 else run.between(seen[0], seen[-1] + 1)

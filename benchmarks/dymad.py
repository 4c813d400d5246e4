"""DyMAD's own example cases, read from $GRAPHDYN_DATA/dymad_cases as DyMAD saved them."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch_geometric.data import Data

import graphdyn as gd
from benchmarks.reporting import data_file, over_seeds, parse
from graphdyn.models import KM, LDM, LFM, SDM, Model, PhysicsInfused


def pendulum(state: Data, friction: Tensor) -> Tensor:
    angle, speed = state.x.split(1, dim=1)
    torque = angle.sin() + friction + state.get("u", 0.0)
    return torch.cat([speed, -9.81 / state.params * torque], dim=1)


@dataclass(frozen=True)
class Row:
    case: str
    model: Callable[[], Model]
    horizons: tuple[int | None, ...] = (None,)
    given: int | None = None
    """Forecasts begin after this many samples; by default after the model's history."""
    training_samples: int | None = None
    fit: dict = field(default_factory=dict)


def kernel_machine(kernel: str) -> Callable[[], Model]:
    return lambda: KM(time="discrete", kernel=kernel)


def physics(**options: int) -> Callable[[], Model]:
    return lambda: PhysicsInfused(physics=pendulum, corrections=1, **options)


ROWS = {
    "lti-LFM": Row("lti", lambda: LFM(feature="lti")),
    "lti-LDM": Row("lti", LDM, fit={"max_seconds": 5}),
    "koopman": Row("koopman", lambda: LFM(feature="kbf1"), fit={"max_seconds": 7}),
    "linear_graph": Row("linear_graph", lambda: LFM(feature="kbf2")),
    "kuramoto": Row(
        "kuramoto", lambda: SDM(history=48), (10, 100), given=100, fit={"max_seconds": 40}
    ),
    "circle-gaussian": Row("circle", kernel_machine("gaussian")),
    "circle-diffusion": Row("circle", kernel_machine("diffusion")),
    "circle-tangent": Row("circle", kernel_machine("tangent")),
    "lorenz": Row("lorenz", KM, (500,), training_samples=2048),
    "lorenz-diffusion": Row(
        "lorenz", lambda: KM(kernel="diffusion"), (500,), training_samples=2048
    ),
    "friction": Row("friction", physics(), fit={"max_seconds": 2}),
    "hidden_friction": Row("hidden_friction", physics(hidden_states=1), fit={"max_seconds": 40}),
}


def load(case: str, part: str) -> list[gd.Trajectory]:
    return gd.load(data_file("dymad_cases", f"{case}_{part}.npz"))


def error(model: Model, runs: list[gd.Trajectory], given: int | None, horizon: int | None) -> float:
    first = given or model.history
    pieces = [run.between(first - model.history, horizon and first + horizon) for run in runs]
    try:
        return gd.analysis.evaluate(model, pieces).model.nrmse
    except gd.DivergenceError:
        return float("inf")


def valid_steps(model: Model, runs: list[gd.Trajectory]) -> float:
    """The median first step at which the RMS of the error over each deviation reaches 0.3."""
    truth = torch.cat([run.x for run in runs])
    forecast = torch.cat([run.x for run in model.predict(runs)])
    lost = ((forecast - truth) / truth.std(dim=(0, 1))).square().mean(dim=2).sqrt() >= 0.3
    return float((~lost).cumprod(dim=1).sum(dim=1).median())


def main() -> None:
    arguments = parse(__doc__, ROWS)
    for name in arguments.cases:
        row = ROWS[name]
        training = [run.between(0, row.training_samples) for run in load(row.case, "train")]
        test, models = load(row.case, "test"), [row.model() for _ in range(arguments.seeds)]
        seconds = [gd.fit(m, training, seed=s, **row.fit).seconds for s, m in enumerate(models)]
        for horizon in row.horizons:
            errors = [error(model, test, row.given, horizon) for model in models]
            print(
                f"{name}{f', {horizon} steps' if horizon else ''}: NRMSE "
                f"{over_seeds(errors)}, "
                f"fit {statistics.median(seconds):.1f} s"
                + (
                    f", valid for {valid_steps(models[0], test):.0f}"
                    if row.case == "lorenz"
                    else ""
                ),
                flush=True,
            )


if __name__ == "__main__":
    main()

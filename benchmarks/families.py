"""Each family with default options, on a clean simulated system that suits it."""

import resource
import statistics
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

import graphdyn as gd
from benchmarks.reporting import over_seeds, parse
from graphdyn.models import KM, LFM, SDM, Model, PhysicsInfused
from graphdyn.systems import System, Uniform

Result = tuple[float, gd.training.Report]


def scored(
    model: Model, runs: list, tests: list, seed: int, seconds: float | None = None
) -> Result:
    report = gd.fit(model, runs, seed=seed, max_seconds=seconds)
    return gd.analysis.evaluate(model, tests).model.nrmse, report


def driven(equations: Callable[[Data], Tensor], states: str, seen: int, seed: int) -> list:
    system = System(equations, list(states), ["u"], initial=Uniform(-1.2, 1.2))
    runs = system.simulate(32, 121, signal="steps", seed=seed)
    return [run.replace(x=run.x[..., :seen], names=gd.data.Names()) for run in runs]


def bilinear(seed: int) -> Result:
    def equations(state: Data) -> Tensor:
        a, b = state.x.split(1, dim=1)
        return torch.cat([b + 0.4 * state.u * a, (state.u - 0.5) * b - 2 * a + state.u], dim=1)

    return scored(LFM(feature="kbf2"), *(driven(equations, "ab", 2, s) for s in (seed, 100)), seed)


def frequency(seed: int) -> Result:
    """The figure is the error in Hz."""
    rates = torch.tensor([[-0.2, 2 * np.pi * 1.7], [-2 * np.pi * 1.7, -0.2]]).double()
    model = LFM()
    report = gd.fit(model, System(lambda s: s.x @ rates.T, "ab").simulate(8, seed=seed), seed=seed)
    return float(abs(gd.analysis.spectrum(model).frequencies[0] - 1.7)), report


def flow(equations: Callable[[Data], Tensor], step: float) -> Callable[[int], Result]:
    def case(seed: int) -> Result:
        (run,) = System(equations, "xyz").simulate(1, 4701, step, seed=seed)
        tests = [run.between(start, start + 301) for start in range(3500, 4700, 300)]
        return scored(KM(), [run.between(500, 3500)], tests, seed)

    return case


def lorenz(state: Data) -> Tensor:
    x, y, z = state.x.split(1, dim=1)
    return torch.cat([10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z], dim=1)


def thomas(state: Data) -> Tensor:
    return state.x.roll(-1, dims=1).sin() - 0.19 * state.x


def oscillator(state: Data) -> Tensor:
    q, p = state.x[:, :2].split(1, dim=1)
    return torch.cat([p, state.u - 2 * q.sin() - 0.1 * p], dim=1)


def with_memory(state: Data) -> Tensor:
    _, p, h = state.x.split(1, dim=1)
    return torch.cat([oscillator(state) - h * torch.tensor([0, 0.7]), p - 2 * h], dim=1)


def hidden_state(seed: int) -> Result:
    model = PhysicsInfused(physics=oscillator, hidden_states=1)
    return scored(model, *(driven(with_memory, "qph", 2, s) for s in (seed, 100)), seed, 40)


def position_alone(seed: int) -> Result:
    return scored(SDM(), *(driven(with_memory, "qph", 1, s) for s in (seed, 100)), seed, 40)


def wide_swings(seed: int) -> Result:
    return scored(SDM(), *(driven(oscillator, "qp", 1, s) for s in (seed, 100)), seed, 40)


def many_samples(kernel: str | None) -> Callable[[int], Result]:
    def case(seed: int) -> Result:
        system = System(oscillator, "qp", ["u"])
        runs = system.simulate(470, 501, signal="steps", seed=seed, solver="rk4")
        return scored(KM(kernel=kernel), runs, system.simulate(8, signal="steps", seed=100), seed)

    return case


CASES: dict[str, Callable[[int], Result]] = {
    "bilinear": bilinear,
    "frequency": frequency,
    "lorenz": flow(lorenz, 0.01),
    "thomas": flow(thomas, 0.1),
    "hidden_state": hidden_state,
    "position_alone": position_alone,
    "wide_swings": wide_swings,
    "200k": many_samples(None),
    "200k_matern": many_samples("matern"),
}


def main() -> None:
    arguments = parse(__doc__, CASES)
    for name in arguments.cases:
        errors, reports = zip(*map(CASES[name], range(arguments.seeds)), strict=True)
        print(
            f"{name}: {over_seeds(errors)}, "
            f"fit {statistics.median(report.seconds for report in reports):.1f} s, "
            f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB",
            flush=True,
        )


if __name__ == "__main__":
    main()

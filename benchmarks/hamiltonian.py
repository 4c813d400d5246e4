"""Hamiltonian models with default options. The measured cases read $GRAPHDYN_DATA."""

from collections.abc import Callable

import networkx as nx
import numpy as np
import torch

import graphdyn as gd
from benchmarks.reporting import data_file, over_seeds, parse
from graphdyn.models import DHNN, HNN, LDM, Model
from graphdyn.systems import RandomGraphs, System, Uniform, duffing

Figures = dict[str, float]


def fitted(model: Model, runs: object, seed: int, seconds: float) -> Model:
    gd.fit(model, runs, seed=seed, max_seconds=seconds)
    return model


def nrmse(model: Model, runs: list[gd.Trajectory]) -> float:
    return gd.analysis.evaluate(model, runs).model.nrmse


def networks(seed: int) -> Figures:
    def system(fewest: int = 2, most: int = 6, damping: float = 0.2) -> System:
        return duffing(RandomGraphs(fewest, most), alpha=Uniform(0.2, 1.0), damping=damping)

    runs, test = (
        system().simulate(48, 161, noise=0.01, seed=seed),
        system().simulate(16, 161, seed=100),
    )
    model, drifted = fitted(DHNN(), runs, seed, 40), system(damping=0.6)
    adapted = gd.adapt(model, drifted.simulate(2, 60, noise=0.01, seed=200 + seed))
    return {
        "DHNN": nrmse(model, test),
        "graph LDM": nrmse(fitted(LDM(), runs, seed, 40), test),
        "DHNN on 1,000 nodes": nrmse(model, system(1000, 1000).simulate(1, 161, seed=101)),
        "with thrice the damping": nrmse(model, drifted.simulate(16, 161, seed=102)),
        f"after adapting the {adapted.adapted_part} part": nrmse(
            adapted, drifted.simulate(16, 161, seed=102)
        ),
    }


def pendulum(seed: int) -> Figures:
    (run,) = gd.load(data_file("schmidt_lipson", "real_pend_h_1.txt"), t=1, x=[2, 3])
    model, test = fitted(DHNN(), run.between(0, 444), seed, 20), run.between(444)

    def energy(run: gd.Trajectory) -> torch.Tensor:
        return 2.4 * (1 - run.x[0, :, 0].cos()) + run.x[0, :, 1] ** 2

    return {"energy MSE": float((energy(model.predict(test)) - energy(test)).square().mean())}


def masses(seed: int) -> Figures:
    (table,) = gd.load(
        data_file("schmidt_lipson", "real_double_linear_h_1.txt"), t=1, x=[2, 4, 3, 5]
    )
    x, both_ways = table.x.view(-1, 2, 2), [[0, 1], [1, 0]]
    run = gd.Trajectory.from_arrays(table.t, x, edge_index=both_ways, node_attr=[0, 1])
    model, test = fitted(DHNN(), run.between(0, 396), seed, 20), run.between(396)
    relative = (model.predict(test).x - test.x) / test.x.std(dim=1, keepdim=True)
    return {"RMS of the channels' NRMSE": float(relative.square().mean().sqrt())}


def double_pendulum(seed: int) -> Figures:
    path = data_file("multiarm_pendulum", "DoublePendulumDataForParameterEstimation.mat")

    def load(part: str) -> list[gd.Trajectory]:
        # Every tenth sample: at 1 ms a forecast of one second takes a thousand steps for nothing.
        runs = gd.load(path, t=f"Time_{part}", x=f"Y_{part}")
        return [run.replace(t=run.t[::10], x=run.x[:, ::10]) for run in runs]

    tests = [run.between(start, start + 101) for run in load("vad") for start in (0, 80, 160)]
    models = {"DHNN": DHNN(), "LDM": LDM(history=1)}
    return {name: nrmse(fitted(m, load("id"), seed, 60), tests) for name, m in models.items()}


def long_run(seed: int) -> Figures:
    system = duffing(nx.path_graph(2), damping=0)
    model = fitted(HNN(), system.simulate(16, 101, noise=0.01, seed=seed), seed, 20)
    (start,) = system.simulate(1, 1, seed=100)
    run = gd.Trajectory.from_start(
        0.05 * np.arange(100_001), start.to_arrays()["x"], edge_index=start.edge_index
    )
    energy = system.energies(model.predict(run))
    errors = (energy / energy[0] - 1).abs()
    return {
        "true energy error, first tenth": float(errors[:10_000].max()),
        "last tenth": float(errors[-10_000:].max()),
    }


CASES: dict[str, Callable[[int], Figures]] = {
    case.__name__: case for case in (networks, long_run, pendulum, masses, double_pendulum)
}


def main() -> None:
    arguments = parse(__doc__, CASES)
    for name in arguments.cases:
        results = [CASES[name](seed) for seed in range(arguments.seeds)]
        for figure in dict.fromkeys(key for result in results for key in result):
            values = [result.get(figure, np.nan) for result in results]
            print(
                f"{name}, {figure}: {over_seeds(values)}",
                flush=True,
            )


if __name__ == "__main__":
    main()

"""The x/y study: a standard network, a graph LDM, an HNN and a DHNN on two coupled oscillators."""

import argparse
import math
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context

import torch
from torch_geometric.data import Data

import graphdyn as gd
from graphdyn.data import collate
from graphdyn.data.folding import fold, unfold
from graphdyn.integrate import Timeline
from graphdyn.models import DHNN, HNN, LDM, Model
from graphdyn.systems import System, grid_samples, xy

ALPHAS = {"seen": (0.2, 0.6, 1.0), "between": (0.4, 0.8), "beyond": (1.3, 1.6)}
MODELS = {
    "standard": partial(LDM, history=1),
    "graph LDM": partial(LDM, history=1),
    "HNN": HNN,
    "DHNN": partial(DHNN, params_to="conservative"),
}
MEASURES = ("rate", "trajectory", "energy")
SETTINGS = list(
    product(("conservative", "damped"), ("linear", "nonlinear"), ("grid", "noisy runs"))
)


def system(damping: str, coupling: str, alphas: tuple[float, ...]) -> System:
    return xy(
        damping=0.2 * (damping == "damped"),
        coupling_hardening=0.2 * (coupling == "nonlinear"),
        alpha=lambda generator, shape: generator.choice(alphas, shape),
    )


def errors(model: Model, truth: System, dense: bool) -> tuple[float, float, float]:
    tests = truth.simulate(12, seed=1000)
    given = [run.as_one_node() for run in tests] if dense else tests
    true = torch.cat([truth.rates(run).transpose(0, 1).flatten(1)[::10] for run in tests])
    found = torch.cat([field(model, run).transpose(0, 1).flatten(1)[::10] for run in given])
    rate = float((found - true).norm() / true.norm())
    try:
        forecasts = model.predict(given)
    except gd.DivergenceError:
        return rate, math.inf, math.inf
    if dense:
        forecasts = [f.on_nodes_of(run) for f, run in zip(forecasts, tests, strict=True)]
    energy = gd.analysis.energy_error(forecasts, tests, truth.energies)
    return rate, gd.analysis.nrmse(forecasts, tests, skip=1), energy


def field(model: Model, run: gd.Trajectory) -> torch.Tensor:
    """[N, T, F] the model's rates at the run's states."""
    if isinstance(model, HNN):
        parts = gd.analysis.fields(model, run)
        return torch.from_numpy(parts.conservative + parts.dissipative).transpose(0, 1)
    state: Data = Timeline(collate(run)).states().update({"x": fold(run.x)})
    rate = model.dynamics(model.encode(state)).x.detach()
    return unfold(model.schema.scales["x"].undo_change(rate), len(run.x))


def run_setting(job: tuple[tuple[str, str, str], int, float]) -> dict[tuple[str, str], tuple]:
    (damping, coupling, data), seed, seconds = job
    torch.set_num_threads(1)
    source = system(damping, coupling, ALPHAS["seen"])
    if data == "grid":
        runs = grid_samples(source, 5, [-1.5, -2], [1.5, 2], params={"alpha": ALPHAS["seen"]})
    else:
        runs = source.simulate(30, noise=0.01, seed=seed)
    results = {}
    for name, family in MODELS.items():
        model, dense = family(), name == "standard"
        training = [run.as_one_node() for run in runs] if dense else runs
        gd.fit(model, training, seed=seed, max_seconds=seconds, progress=False)
        for kind, alphas in ALPHAS.items():
            results[kind, name] = errors(model, system(damping, coupling, alphas), dense)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=10.0, help="the budget of each fit")
    parser.add_argument("--processes", type=int, default=2)
    arguments = parser.parse_args()
    jobs = list(product(SETTINGS, range(arguments.seeds), [arguments.seconds]))
    with ProcessPoolExecutor(arguments.processes, get_context("spawn")) as pool:
        results = dict(zip(jobs, pool.map(run_setting, jobs), strict=True))
    print(f"| system | data | α | {' | '.join(MODELS)} |\n{'|---' * (3 + len(MODELS))}|")
    gains = []
    for setting, kind in product(SETTINGS, ALPHAS):
        by_seed = [found for job, found in results.items() if job[0] == setting]
        medians = {
            name: [statistics.median(seed[kind, name][k] for seed in by_seed) for k in range(3)]
            for name in MODELS
        }
        gains.append([1 - a / b for a, b in zip(medians["DHNN"], medians["standard"], strict=True)])
        cells = (
            " / ".join(f"{value:.0e}".replace("e-0", "e-") for value in m) for m in medians.values()
        )
        print(f"| {setting[0]}, {setting[1]} | {setting[2]} | {kind} | {' | '.join(cells)} |")
    for measure, values in zip(MEASURES, zip(*gains, strict=True), strict=True):
        print(
            f"{measure}: the DHNN has {statistics.median(values):.1%} less error than the standard "
            f"network in the median scenario, {max(values):.1%} in the best "
            f"and {min(values):.1%} in the worst"
        )


if __name__ == "__main__":
    main()

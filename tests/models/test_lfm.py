import networkx as nx
import numpy as np
import pytest
import torch
from support import A, diffusion_with_a_cut, exact_linear, forecast_error, oscillators, uneven_times

import graphdyn as gd
from graphdyn.analysis import linearise, spectrum
from graphdyn.models import LFM
from graphdyn.nn import transforms
from graphdyn.systems import Multisine, RandomGraphs, System, Uniform, duffing
from graphdyn.training import Linear, Ridge, Stage, TotalLeastSquares, TruncatedSVD
from graphdyn.training.regression import Problem, limit_rank

UNSEEN = oscillators(3, first_seed=100)


def fitted(runs, *stages, **options):
    model = LFM(**options)
    gd.fit(model, runs, stages=stages or None)
    return model


def free_runs(a, t, count=4, noise=0.0):
    generator, none = np.random.default_rng(0), np.zeros((len(t), 0))
    paths = [
        exact_linear(t, generator.normal(size=len(a)), none, a, none[: len(a)])
        for _ in range(count)
    ]
    return [gd.Trajectory.from_arrays(t, x + noise * generator.normal(size=x.shape)) for x in paths]


@pytest.mark.parametrize(
    "solver",
    [
        Linear(),
        Linear(window=8),
        Linear(Ridge(1e-14)),
        Linear("total_least_squares"),
        Linear(TruncatedSVD(3)),
    ],
)
def test_every_solver_is_exact_on_uneven_steps(solver):
    linear = linearise(fitted(oscillators(uneven=True), solver))
    np.testing.assert_allclose(linear.A, A, atol=1e-8)
    np.testing.assert_allclose(linear.B, [[0], [1]], atol=1e-8)


@pytest.mark.parametrize("time", ["continuous", "discrete"])
@pytest.mark.parametrize("step", [0.01, 0.2])
@pytest.mark.parametrize("growth", [-0.3, 0.1])
def test_a_2_hz_oscillator_reports_2_hz_and_its_stability(time, step, growth):
    a = np.array([[growth, 4 * np.pi], [-4 * np.pi, growth]])
    found = spectrum(fitted(free_runs(a, step * np.arange(60)), time=time))
    np.testing.assert_allclose(found.frequencies, [2, 2], atol=1e-8)
    np.testing.assert_allclose(found.growth_rates, growth, atol=1e-8)
    assert found.is_stable == (growth < 0)


def test_one_sensor_is_enough_for_a_frequency():
    a = np.array([[-0.1, 4 * np.pi], [-4 * np.pi, -0.1]])
    (run,) = free_runs(a, 0.02 * np.arange(300), count=1)
    chain = [transforms.Delay(10), transforms.POD(2)]
    found = spectrum(fitted(run.replace(x=run.x[..., :1]), transforms=chain, lift="none"))
    np.testing.assert_allclose(found.frequencies, [2, 2], atol=1e-3)


def test_the_logarithm_and_the_iteration_agree():
    runs = oscillators()
    for logarithm in (True, False):
        np.testing.assert_allclose(
            linearise(fitted(runs, Linear(logarithm=logarithm))).A, A, atol=1e-8
        )
    with pytest.raises(gd.OptionError, match="even time steps"):
        fitted(oscillators(uneven=True), Linear(logarithm=True))


def test_total_least_squares_and_the_weak_form_remove_the_damping_that_noise_adds():
    runs = free_runs(np.array([[0.0, 1.0], [-1.0, 0.0]]), 0.1 * np.arange(2000), noise=0.2)

    def damping(solver):
        return abs(spectrum(fitted(runs, solver, time="discrete")).growth_rates[0])

    assert damping(Linear(window=1)) > 0.3
    assert damping(Linear(TotalLeastSquares())) < 0.01
    assert damping(Linear()) < 0.03


def problem(values):
    generator = np.random.default_rng(0)
    basis = np.linalg.qr(np.column_stack([np.ones(50), generator.normal(size=(50, len(values)))]))[
        0
    ]
    s = torch.from_numpy(np.column_stack([basis[:, 1:] * values, np.ones(50)]))
    return Problem(s, s[:, :-1] + 3, rows=50, constant=len(values), noise_ratio=1.0)


def test_singular_values_10_5_and_a_hundredth_keep_two_modes_at_99_percent():
    solution = TruncatedSVD(energy=0.99).solve(problem([10, 5, 0.01]))
    np.testing.assert_allclose(solution, np.vstack([np.diag([1, 1, 0]), [3, 3, 3]]), atol=1e-9)


def test_ridge_and_reduced_rank_match_their_formulas():
    given = problem([3.0, 2.0, 1.0])
    s, y = given.s.numpy(), given.y.numpy()
    expected = np.linalg.solve(s.T @ s + 5 * np.eye(4), s.T @ y)
    np.testing.assert_allclose(Ridge(0.1).solve(given), expected, atol=1e-12)
    low = limit_rank(given, torch.from_numpy(np.linalg.lstsq(s, y)[0]), 1).numpy()
    assert np.linalg.norm(y - s @ low) == pytest.approx(np.linalg.norm(np.linalg.svd(y)[1][1:]))


def bilinear(additive):
    def equations(state):
        a, b = state.x.split(1, dim=1)
        return torch.cat([b + 0.3 * state.u * a, -a - 0.3 * b + additive * state.u], dim=1)

    return System(equations, ["a", "b"], ["u"], initial=Uniform(0, 2))


@pytest.mark.parametrize(("feature", "additive"), [("kbf1", 0), ("kbf2", 1), (None, 1)])
def test_a_bilinear_plant_is_exact(feature, additive):
    system = bilinear(additive)
    model = fitted(system.simulate(8, 40, signal="random"), feature=feature)
    assert forecast_error(model, system.simulate(2, 80, signal="chirp", seed=1)) < 1e-7
    assert model.options.feature == (feature or "kbf2")


def slow_manifold(state):
    a, b = state.x.split(1, dim=1)
    return torch.cat([-0.5 * a, -3 * (b - a**2)], dim=1)


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({}, 1e-7),
        ({"lift": lambda x: x[:, :1] ** 2}, 1e-7),
        ({"lift": transforms.Polynomial(2, include_state=False), "time": "discrete"}, 1e-7),
        ({"lift": "radial"}, 0.02),
        ({"lift": "learned", "latent": 4, "hidden": [16]}, 0.05),
    ],
)
def test_lifts_close_a_nonlinear_system(options, tolerance):
    system, model = System(slow_manifold, ["a", "b"]), LFM(**options)
    gd.fit(model, system.simulate(40, 40), max_steps=800 if tolerance == 0.05 else 5)
    assert forecast_error(model, system.simulate(5, 40, seed=1)) < tolerance


def test_a_spring_network_is_exact_and_carries_over_even_from_one_degree():
    def springs(graph):
        return duffing(graph, hardening=0, coupling_hardening=0, alpha=Uniform(0.2, 1))

    model = fitted(springs(nx.cycle_graph(4)).simulate(10, 30, signal="random"))
    assert (
        forecast_error(model, springs(RandomGraphs(60, 60)).simulate(1, 30, signal="steps")) < 1e-6
    )


def test_a_removed_edge_is_gone_from_a_linear_fit():
    model = fitted([diffusion_with_a_cut(conductance=2.5, seed=seed) for seed in range(5)])
    assert forecast_error(model, diffusion_with_a_cut(cut=3, conductance=2.5, seed=9)) < 1e-9


@pytest.mark.parametrize("coupled", [False, True])
def test_the_exponential_propagator_is_exact_for_long_steps_and_curved_inputs(coupled):
    graph = nx.path_graph(3 if coupled else 1)
    system = duffing(graph, hardening=0, coupling_hardening=0)
    options = {"signal": Multisine(high=0.3), "interpolation": "cubic"}
    model = fitted(system.simulate(6, 40, **options))
    assert (model.options.interpolation, model.solver.name) == ("cubic", "exponential")
    assert forecast_error(model, system.simulate(2, t=uneven_times(8, 4.0), **options)) < 1e-6


@pytest.mark.parametrize("time", ["continuous", "discrete"])
def test_the_stability_constraint_holds_through_gradient_steps(time):
    runs = free_runs(np.array([[0.1, 2.0], [-2.0, 0.1]]), 0.1 * np.arange(40))
    found = spectrum(fitted(runs, Linear(), Stage("one_step", 20), stable=True, time=time))
    assert found.is_stable
    assert found.frequencies[0] == pytest.approx(1 / np.pi, rel=0.05)


def test_a_low_rank_operator_has_that_rank():
    a = -np.outer([1, 2, 3], [1, 0, 1]) / 4
    model = fitted(free_runs(a, 0.1 * np.arange(30), count=8), rank=1, lift="none")
    np.testing.assert_allclose(linearise(model).A, a, atol=1e-8)
    assert torch.linalg.matrix_rank(model.operator.weight) == 1


def test_a_singular_system_and_gaps_give_a_sound_solution():
    def awkward(run):
        return run.replace(x=torch.cat([run.x, run.x[..., :1], 0 * run.x[..., :1] + 5], dim=2))

    runs = [awkward(run) for run in oscillators()]
    for run in runs:
        run.x[:, 5::7, 0] = torch.nan
    assert forecast_error(fitted(runs), [awkward(run) for run in UNSEEN]) < 1e-8


def test_an_autonomous_feature_refuses_inputs():
    with pytest.raises(gd.DataError, match="means autonomous"):
        fitted(oscillators(2), feature="auto")


def test_uneven_samples_that_are_far_apart():
    a = np.array([[0.0, 1.0], [-4.0, -0.05]])
    model = fitted(free_runs(a, uneven_times(60, 0.9), count=6), Linear())
    np.testing.assert_allclose(linearise(model).A, a, atol=1e-6)


def test_directions_that_the_data_never_takes_do_not_lead_the_spectrum():
    mixing = torch.from_numpy(np.random.default_rng(0).normal(size=(2, 12)))
    found = spectrum(fitted([run.replace(x=5 + run.x @ mixing) for run in oscillators()]))
    np.testing.assert_allclose(found.frequencies[:2], np.sqrt(0.99) / (2 * np.pi), atol=1e-8)


def test_pod_keeps_all_of_a_few_channels():
    assert forecast_error(fitted(oscillators(), transforms=["pod"]), UNSEEN) < 1e-8

import networkx as nx
import numpy as np
import pytest
import torch
from scipy.integrate import solve_ivp
from support import assert_same_runs

import graphdyn as gd
from graphdyn.systems import Chirp, Multisine, Normal, Steps, System, Uniform, duffing, xy


def test_duffing_on_a_weighted_graph_matches_scipy():
    graph = nx.star_graph(3)
    nx.set_edge_attributes(graph, {(0, 1): 0.5, (0, 2): 1.0, (0, 3): 2.0}, "weight")
    system = duffing(graph, stiffness=Uniform(1, 2), alpha=Uniform(0.2, 0.8))
    run = system.simulate(2, 15, 0.2, signal="random")[1].to_arrays()
    weights, k = nx.to_numpy_array(graph), run["node_attr"][:, 0]

    def rate(_, y, u):
        q, p = y.reshape(4, 2).T
        d = q[None] - q[:, None]
        coupling = run["params"][0] * (weights * (d + 0.2 * d**3)).sum(axis=1)
        return np.stack([p, -k * q - 0.5 * q**3 - 0.2 * p + coupling + u], axis=1).ravel()

    y = run["x"][0].ravel()
    for u, expected in zip(run["u"][..., 0], run["x"][1:], strict=False):
        y = solve_ivp(rate, (0, 0.2), y, args=(u,), rtol=1e-11, atol=1e-12).y[:, -1]
        np.testing.assert_allclose(y, expected.ravel(), atol=1e-7)


def test_a_users_equations_with_sampled_parameters():
    system = System(
        lambda state: -state.params * state.x,
        states=["level"],
        initial=Normal(5, 1),
        params={"rate": Uniform(0.5, 2)},
    )
    runs = system.simulate(5, t=[0, 0.1, 0.7, 3.0])
    assert len({run.params.item() for run in runs}) == 5
    for run in runs:
        torch.testing.assert_close(run.x[0, :, 0], run.x[0, 0] * (-run.params * run.t).exp())


def test_a_run_depends_on_the_seed_and_its_position_alone():
    options = {"samples": 5, "signal": "multisine", "noise": 0.1}
    few, many = duffing().simulate(2, **options), duffing().simulate(5, **options)
    for one, other in zip(few, many, strict=False):
        torch.testing.assert_close(one.x, other.x, rtol=0, atol=1e-13)
    assert_same_runs(few, duffing().simulate(2, **options))
    assert not torch.equal(xy().simulate(1, 2)[0].x, xy().simulate(1, 2, seed=1)[0].x)


def test_noise_has_its_deviation_and_leaves_the_truth_alone():
    clean, noisy = (xy().simulate(40, 30, noise=noise) for noise in (0, [0.1, 0.5]))
    errors = torch.cat([a.x - b.x for a, b in zip(noisy, clean, strict=True)])
    np.testing.assert_allclose(errors.std(dim=(0, 1)), [0.1, 0.5], rtol=0.05)


def signal(kind, t):
    return kind(np.random.default_rng(0), t, (1,))[:, 0]


def test_steps_switch_on_time():
    u = signal(Steps(hold=0.3), 0.1 * np.arange(10))
    assert (np.flatnonzero(np.diff(u)) + 1).tolist() == [3, 6, 9]


def test_a_multisine_has_its_tones_and_no_others():
    spectrum = np.abs(np.fft.rfft(signal(Multisine(2, 1, 4, tones=4), np.arange(100) / 100))) / 50
    np.testing.assert_allclose(spectrum[:7], [0, 1, 1, 1, 1, 0, 0], atol=1e-9)


def test_a_chirp_runs_through_its_mean_frequency():
    u = signal(Chirp(low=1, high=3), np.linspace(0, 10, 5000))
    assert np.count_nonzero(np.diff(np.sign(u))) == 40


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: xy().simulate(signal="chrip"), "Did you mean 'chirp'"),
        (lambda: xy(dampng=0.1), "Did you mean 'damping'"),
        (lambda: xy().simulate(noise=-1), "cannot be -1"),
        (lambda: xy(initial=[1, 2, 3]).simulate(), r"initial should give values of shape \[2, 2\]"),
        (lambda: System(lambda s: s.x[:, 0], ["a"]).simulate(2), r"shaped like x, \[2, 1\]"),
        (lambda: System(lambda s: s.x, ["a"]).simulate(signal="steps"), "no inputs"),
    ],
)
def test_bad_settings_are_refused(call, message):
    with pytest.raises(gd.OptionError, match=message):
        call()

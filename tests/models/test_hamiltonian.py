import copy

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import forecast_error, random_run
from torch.autograd import gradgradcheck
from torch_geometric.data import Data

import graphdyn as gd
from graphdyn import analysis
from graphdyn.analysis import energies, fields
from graphdyn.integrate import ImplicitMidpoint, Leapfrog
from graphdyn.models import DHNN, HNN, LDM
from graphdyn.systems import RandomGraphs, System, Uniform, duffing, grid_samples, xy

STRUCTURES = ["polynomial", "simple", "mechanical", "general"]


def graph_run(seed=0, degrees=1):
    run = random_run(5, 4, seed)
    x = torch.cat([run.x, random_run(5, 4, seed + 1).x], dim=2)[..., : 2 * degrees]
    return run.replace(x=2 + x * torch.linspace(1, 5, 2 * degrees))


def scrambled(family, run, seed=0, size=0.3, **options):
    model = family(hidden=[5], degree=3, **options).build(
        [run, graph_run(7, run.channels("x") // 2)]
    )
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for weight in model.parameters():
            weight += size * torch.randn(weight.shape, generator=generator, dtype=weight.dtype)
    return model


@given(st.sampled_from([None, *STRUCTURES]), st.integers(1, 2), st.integers(0, 99), st.booleans())
def test_the_default_dhnn_never_gains_energy_unforced(structure, degrees, seed, from_velocities):
    run = graph_run(seed, degrees)
    coordinates = "velocity" if from_velocities and structure != "general" else None
    model = scrambled(DHNN, run, seed, 1.0, structure=structure, coordinates=coordinates)
    state = model.encode(run.replace(u=0 * run.u))
    z = state.x.detach().requires_grad_()
    scaled = gd.models.preparation.prepare_state(state, model.schema, model.like)
    total = sum(part.sum() for part in model.parts.feature.conservative(z, scaled))
    (slope,), rate = torch.autograd.grad(total, z), model.parts(z, scaled)
    assert (slope * rate).sum() <= 1e-12 * (slope * rate).abs().sum()
    assert (energies(model, run).dissipated >= 0).all()


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("degrees", [1, 2])
def test_the_conservative_field_is_hamiltons_of_the_reported_energy(structure, degrees):
    run = graph_run(degrees=degrees)
    model, slope = scrambled(HNN, run, structure=structure), np.zeros((4, 5, 2 * degrees))
    for node, channel in np.ndindex(5, 2 * degrees):
        nudge = torch.zeros_like(run.x)
        nudge[node, :, channel] = 1e-5
        above, below = (energies(model, run.replace(x=run.x + s * nudge)).total for s in (1, -1))
        slope[:, node, channel] = (above - below) / 2e-5
    expected = np.concatenate([slope[..., degrees:], -slope[..., :degrees]], axis=2)
    np.testing.assert_allclose(fields(model, run).conservative, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("dissipation", ["passive", "potential"])
@pytest.mark.parametrize(
    ("to", "other"), [("conservative", "dissipative"), ("dissipative", "conservative")]
)
def test_alpha_reaches_its_part_and_no_other(structure, dissipation, to, other):
    run = graph_run()
    model = scrambled(DHNN, run, structure=structure, dissipation=dissipation, params_to=to)
    before = fields(model, run)
    for key in ("params", "edge_attr"):
        after = fields(model, run.replace(**{key: 2 * run[key]}))
        np.testing.assert_array_equal(getattr(after, other), getattr(before, other))
        assert not np.allclose(getattr(after, to), getattr(before, to))


@pytest.mark.parametrize(
    "options",
    [{}, {"structure": "general"}, {"coordinates": "velocity"}, {"processor": "GraphConv"}],
)
def test_all_autograd_modes_agree_and_second_derivatives_are_right(options):
    run = graph_run().between(0, 2)
    model = scrambled(DHNN, run, size=0.05, **options)
    expected = model(run).detach()
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            torch.testing.assert_close(model(run), expected)
    assert gradgradcheck(
        lambda x: model(run.replace(x=x)), run.x.clone().requires_grad_(), fast_mode=True
    )


def test_an_edge_acts_on_both_ends_however_it_is_listed():
    run = duffing(nx.path_graph(3)).simulate(1, 3)[0]
    model = HNN(degree=4).build(run)
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    one_way = run.replace(edge_index=torch.tensor([[0, 2], [1, 1]]))
    torch.testing.assert_close(model.predict(one_way).x, model.predict(run).x)
    state = Data(x=run.x[:, 0], edge_index=one_way.edge_index)
    torch.testing.assert_close(
        model.dynamics(model.encode(state)).x, model.dynamics(model.encode(run)).x
    )


@pytest.fixture(scope="module")
def trained():
    model = DHNN()
    gd.fit(model, networks(RandomGraphs(2, 5)).simulate(16, 81, signal="steps", noise=0.01))
    return model


def networks(graphs, **options):
    return duffing(graphs, alpha=Uniform(0.2, 1), **options)


def test_noisy_small_networks_give_the_dynamics_and_energy_of_a_large_one(trained):
    system = networks(RandomGraphs(100, 100))
    (run,) = system.simulate(1, 81, signal="chirp", seed=1)
    assert forecast_error(trained, run) < 0.01
    found = energies(trained, run)
    np.testing.assert_allclose(found.total, system.energies(run), rtol=0.01)
    np.testing.assert_allclose(found.dissipated, 0.2 * run.x[..., 1].square().sum(dim=0), rtol=0.03)
    np.testing.assert_allclose(found.supplied, (run.u * run.x[..., 1:]).sum(dim=(0, 2)), atol=0.2)
    d = run.x[found.edge_index[0], 0, 0] - run.x[found.edge_index[1], 0, 0]
    np.testing.assert_allclose(found.edge[0], run.params * (d**2 / 4 + d**4 / 40), atol=0.02)


@pytest.mark.parametrize("strength", [0.0, 2.0])
def test_dissipation_scales_and_switches_off(trained, strength, tmp_path):
    trained.with_dissipation(strength).save(tmp_path / "model.safetensors")
    scaled = gd.load_model(tmp_path / "model.safetensors")
    runs = networks(RandomGraphs(), damping=0.2 * strength).simulate(3, 40, signal="steps", seed=1)
    assert forecast_error(scaled, runs) < 0.01
    assert scaled.solver.name == ("rk4" if strength else "leapfrog")


@pytest.mark.parametrize(
    ("drift", "part", "kept"),
    [
        ({"damping": 0.6}, "dissipative", "conservative"),
        ({"stiffness": 1.6}, "conservative", "dissipative"),
    ],
)
def test_adapting_finds_the_part_that_drifted_and_changes_no_other(trained, drift, part, kept):
    system, before = networks(RandomGraphs(3, 5), **drift), copy.deepcopy(trained.state_dict())
    test = system.simulate(4, 81, signal="steps", seed=2)
    adapted = gd.adapt(trained, system.simulate(2, 60, signal="steps", noise=0.01, seed=1))
    assert adapted.adapted_part == part
    assert forecast_error(adapted, test) < 0.015 < 0.1 < forecast_error(trained, test)
    for name, weight in before.items():
        assert torch.equal(trained.state_dict()[name], weight)
        assert torch.equal(adapted.state_dict()[name], weight) == (part not in name)


@pytest.mark.parametrize("dissipation", ["passive", "potential"])
def test_grid_samples_teach_unequal_oscillators_beyond_their_alphas(dissipation):
    samples = grid_samples(xy(), 4, -1.5, 1.5, params={"alpha": [0.2, 0.6]})
    assert len(samples) == 2 * 4**4
    assert samples[0].rates[0, 0].tolist() == pytest.approx([-1.5, 1.5 + 0.5 * 1.5**3 + 0.3])
    model = DHNN(dissipation=dissipation, params_to="conservative")
    gd.fit(model, samples)
    assert forecast_error(model, xy(alpha=Uniform(1.2, 1.5)).simulate(3, 60)) < 1e-4


def test_velocities_of_unequal_masses_get_learned_momenta():
    def equations(state):
        (q, v), (j, i) = state.x.split(1, dim=1), state.edge_index
        pull = gd.nn.scatter_sum(q[j] - q[i], i, len(q))
        return torch.cat([v, (pull - q - 0.1 * v) / (1 + 2 * state.node_attr)], dim=1)

    system, model = (
        System(equations, ["q", "v"], graph=nx.path_graph(2), node_attr={"heavy": [0, 1]}),
        DHNN(),
    )
    gd.fit(model, system.simulate(8, 40))
    assert model.options.coordinates == "velocity"
    assert forecast_error(model, system.simulate(2, 100, seed=1)) < 1e-4


def test_a_network_takes_over_where_a_polynomial_falls_short():
    system = System(lambda s: torch.cat([s.x[:, 1:], -(4 * s.x[:, :1]).tanh()], dim=1), ["q", "p"])
    runs, test = system.simulate(40, 40, 0.1), system.simulate(4, 40, 0.1, seed=1)
    plain, model = (
        HNN(structure="polynomial", degree=4),
        HNN(degree=4, hidden=[16], coordinates="momentum"),
    )
    gd.fit(plain, runs)
    gd.fit(model, runs, max_steps=800)
    assert forecast_error(model, test) < 0.5 * forecast_error(plain, test)


@pytest.mark.parametrize("rule", [Leapfrog, ImplicitMidpoint])
@pytest.mark.parametrize("order", [2, 4])
def test_symplectic_rules_show_their_order_and_keep_the_energy(rule, order):
    def path(solver, samples, step):
        system = duffing(nx.path_graph(1), damping=0, initial=[1.0, 0.0])
        (run,) = system.simulate(1, samples, step, solver=solver)
        return run.x, system.energies(run)

    exact = path("dopri5", 6, 0.2)[0]
    errors = [(path(rule(substeps, order), 6, 0.2)[0] - exact).abs().max() for substeps in (1, 2)]
    assert (errors[0] / errors[1]).log2().item() == pytest.approx(order, abs=0.2)
    drift = (path(rule(1, order), 120, 0.3)[1] - 0.625).abs()
    assert drift[60:].max() < 1.05 * drift[:60].max()


def test_the_default_rule_is_symplectic_where_that_fits():
    names = [model.solver.name for model in (HNN(), HNN(structure="general"), DHNN())]
    assert names == ["leapfrog", "implicit_midpoint", "rk4"]


def test_degrees_never_seen_get_a_warning():
    pair, ring = (duffing(graph).simulate(1, 2) for graph in (nx.path_graph(2), nx.cycle_graph(4)))
    with pytest.warns(UserWarning, match="Every training node had 1 neighbour"):
        HNN(structure="general").build(pair).predict(ring)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gd.fit(HNN(), gd.Trajectory.from_arrays(range(9), np.ones((9, 3)))), "odd number"),
        (lambda: gd.fit(DHNN(params_to="conservative"), duffing().simulate(2, 9)), "no params"),
        (
            lambda: DHNN().build(xy().simulate(2, 2)).predict(xy(alpha=0.5).simulate(1, 2)),
            "'alpha'",
        ),
        (lambda: HNN(time="discrete"), "continuous"),
        (lambda: HNN(params_to="dissipative"), "Use a DHNN"),
        (lambda: DHNN(solver="leapfrog"), "no dissipation"),
        (lambda: LDM(solver="leapfrog"), "positions and momenta"),
        (lambda: gd.adapt(LDM(), xy().simulate(1, 9)), "Only an HNN or a DHNN"),
        (lambda: gd.adapt(DHNN().build(xy().simulate(2, 2)), [], "damping"), "dissipative"),
    ],
)
def test_what_has_no_meaning_is_refused(call, message):
    with pytest.raises(gd.GraphdynError, match=message):
        call()


def test_plots_show_the_orbits_fields_and_energy(trained):
    (run,) = networks(nx.path_graph(2)).simulate(1, 40, signal="steps")
    orbit = analysis.plot_phase_portrait({"truth": run}).axes[1].lines[0]
    np.testing.assert_array_equal(orbit.get_xydata(), run.x[1])
    arrows = analysis.plot_fields(trained, run).axes[1].collections[0]
    np.testing.assert_allclose(arrows.V, -0.2 * arrows.Y, atol=0.01)
    total = analysis.plot_energy(trained, run).axes[0].lines[0]
    np.testing.assert_array_equal(total.get_ydata(), energies(trained, run).total)


def test_a_coupling_that_is_no_function_of_the_difference():
    def equations(state):
        (q, p), (j, i) = state.x.split(1, dim=1), state.edge_index
        return torch.cat([p, -q - q * gd.nn.scatter_sum(q[j] ** 2, i, len(q))], dim=1)

    system, model = System(equations, ["q", "p"], graph=nx.path_graph(2)), HNN()
    gd.fit(model, system.simulate(12, 30), max_steps=5)
    assert forecast_error(model, system.simulate(2, 60, seed=1)) < 1e-4


def test_every_other_sample_missing():
    runs, model = xy(alpha=0.5).simulate(8, 40), DHNN()
    for run in runs:
        run.x[:, 1::2] = torch.nan
    gd.fit(model, runs, max_steps=5)
    assert forecast_error(model, xy(alpha=0.5).simulate(2, 40, seed=1)) < 1e-3


def test_an_edge_weight_that_never_varied_scales_the_coupling():
    def system(weight):
        return duffing(nx.Graph([(0, 1, {"weight": weight})]), damping=0)

    model = HNN()
    gd.fit(model, system(0.5).simulate(8, 30))
    assert forecast_error(model, system(1.0).simulate(2, 40, seed=1)) < 1e-3


def test_networks_start_where_the_polynomial_ended():
    model = DHNN(structure="mechanical", coordinates="momentum", hidden=[4])
    report = gd.fit(model, xy().simulate(8, 30), max_steps=2)
    assert model.options.structure == "mechanical"
    assert report.validation_error < 1e-4


def test_adapting_without_any_drift_says_so(trained):
    with pytest.warns(UserWarning, match="has not drifted"):
        gd.adapt(
            trained,
            networks(RandomGraphs(4, 5)).simulate(4, 30, signal="steps", noise=0.01, seed=5),
            "dissipative",
        )

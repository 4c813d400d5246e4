import numpy as np
import pytest
import torch
from support import (
    A,
    B,
    Diffusion,
    diffusion_with_a_cut,
    oscillator,
    oscillators,
    ragged_runs,
    random_model,
    random_run,
    true_model,
    uneven_times,
    unit_schema,
)
from torch.autograd import gradcheck
from torch_geometric.data import Data

import graphdyn as gd
from graphdyn.data import as_runs, collate
from graphdyn.integrate import DormandPrince
from graphdyn.models import LDM

VARIANTS = [
    {},
    {"solver": "dopri5", "interpolation": "cubic"},
    {"autoencoder": "state", "latent": 3, "interpolation": "linear"},
    {"autoencoder": "state", "prediction": "projected"},
    {"autoencoder": "full"},
    {"history": 3},
]


@pytest.mark.parametrize("options", VARIANTS)
def test_ragged_graphs_give_the_same_batched_as_alone(options):
    runs = ragged_runs()
    model = random_model(runs, **options)
    for run, listed, batched in zip(
        runs, model.predict(runs), as_runs(model.predict(collate(runs))), strict=True
    ):
        alone = model.predict(run)
        assert torch.equal(alone.t, run.t)
        torch.testing.assert_close(listed.x, alone.x, rtol=0, atol=1e-10)
        torch.testing.assert_close(batched.x, alone.x, rtol=0, atol=1e-10)


@pytest.mark.parametrize("options", VARIANTS)
def test_relabelling_nodes_relabels_the_forecast(options):
    run = random_run(6, 8)
    model, order = random_model([run], **options), torch.tensor([3, 0, 5, 1, 4, 2])
    shuffled = run.replace(
        edge_index=order.argsort()[run.edge_index],
        **{key: run[key][order] for key in ("x", "u", "node_attr")},
    )
    torch.testing.assert_close(model.predict(shuffled).x, model.predict(run).x[order])


@pytest.mark.parametrize("options", VARIANTS)
def test_predict_reads_the_history_and_nothing_after_it(options):
    run = random_run(3, 9)
    model = random_model([run], **options)
    forecast, history = model.predict(run).x, model.history
    assert torch.equal(forecast[:, :history], run.x[:, :history])
    blank = run.x.index_fill(1, torch.arange(history, 9), torch.nan)
    assert torch.equal(model.predict(run.replace(x=blank)).x, forecast)
    for k in range(history):
        nudged = run.x.index_add(1, torch.tensor([k]), torch.ones_like(run.x[:, :1]))
        assert not torch.allclose(model.predict(run.replace(x=nudged)).x[:, -1], forecast[:, -1])


@pytest.mark.parametrize("options", [{}, {"autoencoder": "full"}, {"solver": "midpoint"}])
def test_a_held_input_does_not_reach_its_own_sample(options):
    run = random_run(3, 6)
    model = random_model([run], **options)
    changed = model.predict(run.replace(u=run.u.index_fill(1, torch.tensor([3]), 9.0))).x
    assert torch.equal(changed[:, :4], model.predict(run).x[:, :4])
    assert not torch.allclose(changed[:, 4], model.predict(run).x[:, 4])


@pytest.mark.parametrize(
    "options",
    [
        {"interpolation": "cubic"},
        {"history": 2, "solver": "euler"},
        {"solver": DormandPrince(rtol=1e-8, atol=1e-10)},
    ],
)
def test_gradients_reach_weights_state_inputs_parameters_and_attributes(options):
    run = random_run(2, 4)
    model = random_model([run, random_run(3, 5, seed=1)], hidden=[3], **options)
    keys, weights = ("x", "u", "params", "edge_attr", "node_attr"), dict(model.named_parameters())

    def forecast(*values):
        changed = run.replace(**dict(zip(keys, values, strict=False)))
        given = dict(zip(weights, values[len(keys) :], strict=True))
        return torch.func.functional_call(model, given, (changed,))

    inputs = [run[key].clone().requires_grad_() for key in keys] + list(weights.values())
    assert gradcheck(forecast, inputs, fast_mode=True)


def test_epoch_time_stamps_work_with_float32_states():
    exact = oscillator(uneven_times(40, 0.02))
    run = exact.replace(t=exact.t + 1.8e9, x=exact.x.float())
    forecast = true_model().float().predict(run)
    assert forecast.x.dtype == torch.float32
    assert torch.equal(forecast.t, run.t)
    np.testing.assert_allclose(forecast.x, exact.x, atol=1e-5)


def test_a_removed_edge_has_no_effect_from_then_on():
    run = diffusion_with_a_cut(cut=8)
    model = LDM(processor=Diffusion).double().build(schema=unit_schema(x=1, has_edges=True))
    forecast = model.predict(run).x
    np.testing.assert_allclose(forecast, run.x, atol=1e-5)
    assert (forecast[2, 8:] == forecast[2, 8]).all()


def test_isolated_nodes_self_loops_and_directed_edges():
    t = np.linspace(0, 1, 21)
    run = gd.Trajectory.from_start(t, [[[1.0], [0.0], [5.0], [7.0]]], edge_index=[[0, 2], [1, 2]])
    model = LDM(processor=Diffusion).double().build(schema=unit_schema(x=1, has_edges=True))
    np.testing.assert_allclose(model.predict(run).x[:, -1, 0], [1, 1 - np.exp(-1), 5, 7], atol=1e-6)


def test_a_blow_up_names_the_run_by_its_place_in_the_list():
    long, short = 100 + np.arange(200.0), np.arange(3.0)
    runs = [gd.Trajectory.from_start(t, [[x]]) for t, x in ((short, 1), (long, 0), (long, 1))]
    with pytest.raises(gd.DivergenceError, match="graph 2 blew up at t = 1"):
        true_model([[50.0]]).predict(runs)


def test_a_discrete_model_takes_rounded_stamps_and_refuses_another_step():
    t = np.arange(300) / 30
    model = random_model([oscillator(t)], time="discrete")
    rounded = oscillator(t).replace(t=torch.from_numpy(t.round(3) + 1.8e9))
    assert torch.equal(model.predict(rounded).x, model.predict(oscillator(t)).x)
    with pytest.raises(gd.DataError, match=r"own time step, 0\.0333333, but .* is 0\.0666667"):
        model.predict(oscillator(2 * t))
    with pytest.raises(gd.DataError, match="own time step"):
        model.predict(oscillator(1.02 * t[:10]))
    with pytest.raises(gd.DataError, match="step is between"):
        gd.fit(LDM(time="discrete"), oscillators(uneven=True))


def test_a_history_encoder_refuses_a_history_at_another_step():
    model = random_model(oscillators(2), history=3)
    with pytest.raises(gd.DataError, match="history encoder takes only its own time step"):
        model.predict(oscillator(0.2 * np.arange(9)))


def test_data_that_does_not_fit_the_model_is_refused():
    driven = oscillator(0.1 * np.arange(5))
    free = driven.replace(u=None)
    cases = [
        (random_model([driven]), free, r"trained with 1 input\(s\), but the data's u has 0"),
        (random_model([free]), driven, r"trained with 0 input\(s\), but the data's u has 1"),
        (random_model([driven]), driven.replace(x=driven.x[..., :1]), "2 state channel"),
        (random_model([driven]), driven.replace(edge_index=torch.zeros(2, 1).long()), "coupling"),
        (random_model([driven], history=3), driven.between(0, 2), "3 samples, but .* only 2"),
        (random_model([driven]), driven.replace(x=driven.x * np.nan), "'x0' of node 0 is missing"),
    ]
    for model, run, message in cases:
        with pytest.raises(gd.DataError, match=message):
            model.predict(run)
    with pytest.raises(gd.GraphdynError, match="no weights yet"):
        LDM().predict(driven)


def test_named_channels_are_matched_by_name():
    run = oscillator(0.1 * np.arange(5), x_names=["q", "p"], u_names=["f"])
    model, arrays = random_model([run]), run.to_arrays()
    expected = model.predict(run).x

    def named(x, x_names, u_names=("f",)):
        return gd.Trajectory.from_arrays(run.t, x, arrays["u"], x_names=x_names, u_names=u_names)

    swapped = model.predict(named(arrays["x"][..., ::-1], ["P", "Q"]))
    assert swapped.names.x == ("P", "Q")
    assert torch.equal(swapped.x.flip(2), expected)
    wider = named(arrays["x"][..., [1, 1, 0]], ["other", "p", "q"])
    assert torch.equal(model.predict(wider).x, expected)
    assert torch.equal(model.predict(named(arrays["x"], ["qTest", "pTest"], ["fTest"])).x, expected)
    with pytest.raises(gd.DataError, match=r"\['q'\] cannot be found"):
        model.predict(named(arrays["x"], ["p", "other"]))


def test_states_go_through_encode_dynamics_and_decode_in_the_users_units():
    runs = [run.replace(x=1e3 * run.x + 50, t=60 * run.t) for run in oscillators(3)]
    model = random_model(runs, autoencoder="state", latent=3, solver="euler")
    z = model.encode(Data(x=runs[0].x[:, 0], u=runs[0].u[:, 0]))
    torch.testing.assert_close(model.encode(runs[0]).x, z.x)
    z.x = z.x + 6.0 * model.dynamics(z).x
    torch.testing.assert_close(model.decode(z).x, model.predict(runs[0]).x[:, 1])


def test_the_dynamics_of_a_known_field():
    state = Data(x=torch.tensor([[1.0, 2.0]]).double(), u=torch.tensor([[3.0]]))
    np.testing.assert_allclose(true_model().dynamics(state).x.detach()[0], A @ [1, 2] + B @ [3])


def test_a_fully_observed_model_has_no_autoencoder_and_one_that_reads_u_is_projected():
    runs = oscillators(2)
    assert not LDM().build(runs).has_autoencoder
    assert LDM(autoencoder="full").build(runs).parts.projected
    assert not LDM(history=4).build(runs).parts.projected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hiden": [8]}, "Did you mean 'hidden'"),
        ({"time": "discreet"}, "Did you mean 'discrete'"),
        ({"time": "discrete", "solver": "euler"}, "no solver"),
        ({"history": 0}, "at least 1"),
        ({"hidden": 64}, "lists layer widths"),
        ({"history": 3, "autoencoder": "none"}, "z = x"),
        ({"latent": 5, "autoencoder": "none"}, "z = x"),
        ({"history": 3, "prediction": "projected"}, "erase"),
        ({"autoencoder": "full", "prediction": "free"}, "needs prediction='projected'"),
    ],
)
def test_options_without_a_meaning_are_refused(options, message):
    with pytest.raises(gd.OptionError, match=message):
        LDM(**options).build(oscillators(2))

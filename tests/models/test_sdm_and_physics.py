import numpy as np
import pytest
import torch
from support import forecast_error, oscillators

import graphdyn as gd
from graphdyn.models import SDM, PhysicsInfused
from graphdyn.nn import scatter_sum
from graphdyn.systems import RandomGraphs, System, Uniform, duffing


def first_channels(runs, count):
    return [run.replace(x=run.x[..., :count], names=gd.data.Names()) for run in runs]


@pytest.mark.parametrize(
    "options", [{}, {"processor": "gru"}, {"encoder": "stepwise", "decoder": "window"}]
)
def test_an_sdm_forecasts_from_position_alone(options):
    model = SDM(hidden=[16], history=3, **options)
    gd.fit(model, first_channels(oscillators(30), 1), stages=[gd.training.Stage("one_step", 600)])
    assert forecast_error(model, first_channels(oscillators(3, first_seed=100), 1)) < 0.03


def pendulum(state, friction=0.0):
    angle, speed = state.x.split(1, dim=1)
    gravity = state.get("constants", {}).get("g", 9.81)
    return torch.cat([speed, -gravity / state.params * (angle.sin() + friction)], dim=1)


def swings(length, angle, friction=0.0, seed=0):
    def equations(state):
        return pendulum(state, friction * state.x[:, 1:])

    system = System(
        equations, ["angle", "speed"], initial=Uniform(-angle, angle), params={"L": length}
    )
    return system.simulate(6, 80, 0.01, seed=seed)


def test_physics_sees_the_users_units_and_training_starts_from_it():
    def in_millimetres(state):
        return 1e3 * pendulum(state.clone().update({"x": (state.x - 500) / 1e3}))

    runs = [run.replace(x=1e3 * run.x + 500) for run in swings(Uniform(1, 2), 1.0)]
    assert forecast_error(PhysicsInfused(physics=in_millimetres).build(runs), runs) < 1e-7


def test_a_constant_is_learned_and_reported_in_the_users_units():
    model = PhysicsInfused(physics=pendulum, constants={"g": 5.0})
    gd.fit(model, swings(Uniform(1, 2), 1.0))
    assert model.constants["g"] == pytest.approx(9.81, rel=1e-6)


class Springs(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.alpha = torch.nn.Parameter(torch.tensor(2.0))

    def forward(self, state):
        (q, p), (j, i) = state.x.split(1, dim=1), state.edge_index
        return torch.cat([p, self.alpha * scatter_sum(q[j] - q[i], i, len(q)) - q - 0.2 * p], dim=1)


def test_a_modules_parameters_are_learned_on_graphs_and_the_users_copy_is_left_alone():
    physics, system = Springs(), duffing(hardening=0, coupling_hardening=0, alpha=0.37)
    model = PhysicsInfused(physics=physics)
    gd.fit(model, system.simulate(6, 30))
    assert model.constants["alpha"] == pytest.approx(0.37, rel=1e-5)
    assert physics.alpha.item() == 2.0


def test_a_correction_supplies_what_the_physics_lacks_on_graphs():
    model = PhysicsInfused(physics=Springs(), hidden=[16, 16])
    gd.fit(model, duffing().simulate(24, 40), max_steps=500)
    assert forecast_error(model, duffing(RandomGraphs(40, 40)).simulate(1, 40, seed=1)) < 0.02


def test_known_factors_carry_a_correction_to_other_parameters():
    model = PhysicsInfused(physics=lambda state, r: pendulum(state, r), corrections=1)
    gd.fit(model, swings(1.0, 0.3, friction=0.1))
    assert forecast_error(model, swings(Uniform(2, 5), 2.0, friction=0.1, seed=1)) < 1e-6


def test_discrete_physics_gives_the_next_state():
    runs = [
        gd.Trajectory.from_arrays(np.arange(20), 10 + x0 * 0.9 ** np.arange(20))
        for x0 in (1, -2, 3)
    ]
    model = PhysicsInfused(
        physics=lambda state: 10 + state.constants["a"] * (state.x - 10),
        constants={"a": 0.5},
        time="discrete",
    )
    gd.fit(model, runs)
    assert model.constants["a"] == pytest.approx(0.9, rel=1e-7)


def test_a_hidden_state_supplies_a_force_with_memory():
    def known(state):
        q, p = state.x[:, :2].split(1, dim=1)
        return torch.cat([p, state.u - q], dim=1)

    def whole(state):
        _, p, h = state.x.split(1, dim=1)
        return torch.cat([known(state) - h * torch.tensor([0, 0.8]), p - 1.5 * h], dim=1)

    def runs(count, seed):
        return first_channels(
            System(whole, list("qph"), ["u"]).simulate(count, 60, 0.1, signal="steps", seed=seed), 2
        )

    model = PhysicsInfused(physics=known, hidden_states=1, hidden=[16])
    gd.fit(model, runs(24, 0), stages=[gd.training.Stage("one_step", 1000, lr=0.01)])
    assert forecast_error(model, runs(4, 1)) < 0.01


def test_physics_of_the_wrong_shape_is_refused():
    with pytest.raises(gd.OptionError, match=r"shaped like x"):
        gd.fit(PhysicsInfused(physics=lambda state: state.x[:, 0]), oscillators(2))


def test_physics_with_a_float32_matrix():
    matrix = torch.tensor([[0.0, 1.0], [-1.0, 0.0]])
    model = PhysicsInfused(physics=lambda state: state.x @ matrix.T)
    gd.fit(model, oscillators(), max_steps=10)
    assert forecast_error(model, oscillators(2, first_seed=100)) < 1e-4

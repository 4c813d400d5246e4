from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import forecast_error

import graphdyn as gd
from graphdyn.data import k_folds
from graphdyn.models import KM, LFM
from graphdyn.systems import System


@given(st.lists(st.integers(6, 30), min_size=1, max_size=6), st.integers(2, 5))
def test_each_sample_is_held_out_once_and_never_trains_in_that_fold(lengths, count):
    runs = [
        gd.Trajectory.from_arrays(np.arange(n), 100 * k + np.arange(n))
        for k, n in enumerate(lengths)
    ]

    def samples(part):
        assert all((run.x.diff(dim=1) == 1).all() for run in part)
        return sorted(value for run in part for value in run.x.flatten().tolist())

    folds = k_folds(runs, count)
    assert samples([run for _, held in folds for run in held]) == samples(runs)
    assert all(samples(training + held) == samples(runs) for training, held in folds)


def test_a_grid_search_finds_the_lift_that_closes_the_system():
    system = System(
        lambda s: torch.cat([-s.x[:, :1], s.x[:, :1] ** 2 - 3 * s.x[:, 1:]], 1), ["a", "b"]
    )
    space = {"lift": ["none", "polynomial"], "time": ["continuous", "discrete"]}
    result = gd.tune(LFM, system.simulate(12, 20), space, stages=["linear"])
    assert [trial.options["lift"] for trial in result.trials] == ["polynomial"] * 2 + ["none"] * 2
    assert forecast_error(result.model, system.simulate(2, 20, seed=1)) < 1e-7
    assert "polynomial" in str(result).splitlines()[1]


def test_a_random_search_over_time_blocks_of_one_record_is_seeded():
    x = [0.3]
    for _ in range(150):
        x.append(3.9 * x[-1] * (1 - x[-1]))
    run = gd.Trajectory.from_arrays(np.arange(len(x)), x)
    family = partial(KM, time="discrete", kernel=gd.nn.kernels.Gaussian(1.0))
    space = {"ridge": lambda generator: 10 ** generator.uniform(-9, 1)}
    first, second = (gd.tune(family, run, space, trials=4, horizon=3, seed=1) for _ in range(2))
    assert first.trials == second.trials
    ridges = [trial.options["ridge"] for trial in first.trials]
    assert ridges == sorted(ridges)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"lfit": ["none"]}, "Did you mean 'lift'"),
        ({"lift": "none"}, "list of values"),
        ({"rank": abs}, "number of trials"),
    ],
)
def test_a_bad_space_is_refused_before_any_fit(space, message):
    with pytest.raises(gd.OptionError, match=message):
        gd.tune(LFM, gd.Trajectory.from_arrays(np.arange(9), np.arange(9)), space)

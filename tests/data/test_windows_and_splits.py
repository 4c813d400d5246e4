import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import ragged_runs, random_model

import graphdyn as gd
from graphdyn.data import Schema, Windows, split
from graphdyn.data.gaps import bridge_gaps
from graphdyn.data.splits import cut_at_pauses

LENGTHS = st.lists(st.integers(2, 40), min_size=1, max_size=8)


def counting_runs(lengths):
    """x tells the run and the sample."""
    return [
        gd.Trajectory.from_arrays(np.arange(length), 1000.0 * index + np.arange(length))
        for index, length in enumerate(lengths)
    ]


@given(LENGTHS, st.integers(2, 12))
def test_a_window_never_leaves_its_run(lengths, length):
    runs = [run.replace(observed=run.x > -1) for run in counting_runs(lengths)]
    batch = Windows(runs).draw(50, length, torch.Generator().manual_seed(0))
    for x, observed in zip(batch.x[..., 0], batch.observed[..., 0], strict=True):
        assert (x[observed].diff() == 1).all()
        assert observed.sum() == min(length, lengths[int(x[0] // 1000)])


def test_a_window_holds_the_same_fields_as_a_slice_of_its_run():
    model = random_model(ragged_runs())
    prepared = [model.prepare(run) for run in gd.data.TrajectoryDataset(ragged_runs())]
    batch = Windows(prepared).cut(torch.tensor([1, 2]), torch.tensor([3, 5]), 4)
    first, second = prepared[1].between(3, 7), prepared[2].between(5, 9)
    for key in ("t", "x", "u", "edge_attr", "edge_mask", "node_attr", "params"):
        assert torch.equal(batch[key], torch.cat([first[key], second[key]]))
    assert torch.equal(batch.edge_index, torch.cat([first.edge_index, second.edge_index + 5], 1))


@given(LENGTHS, st.integers(0, 9))
def test_a_split_uses_each_sample_once(lengths, seed):
    runs = counting_runs(lengths)
    training, validation = split(runs, 0.2, seed)

    def samples(part):
        return sorted(value for run in part for value in run.x.flatten().tolist())

    assert samples(training + validation) == samples(runs)
    assert min(run.num_samples for run in training + validation) >= 2


def test_many_runs_are_held_out_whole_and_one_run_by_its_end():
    assert [run.num_samples for run in split(counting_runs([30] * 10), 0.2)[1]] == [30, 30]
    (training,), (validation,) = split(counting_runs([100]), 0.2)
    assert (training.t[-1], validation.t[0]) == (79, 80)


def test_a_pause_cuts_a_run():
    t = np.concatenate([np.arange(20), 500 + np.arange(30)])
    assert [part.num_samples for part in cut_at_pauses(gd.Trajectory.from_arrays(t, t))] == [20, 30]


def test_gaps_are_bridged_along_real_time():
    x = torch.tensor([np.nan, 1.0, np.nan, 5.0, np.nan])[None, :, None]
    t = torch.tensor([[0.0, 1.0, 2.0, 5.0, 6.0]])
    assert bridge_gaps(x, t).flatten().tolist() == [1, 1, 2, 5, 5]


@pytest.mark.parametrize("noise", [0.0, 0.2])
def test_the_time_scale_of_a_sine_is_its_inverse_angular_frequency(noise):
    t = np.arange(20_000) * 1e-3
    x = 7 * (np.sin(5 * t) + noise * np.random.default_rng(0).normal(size=len(t)))
    assert Schema.of([gd.Trajectory.from_arrays(t, x)]).time_scale == pytest.approx(0.2, rel=0.1)

import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_runs, oscillator, ragged_runs, random_run

import graphdyn as gd

T = 0.5 * np.arange(5)


def numbered(*shape):
    return np.arange(np.prod(shape), dtype=float).reshape(shape)


@pytest.fixture
def read(tmp_path):
    def read(arrays, suffix=".npz", **options):
        path = tmp_path / f"runs{suffix}"
        if suffix == ".npz":
            np.savez(path, **arrays)
        else:
            scipy.io.savemat(path, arrays, appendmat=False)
        return [run.to_arrays() for run in gd.load(path, **options)]

    return read


def test_our_own_files_keep_everything(tmp_path):
    runs = [*ragged_runs(), oscillator(T, x_names=["q", "p"], t_name="time")]
    runs[0].x = runs[0].x.float()
    gd.save(tmp_path / "runs.npz", runs)
    assert_same_runs(gd.load(tmp_path / "runs.npz"), runs)
    gd.save(tmp_path / "named.npz", runs[-1])
    assert gd.load(tmp_path / "named.npz", x="p")[0].x.tolist() == runs[-1].x[..., 1:].tolist()


@pytest.mark.parametrize(("nodes", "samples"), [(1, 4), (2, 2), (3, 5), (4, 4)])
def test_the_arrays_of_one_run_load_as_that_run(tmp_path, nodes, samples):
    run = random_run(nodes, samples)
    np.savez(tmp_path / "run.npz", **run.to_arrays())
    assert_same_runs(gd.load(tmp_path / "run.npz"), [run])


@pytest.mark.parametrize("t", [T, np.tile(T, (3, 1))])
@pytest.mark.parametrize("u", [numbered(5, 1), numbered(3, 5, 1), numbered(3, 5)])
def test_runs_along_the_first_axis(read, t, u):
    runs = read({"t": t, "x": numbered(3, 5, 2), "u": u, "p": numbered(3, 1)})
    assert runs[2]["x"][:, 0].tolist() == numbered(3, 5, 2)[2].tolist()
    assert runs[2]["u"].ravel().tolist() == u.ravel()[-5:].tolist()
    assert (runs[2]["t"].tolist(), runs[2]["params"].tolist()) == (T.tolist(), [2.0])


def test_node_major_columns_with_a_changing_adjacency_matrix(read):
    adj = np.zeros((2, 5, 3, 3))
    adj[1, :2, 0, 2] = 0.7
    first, second = read({"x": numbered(2, 5, 6), "u": numbered(2, 5, 3), "adj": adj})
    assert second["x"][0].tolist() == [[30, 31], [32, 33], [34, 35]]
    assert second["u"][0].tolist() == [[15], [16], [17]]
    assert (first["edge_index"].size, second["edge_index"].tolist()) == (0, [[0], [2]])
    assert second["edge_mask"].ravel().tolist() == [True, True, False, False, False]
    assert second["t"].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("choice", [{"runs": "trial_*"}, {"runs": ["trial_0", "trial_1"]}])
def test_one_array_for_each_run_with_a_list_of_pairs(read, choice):
    arrays = {"trial_0": numbered(5, 4, 3), "trial_1": numbered(7, 4, 3)}
    arrays["bones"] = np.array([[1, 0], [2, 1], [1, 2]])
    runs = read(arrays, dt=0.1, edges="bones", undirected=True, **choice)
    assert [run["x"].shape for run in runs] == [(5, 4, 3), (7, 4, 3)]
    assert runs[1]["edge_index"].T.tolist() == [[1, 0], [2, 1], [1, 2], [0, 1]]


@pytest.mark.parametrize("suffix", [".mat", ".MAT"])
def test_matlab_vectors_either_way_round_and_in_structs(read, suffix):
    arrays = {"t": T[:, None], "rig": {"y": 2 * T[None], "v": 3 * T[:, None]}, "h": 0.5}
    for time in ({}, {"dt": "h"}):
        (run,) = read(arrays, suffix, x="rig.y", u="rig.v", **time)
        assert (run["x"].ravel() == 2 * run["t"]).all()
        assert (run["u"].ravel() == 3 * T).all()


def test_matlab_cells_are_runs_and_nodes_count_from_one(read):
    states, times = np.empty(2, object), np.empty(2, object)
    states[:], times[:] = [numbered(2, 5), numbered(2, 4)], [T, T[:4]]
    runs = read({"Y": states, "Time": times}, ".mat", x="Y")
    assert runs[1]["x"][:, 0].tolist() == numbered(2, 4).T.tolist()
    graph = {"t": T, "x": numbered(5, 3, 2), "edge_index": [[1, 1, 2], [2, 3, 3]]}
    assert read(graph, ".mat")[0]["edge_index"].tolist() == [[0, 0, 1], [1, 2, 2]]


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"t": T, "y": T}, {}, "No array is called 'x' .there are: t, y"),
        ({"t": T, "pos": T}, {"x": "poss"}, "Did you mean 'pos'"),
        ({"x": T}, {}, "give the time step"),
        ({"t": T, "x": numbered(4, 2)}, {}, r"5 samples, but 'x' has shape \[4, 2\]"),
        ({"t": T, "x": numbered(5, 5, 2)}, {}, r"may be \[T, N, F\] or \[runs, T, F\]"),
        ({"t": T, "x": numbered(3, 5, 2), "p": numbered(2, 1)}, {}, "3 runs, but 'p' has 2"),
        ({"x": numbered(9, 3, 2)}, {"dt": 1}, r"may be \[T, N, F\]"),
        ({"t": T, "x": numbered(3, 5, 2), "p": numbered(3)}, {}, "one value for each"),
        ({"t": T, "x": np.array(list("abcde"))}, {}, "real numbers"),
        ({"t": T, "x": numbered(5, 4), "adj": np.eye(3)}, {}, "3 nodes cannot share"),
    ],
)
def test_faulty_or_ambiguous_arrays_get_their_cause(read, arrays, options, message):
    with pytest.raises(gd.DataError, match=message):
        read(arrays, **options)


def test_a_state_called_p_is_no_parameter(read):
    assert "params" not in read({"t": T, "q": T, "p": T}, x=["q", "p"])[0]


@given(st.floats(0, 0.95), st.sampled_from([".npz", ".mat"]))
def test_a_cut_off_file_is_refused(tmp_path_factory, place, suffix):
    path = tmp_path_factory.mktemp("cut") / f"runs{suffix}"
    arrays = {"t": T, "x": numbered(5, 2)}
    np.savez(path, **arrays) if suffix == ".npz" else scipy.io.savemat(path, arrays)
    path.write_bytes(path.read_bytes()[: int(place * path.stat().st_size)])
    with pytest.raises(gd.DataError):
        gd.load(path)

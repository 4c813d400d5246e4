import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

from graphdyn.nn import gather, scatter, scatter_max, scatter_sum

INDEX = torch.tensor([0, 0, 2, 2, 2, 3])


@pytest.fixture(params=["native", "torch-scatter"])
def rows(request, monkeypatch):
    if request.param == "native":
        monkeypatch.setattr(scatter, "segment_coo", None)
    else:
        pytest.importorskip("torch_scatter")
        monkeypatch.setattr(scatter, "_FEWEST_ROWS", 1)
    rows = torch.randn(6, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    assert scatter._sorted_sum_pays(rows, INDEX) == (request.param != "native")
    return rows


@pytest.mark.parametrize("index", [INDEX, INDEX.flip(0)])
def test_sums_match_numpy(rows, index):
    expected = np.zeros((5, 4))
    np.add.at(expected, index.numpy(), rows.numpy())
    np.testing.assert_allclose(scatter_sum(rows, index, 5), expected)


def test_first_and_second_derivatives_are_right(rows):
    def energy(rows):
        return gather(scatter_sum(rows.sin(), INDEX, 5), INDEX) ** 3

    assert gradcheck(energy, rows.requires_grad_(), check_forward_ad=True)
    assert gradgradcheck(energy, rows)


def test_the_jacobian_by_torch_func_is_the_incidence_matrix(rows):
    jacobian = torch.func.jacfwd(lambda rows: scatter_sum(rows, INDEX, 5))(rows)
    assert torch.equal(jacobian[:, 0, :, 0], (torch.arange(5)[:, None] == INDEX).double())


def test_the_maximum_of_no_rows_is_minus_infinity():
    largest = scatter_max(-torch.arange(6.0)[:, None], INDEX, 4)
    assert largest.flatten().tolist() == [0, -np.inf, -2, -5]


def test_a_torch_scatter_that_fails_to_load_does_not_stop_graphdyn(tmp_path):
    (tmp_path / "torch_scatter.py").write_text("raise OSError('undefined symbol')")
    code = (
        "import torch; from graphdyn.nn import scatter_sum\n"
        "print(scatter_sum(torch.ones(20000, 4), torch.zeros(20000).long(), 1)[0, 0].item())"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.strip() == "20000.0"

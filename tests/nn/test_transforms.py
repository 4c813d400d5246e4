import numpy as np
import pytest
import torch

import graphdyn as gd
from graphdyn.nn.transforms import POD, Chain, Delay, DiffusionMap, Fourier, Polynomial, Radial

X = torch.from_numpy(np.random.default_rng(0).normal(3, 2, (200, 3)))


@pytest.mark.parametrize(
    "transforms",
    [
        [POD(3)],
        [Polynomial(3)],
        [Polynomial(2, include_state=False)],
        [Fourier()],
        [Radial(5), POD(8)],
    ],
)
def test_the_inverse_gives_x_back(transforms):
    chain = Chain(transforms).fit(X[:150])
    torch.testing.assert_close(chain.inverse(chain(X[150:])), X[150:])


def test_lifts_hold_their_functions():
    fourier = Chain([Fourier(2, period=4.0)]).fit(X[:, :1])(torch.tensor([[1.0]]))
    np.testing.assert_allclose(fourier[0], [1, 1, 0, 0, -1], atol=1e-12)
    standard = torch.tensor([[-1.0, -1.0], [1.0, 1.0]])
    assert Chain([Polynomial(2)]).fit(standard)(torch.tensor([[2.0, 3.0]])).tolist() == [
        [2, 3, 4, 6, 9]
    ]


def test_a_delay_gives_its_newest_sample_back():
    assert Chain([Delay(3)]).inverse(torch.arange(6.0)[None]).tolist() == [[4, 5]]


def test_pod_keeps_the_modes_that_hold_the_energy_or_stand_above_the_noise():
    generator = np.random.default_rng(0)
    left = np.linalg.qr(np.column_stack([np.ones(300), generator.normal(size=(300, 3))]))[0][:, 1:]
    right = np.linalg.qr(generator.normal(size=(40, 3)))[0].T
    x = torch.from_numpy(left * [10, 5, 0.01] @ right)
    assert Chain([POD(energy=0.99)]).fit(x)(x).shape[1] == 2
    noisy = x + torch.from_numpy(generator.normal(0, 0.01, x.shape))
    assert Chain([POD()]).fit(noisy)(x).shape[1] == 2


def test_diffusion_coordinates_of_an_unevenly_sampled_circle_are_its_harmonics():
    def ring(angle):
        return torch.stack([angle.cos(), angle.sin(), 0 * angle], dim=1)

    even = torch.linspace(0, 2 * torch.pi, 401).double()[:-1]
    chain = Chain([DiffusionMap(2)]).fit(ring(even + 0.5 * even.sin()))
    new = ring(even + 0.001)
    z = chain(new)
    assert (
        torch.linalg.lstsq(new[:, :2], z, driver="gelsd").residuals.sum() < 1e-3 * z.square().sum()
    )
    assert (chain.inverse(z) - new).abs().max() < 0.01


def test_an_oversized_lift_is_refused():
    with pytest.raises(gd.OptionError, match="limit is 5000"):
        Chain([Polynomial(6)]).fit(torch.zeros(5, 30))

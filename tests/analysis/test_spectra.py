import networkx as nx
import numpy as np
import pytest
import torch
from support import A, B, oscillator, oscillators, true_model

import graphdyn as gd
from graphdyn import analysis
from graphdyn.analysis import linearise, spectrum
from graphdyn.models import LFM, PhysicsInfused
from graphdyn.systems import System, duffing


def test_frequency_damping_and_modes_of_a_known_oscillator():
    found = spectrum(true_model())
    np.testing.assert_allclose(found.frequencies, np.sqrt(0.99) / (2 * np.pi))
    np.testing.assert_allclose(found.damping_ratios, 0.1)
    for value, mode in zip(found.eigenvalues, found.modes[:, 0], strict=True):
        np.testing.assert_allclose(A @ mode, value * mode, atol=1e-12)
    assert str(found).splitlines()[1].split() == ["0.15836", "0.1", "-0.1"]


def test_a_nonlinear_model_linearises_about_a_point_in_the_users_units():
    def pendulum(state):
        return torch.cat([state.x[:, 1:], 2 * state.u - 4 * state.x[:, :1].sin()], dim=1)

    model = PhysicsInfused(physics=pendulum).build(oscillators(2))
    linear = linearise(model, gd.Trajectory.from_arrays([0], [[np.pi / 3, 5.0]], [1.0]))
    np.testing.assert_allclose(linear.A, [[0, 1], [-2, 0]], atol=1e-12)
    np.testing.assert_allclose(linear.B, 2 * B, atol=1e-12)
    np.testing.assert_allclose(linear.C, np.eye(2), atol=1e-12)
    np.testing.assert_allclose(linear.drift, [5, 2 - 2 * 3**0.5])


def test_a_networks_frequencies_follow_its_laplacian():
    graph, model = nx.path_graph(4), LFM()
    runs = duffing(graph, hardening=0, coupling_hardening=0, damping=0).simulate(6, 30)
    gd.fit(model, runs)
    expected = np.sqrt(1 + 0.5 * nx.laplacian_spectrum(graph)).repeat(2) / (2 * np.pi)
    np.testing.assert_allclose(np.sort(spectrum(model, runs[0]).frequencies), expected, atol=1e-8)


def test_eigenfunctions_evolve_by_their_eigenvalues_and_rebuild_x():
    t = 0.1 * np.arange(50)
    free = true_model(A, solver="dopri5").predict(gd.Trajectory.from_start(t, [[1.0, 0.5]]))
    run, model = free.replace(x=3 * free.x + 7), LFM()
    gd.fit(model, run)
    found = spectrum(model)
    amplitudes = found.eigenfunctions(run)
    np.testing.assert_allclose(
        amplitudes, amplitudes[0] * np.exp(np.outer(t, found.eigenvalues)), atol=1e-5
    )
    np.testing.assert_allclose(amplitudes @ found.modes[:, 0] + 7, run.x[0], atol=1e-5)


def test_residuals_tell_true_koopman_modes_from_spurious_ones():
    def equations(state):
        a, b = state.x.split(1, dim=1)
        return torch.cat([-0.5 * a, -3 * (b - a**2)], dim=1)

    runs, model = System(equations, ["a", "b"]).simulate(30, 20), LFM(lift="polynomial")
    gd.fit(model, runs)
    found = spectrum(model)
    assert len(found) == 5
    np.testing.assert_allclose(found.filtered(runs, 1e-6).eigenvalues, [-0.5, -1, -3], atol=1e-6)


def test_inputs_do_not_count_against_a_mode_but_a_wrong_eigenvalue_does():
    runs = oscillators(3, uneven=True)
    assert spectrum(true_model()).scored(runs).residuals.max() < 1e-5
    wrong = true_model(np.hstack([A - np.eye(2), B]))
    assert spectrum(wrong).scored(runs).residuals.min() > 0.05


def tone(frequency=0.7, amplitude=3.0):
    t = 0.1 * np.arange(1001)
    phase = 2 * np.pi * frequency * t
    return gd.Trajectory.from_arrays(
        t, amplitude * np.stack([np.cos(phase), np.sin(phase)], axis=1)
    )


def tone_spectrum():
    model = LFM(time="discrete")
    gd.fit(model, tone())
    return spectrum(model)


def test_the_pseudospectrum_of_a_rotation_is_the_distance_to_its_eigenvalues():
    found, points = tone_spectrum(), np.array([[0.0, 1.0], [0.5j, -1 + 1j]])
    expected = np.abs(points[..., None] - np.exp([0.14j * np.pi, -0.14j * np.pi])).min(axis=2)
    np.testing.assert_allclose(found.snapshots(tone()).pseudospectrum(points), expected, atol=1e-8)


def test_the_measure_of_a_tone_peaks_at_its_frequency_and_holds_its_power():
    frequencies = np.linspace(0, 5, 2001)
    density = tone_spectrum().snapshots(tone()).measure(frequencies, width=0.02)
    assert frequencies[density.argmax()] == pytest.approx(0.7)
    assert density.mean() * 5 == pytest.approx(4.5, rel=1e-3)


def test_plots_show_the_spectrum():
    found = tone_spectrum().scored(tone())
    points = analysis.plot_spectrum(found).axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(points, [[0.7, 0]] * 2, atol=1e-8)
    assert analysis.plot_modes(found).axes[0].get_ylabel() == "frequency 0.7"
    marks = analysis.plot_pseudospectrum(found, tone(), resolution=8).axes[0].lines[-1]
    np.testing.assert_allclose(marks.get_xdata(), np.cos(0.14 * np.pi))
    curve = analysis.plot_measure(found, tone()).axes[0].lines[0]
    assert curve.get_xdata()[curve.get_ydata().argmax()] == pytest.approx(0.7, abs=0.01)


def test_uneven_steps_have_no_pseudospectrum():
    run = oscillator(np.array([0, 0.1, 0.3, 0.35]))
    with pytest.raises(gd.DataError, match="one time step"):
        spectrum(true_model()).snapshots(run).pseudospectrum([1.0])

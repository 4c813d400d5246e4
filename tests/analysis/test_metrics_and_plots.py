import numpy as np
import pytest
from support import oscillator, random_run, true_model

import graphdyn as gd
from graphdyn.analysis import evaluate, nrmse, plot_forecast, rmse
from graphdyn.analysis.plots import save_figure


def run(*values):
    return gd.Trajectory.from_arrays(np.arange(len(values)), values)


def test_errors_are_pooled_over_runs_and_skip_gaps():
    truth, forecast = [run(9, 1, np.nan), run(9, 3)], [run(0, 4, 100), run(0, -1)]
    assert rmse(forecast, truth, skip=1) == pytest.approx(12.5**0.5)
    assert nrmse(forecast, truth, skip=1) == pytest.approx(12.5**0.5)
    with pytest.raises(gd.DataError, match="differ in shape"):
        rmse(forecast, truth[::-1])


def test_an_evaluation_has_the_trivial_forecasts_beside_the_model():
    evaluation = evaluate(true_model([[0.0]]), run(np.nan, 1, 4, 5))
    assert evaluation.model.rmse == evaluation.hold.rmse == pytest.approx(12.5**0.5)
    assert evaluation.mean.rmse == pytest.approx(20.5**0.5)
    assert evaluate(true_model([[0.0]]), run(1, 4, 5), skip=2).model.rmse == 4


def test_a_plot_shows_the_values_under_the_users_names(tmp_path):
    truth = oscillator(np.arange(5.0), x_names=[r"$\oops$", "p"], t_name="time (s)")
    forecast = truth.replace(x=2 * truth.x)
    figure = plot_forecast(forecast, truth)
    assert [axes.get_ylabel() for axes in figure.axes] == [r"$\oops$", "p"]
    assert figure.axes[1].get_xlabel() == "time (s)"
    np.testing.assert_array_equal(figure.axes[1].lines[1].get_ydata(), forecast.x[0, :, 1])
    save_figure(figure, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_large_graph_is_shown_by_three_nodes():
    large = random_run(1001, 3)
    titles = [axes.get_title() for axes in plot_forecast(large, large).axes]
    assert titles[:3] == ["node 0", "node 500", "node 1000"]

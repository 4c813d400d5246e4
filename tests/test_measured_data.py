"""The main job on public recordings, which GRAPHDYN_DATA points to."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

DATA = Path(os.environ.get("GRAPHDYN_DATA", ""))
pytestmark = pytest.mark.skipif(not DATA.name, reason="GRAPHDYN_DATA is not set")


def train_and_evaluate(folder, path, training, test):
    def graphdyn(*arguments):
        command = [sys.executable, "-m", "graphdyn", *map(str, arguments)]
        return subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"})

    graphdyn("train", path, *training.split(), "--out", folder)
    return json.loads(graphdyn("evaluate", folder, path, *test.split(), "--json"))


def test_cascaded_tanks_beats_a_linear_model(tmp_path):
    path = DATA / "cascaded_tanks" / "dataBenchmark.csv"
    scores = train_and_evaluate(tmp_path, path, "--x yEst --u uEst --dt Ts", "--x yVal --u uVal")
    assert scores["rmse"] < 0.45


def test_a_running_skeleton_beats_standing_still(tmp_path):
    training = (
        "--runs trial_[01245] --edges bones --undirected --dt 1/120 --history 4 --max-steps 60"
    )
    path = DATA / "cmu_mocap" / "run_subject9.npz"
    scores = train_and_evaluate(tmp_path, path, training, "--runs trial_[378]")
    assert scores["rmse"] < 0.5 * scores["baselines"]["hold"]["rmse"]

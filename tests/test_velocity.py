import numpy as np
import pytest
from scenes import run, small

from flocktrack.flock.motion import VelocityEstimate


@pytest.mark.parametrize("seed", range(60))
def test_whatever_came_before_velocity_comes_back_to_what_the_places_show(seed):
    rng, estimate = np.random.default_rng(seed), VelocityEstimate()
    step, time_s, place = 1 / rng.choice([1, 5, 12.5, 25, 60]), 0.0, 0j
    for _ in range(rng.integers(1, 40)):
        time_s, place = time_s + step, place + complex(*rng.normal(size=2)) * 10 ** rng.uniform(-2, 2)
        estimate.update(time_s, place, rng.random() < 0.3, 0.25)
    true = complex(*rng.normal(size=2)) * 10 ** rng.uniform(-1, 1.5)
    found = [estimate.update(time_s + k * step, place + k * step * true, False, 0.25) for k in range(1, 60)]
    assert found[5 + int(0.4 / step) :] == pytest.approx([true] * (54 - int(0.4 / step)))


@pytest.mark.parametrize("announced", [False, True])
def test_a_jump_of_the_centre_is_no_travel(announced):
    estimate = VelocityEstimate()
    found = [estimate.update(k / 25, k / 25 + 3j * (k >= 20), announced and k == 20, 0.25) for k in range(40)]
    assert found[1:] == pytest.approx([1] * 39)


def test_a_flock_that_walks_in_gets_its_true_speed(tmp_path):
    results, truth, _ = run(small(arrival=2, duration=12, fps=25, animals=8), tmp_path)
    speeds = np.hypot(*(truth["centre"][200:] - truth["centre"][190:-10]).T) / 0.4
    assert np.abs([result.flock.speed for result in results[200:]] - speeds).max() < 0.2

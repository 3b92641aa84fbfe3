import numpy as np
import pytest

from pertinent import FitError, InputError, ssr
from pertinent.ssr import network, perceptrons


def wave(n=150):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 2 * np.pi, (n, 2))
    return X, 4 * np.sin(X[:, 0]) + rng.normal(size=n), 4 * np.sin(X[:, 0])


def test_forward_pass_matches_the_reference(ssr_reference):
    reference = ssr_reference("perceptron")
    for case in reference["cases"]:
        data, theirs = reference["data"][case["data"]], case["sisireg"]
        model = ssr.perceptron(data["X"], data["y"], epochs=0)
        assert len(model.weights[0]) == data["H"]
        model = model.changed(weights=tuple(np.array(theirs[name]) for name in ("W0", "W1", "W2")))
        np.testing.assert_allclose(model.predict(data["X"]), theirs["predict"], atol=1e-9)


def test_a_step_is_the_true_gradient_for_any_widths():
    rng, widths = np.random.default_rng(1), np.array([3, 5, 2, 4, 1])
    flat, inputs = rng.normal(size=widths[1:] @ widths[:-1]), rng.normal(size=(1, 3))

    def output(weights):
        return perceptrons._outputs(perceptrons._layers(weights, widths), inputs)[0]

    expected = [(output(flat + h) - output(flat - h)) / 2e-6 for h in 1e-6 * np.eye(len(flat))]
    moved = flat.copy()
    network.step(moved, widths, inputs, 0, 0.125, 8.0)
    np.testing.assert_allclose(moved - flat, expected, atol=1e-8)


@pytest.mark.parametrize("criterion", ["lse", "ps", "ps_lse", "ps_l1"])
def test_each_criterion_learns_the_wave_and_ignores_the_idle_input(criterion):
    X, y, truth = wave()
    model = ssr.perceptron(X, y, criterion=criterion, rng=0)
    assert np.sqrt(np.mean((model.predict(X) - truth) ** 2)) < 0.7
    for shares in (model.importance(), model.importance(X)):
        assert shares.sum() == pytest.approx(1)
        assert 0 <= shares[1] < 0.1


@pytest.mark.parametrize("name", ["lse", "ps", "ps_lse"])
def test_an_external_criterion_reproduces_the_compiled_one(name):
    X, y, _ = wave(40)
    criterion = ssr.Criterion(name, (X - X.min(axis=0)) / np.ptp(X, axis=0), threshold=3)
    own = ssr.ExternalCriterion(criterion.loss, lambda i, y, f: criterion.factors(y, f)[i])
    settings = {"epochs": 5, "rate": 0.1, "rng": 2, "hidden": (6, 3), "threshold": 3}
    np.testing.assert_allclose(
        ssr.perceptron(X, y, criterion=own, **settings).losses,
        ssr.perceptron(X, y, criterion=name, **settings).losses,
    )


def test_the_bend_penalty_spares_planes_and_its_pull_is_its_derivative():
    rng = np.random.default_rng(3)
    X, f = rng.uniform(size=(60, 2)), rng.normal(size=60)
    criterion = ssr.Criterion("ps_l1", X, threshold=99, penalty=0.5)
    assert criterion.loss(f, 1 + X @ [2, -3]) == pytest.approx(0, abs=1e-9)
    slopes = [
        (criterion.loss(f, f + h) - criterion.loss(f, f - h)) / 2e-7 for h in 1e-7 * np.eye(60)
    ]
    np.testing.assert_allclose(criterion.pull(f), -np.array(slopes), atol=1e-5)


def test_units_do_not_matter_and_training_resumes():
    X, y, _ = wave(60)
    settings = {"criterion": "lse", "epochs": 10, "rng": 0}
    model = ssr.perceptron(X, y, **settings)
    other = ssr.perceptron(X * [1e9, 1e-3], y * 1e-38, **settings)
    np.testing.assert_allclose(other.predict(X * [1e9, 1e-3]) / 1e-38, model.predict(X))
    assert not model.converged
    assert ssr.perceptron(X, y, start=model, **settings).losses[0] == pytest.approx(model.loss)


def test_training_ends_at_zero_loss():
    X, y, _ = wave()
    model = ssr.perceptron(X, y, criterion="ps", threshold=19, rng=0)
    assert model.converged
    assert model.losses[-1] == 0 < model.losses[:-1].min()


def test_bad_settings():
    X, y, _ = wave(30)
    with pytest.raises(InputError, match="Did you mean 'ps_l1'"):
        ssr.perceptron(X, y, criterion="ps_l2")
    with pytest.raises(FitError, match="diverged"):
        ssr.perceptron(X, y, criterion=ssr.ExternalCriterion(lambda y, f: 1, lambda *_: np.nan))

import numpy as np
import pytest
from click.testing import CliRunner

import pertinent as pt
from pertinent.cli import main
from pertinent.studies.training import boost, select_training
from pertinent.toys import blobel
from pertinent.toys import blobel_training as paper
from pertinent.unfolding import LearnedPrior, identify_response

HEAD = """
[data]
file = "pairs.npz:data"
counts = true
[identify]
truths = "pairs.npz:truths"
recos = "pairs.npz:recos"
truth_bins = "pairs.npz:true_limits"
"""
REST = """
freedom = "samples"
folds = 10
select = { keep = 60, models = "pairs.npz:models" }
boost = { recos = "pairs.npz:spares", level = 0.3 }
[advise_binning]
[unfold]
method = { kind = "LearnedPrior", shapes = "pairs.npz:truths", neighbours = 32 }
[trial]
truth = "pairs.npz:truth"
recos = "pairs.npz:runs"
[check_refolding]
simulated = "pairs.npz:refolded"
parameters = 3
"""


@pytest.fixture
def arrays(tmp_path):
    rng = np.random.default_rng(0)
    parameters, expected = paper.draw_parameters(100, rng), paper.expected(blobel.NOMINAL)
    recos = rng.poisson(paper.expected(parameters), (3, 100, 70))
    arrays = {
        "data": rng.poisson(expected),
        "truths": 5000 * blobel.contents(parameters),
        "recos": recos[0],
        "spares": recos[1:],
        "true_limits": blobel.TRUTH_EDGES,
        "models": ["odd", "even"] * 50,
        "truth": 5000 * blobel.contents(),
        "runs": rng.poisson(expected, (20, 70)),
        "refolded": rng.poisson(10 * expected),
    }
    np.savez(tmp_path / "pairs.npz", **arrays)
    return arrays


def run(folder, text):
    (folder / "analysis.toml").write_text(text)
    return CliRunner().invoke(
        main, ["run", str(folder / "analysis.toml"), "-o", str(folder / "out")]
    )


def test_the_file_gives_what_python_gives_and_all_is_reported(tmp_path, arrays):
    outcome = run(tmp_path, HEAD + REST)
    assert outcome.exit_code == 0, outcome.output
    results, data = pt.read(tmp_path / "out" / "result.json"), pt.Measurement.counts(arrays["data"])
    kept = select_training(data, arrays["recos"], keep=60, models=arrays["models"]).kept
    truths = arrays["truths"][kept]
    spares = [iter(own) for own in arrays["spares"].swapaxes(0, 1)[kept]]
    plain = identify_response(truths, arrays["recos"][kept], freedom="samples", folds=10)
    response = boost(plain, lambda i, rng: (truths[i], next(spares[i])), level=0.3, rounds=2)
    assert len(response.training) > 60
    np.testing.assert_allclose(results["identify"].matrix, response.matrix)
    direct = pt.unfold(data, response, LearnedPrior(arrays["truths"], neighbours=32))
    np.testing.assert_allclose(results["unfold"].interval(), direct.interval())
    assert results["trial"].runs == 20 and results["check_refolding"].p_value > 0.01
    page = (tmp_path / "out" / "report.html").read_text()
    for words in ("by boosting", "spectra kept", "The learned prior", "total error", "refined"):
        assert words in page


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('freedom = "sample"', "Did you mean 'samples'"),
        ("select = { kep = 5 }", "Did you mean 'keep'"),
        ('boost = { recos = "pairs.npz:runs" }', "recos needs the shape (rounds, 100, 70)"),
    ],
)
def test_mistakes_are_named(tmp_path, arrays, line, message):
    outcome = run(tmp_path, HEAD + line)
    assert outcome.exit_code == 1 and message in outcome.output

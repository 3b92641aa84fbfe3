import runpy

import numpy as np
import pytest
from click.testing import CliRunner

import pertinent as pt
from pertinent.cli import main


def invoke(*arguments, fails=False):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output


@pytest.fixture
def points(tmp_path):
    rng = np.random.default_rng(0)
    table = rng.uniform(0, 6, (80, 3))
    table[:, 2] = 4 * np.sin(table[:, 0]) + rng.normal(size=80)
    np.savetxt(tmp_path / "points.csv", table, delimiter=";", header="t;u;level", comments="")
    return tmp_path / "points.csv", table


def test_smooth_gives_what_python_gives(points, tmp_path):
    path, table = points
    output = invoke(
        "smooth", path, "-x", "T", "-y", "3", "--threshold", "auto", "-o", tmp_path / "o"
    )
    expected = pt.ssr.curve(table[:, 0], table[:, 2], threshold="auto")
    assert "extrema: 2; converged" in output
    np.testing.assert_allclose(
        pt.io.read_array(f"{tmp_path}/o/smooth.csv:smoothed"), expected.values
    )
    stored = pt.read(f"{tmp_path}/o/result.json:smooth")
    np.testing.assert_allclose(stored.predict([1.0, 2.0]), expected.predict([1.0, 2.0]))


@pytest.mark.parametrize("kind", ["surface", "perceptron"])
def test_smooth_over_two_columns(points, tmp_path, kind):
    invoke("smooth", points[0], "-x", "t", "-x", "u", "--kind", kind, "-o", tmp_path / "o")
    assert kind in (tmp_path / "o/report.html").read_text().lower()


def test_smooth_does_not_guess_among_three_columns(points):
    assert "t, u and level" in invoke("smooth", points[0], fails=True)


def test_smooth_asks_if_only_the_second_column_is_sorted(tmp_path):
    rows = "".join(f"{(7 * i) % 5},{i}\n" for i in range(12))
    (tmp_path / "a.csv").write_text("rate,time\n" + rows)
    assert "Say which to smooth" in invoke("smooth", tmp_path / "a.csv", fails=True)
    assert "'rate' against 'time'" in invoke("smooth", tmp_path / "a.csv", "-x", "time")


def test_signs_of_a_fit(points, tmp_path):
    (tmp_path / "a.toml").write_text(
        '[data]\nfile = "points.csv"\nx = "t"\nvalues = "level"\nerrors = 1.0\n'
        '[fit]\nmodel = "a"\n[signs]\n'
    )
    assert "Sign tests: failed" in invoke(
        "run", tmp_path / "a.toml", "-o", tmp_path / "o", "--no-report"
    )


def test_the_dose_example_finds_its_field(tmp_path, request):
    invoke("example", "dose", tmp_path / "e")
    invoke("run", tmp_path / "e/analysis.toml", "-o", tmp_path / "o")
    field = runpy.run_path(request.config.rootpath / "examples/dose/generate.py")["field"]()
    truth = field.fluence @ pt.neutron.ambient_coefficients().averaged(field.edges)
    for name in ("dose", "by SSR"):
        found = pt.read(f"{tmp_path}/o/result.json:{name}").ambient_dose
        assert found.lower < 3600e-6 * truth < found.upper
    page = (tmp_path / "o/report.html").read_text()
    assert "18in" in page
    assert "ladder of thresholds" in page


def test_dose_from_published_tables(shared, tmp_path):
    (tmp_path / "a.toml").write_text(
        '[dose]\nresponse = "response_tiara.csv"\nreadings = "measured_tiara.csv"\n'
        'rows = {shield = "Concrete", proton_MeV = 68}\nrelative_error = 0.05\n'
        'method = {kind = "MAXED", chi2 = 0.5}\n'
        'default = "iso_reference_spectra.csv:ISO_ref_Cf252_2"\n'
        'training = {file = "trs403_spectra.csv", columns = "t4-1*"}\n'
        'coefficients = {"Hp(10)" = "trs403_group_coefficients.csv:Hp10_0"}\n'
    )
    arguments = ("run", tmp_path / "a.toml", "--data", shared / "data/neutron", "--no-report")
    output = invoke(*arguments, "-o", tmp_path / "o")
    assert output.count("Neutron field from 5 readings") == 2
    assert "Hp(10)" in output


def test_the_dose_verb_gives_what_its_analysis_file_gives(cli, tmp_path):
    cli("example", "dose", ".")
    counts = zip(*map(pt.io.read_table("readings.csv").text, (1, 2)), strict=True)
    rows = "".join(f"{name}\t{100 * float(rate):.0f}\t100\n" for name, rate in counts)
    (tmp_path / "readings.csv").write_text("sphere\tcounts\ttime (s)\n" + rows)
    (tmp_path / "a.toml").write_text(
        '[dose]\nresponse = "response.csv"\nreadings = "readings.csv"\nrelative_error = 0.03\n'
        'exclude = "5in"\ndose_unit = "uSv/h"\n'
    )
    options = "--relative-error", "3%", "--exclude", '5"', "--dose-unit", "uSv/h"
    short = cli("dose", "readings.csv", "response.csv", *options).stdout
    assert "from 9 readings" in short
    assert cli("run", "a.toml", "--no-report").stdout.startswith(short)
    assert "a --relative-error" in cli("dose", "readings.csv", "response.csv", "--no-counts").stderr

from pathlib import Path

import pytest

import pertinent as pt


@pytest.fixture
def peelle(cli):
    Path("two.csv").write_text("x;value;error\n1;1,0;0,1\n2;1,5;0,1\n")
    return lambda *more: cli("fit", "two.csv", *more, "--relative", "--norm", 0.2)


def test_peelles_problem_in_one_line(peelle):
    assert "1.25 ± 0.27" in peelle("mu").stdout
    assert "0.88 ± 0.22" in peelle("mu", "--published").stdout
    assert [file.name for file in Path().iterdir()] == ["two.csv"]


def test_options_reach_the_fit(peelle):
    options = ["--fix", "b=0", "--bound", "a=:1.1", "--prior", "a=1.2,3", "-s", "a=1"]
    assert peelle("a + b * x", *options, "--ensemble", 10, "-o", "out").exit_code == 0
    stored = pt.read("out/result.json")
    assert stored["fit"].values == {"a": 1.1, "b": 0}
    assert stored["fit"].setup.priors[0].covariance == 9
    assert len(stored["ensemble"].estimates) + stored["ensemble"].failed == 10
    assert Path("out/report.html").exists()


def test_mistakes_speak_of_options_and_not_of_tables(peelle):
    assert "NAME=LOW:HIGH" in peelle("mu", "--bound", "mu=3").stderr
    message = peelle("mu", "--values", "valeu").stderr
    assert "'value'" in message
    assert "[data]" not in message


def test_a_normalisation_may_be_typed_in_percent(cli, peelle):
    def fitted(norm):
        return cli("fit", "two.csv", "mu", "--relative", "--norm", norm)

    assert fitted("20%").stdout == peelle("mu").stdout
    assert "0.05 or 5%" in fitted(20).stderr
    assert "twice" in peelle("mu", "-s", "mu=1", "-s", "mu=2").stderr


def test_remedies_name_the_options_of_the_verb(cli):
    Path("a.csv").write_text("Zeit;Rate;Streuung\n0;9,5;1\n1;6,1;1\n2;3,2;1\n")
    assert "with --x, --values, --errors." in cli("fit", "a.csv", "a").stderr
    message = cli("fit", "a.csv", "a", "--values", "rate").stderr
    assert "--errors or --covariance, or say --counts" in message

import dataclasses

import pytest

from benchmarks import runner
from benchmarks.harness import Command, Race


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({}, "met"),
        ({"target": 5}, "**too slow**"),
        ({"theirs": lambda: (4.0, 0)}, "**answers differ**"),
        ({"most_megabytes": 1}, "**too much memory**"),
    ],
)
def test_a_race_is_judged_on_speed_agreement_and_memory(monkeypatch, changes, verdict):
    monkeypatch.setattr(
        runner, "timed", lambda job, *_, **__: job()
    )  # each side states its own time
    race = Race(
        "job",
        "small",
        lambda: (1.0, len(bytes(3_000_000))),
        "peer",
        lambda: (4.0, 3_000_000),
        int.__eq__,
    )
    row = runner.race_row(dataclasses.replace(race, **changes))
    assert (row[2], row[4], row[5], row[-1]) == ("1 s", "4 s", "4×", verdict)


def test_one_area_is_rewritten_and_the_others_stay():
    page = "# Title\n\nMethod.\n"
    for area, text in [("b", "old b"), ("a", "old a"), ("b", "new b")]:
        page = runner.with_section(page, area, text, ["a", "b"])
    assert page == (
        "# Title\n\nMethod.\n\n<!-- generated: a -->\nold a\n\n<!-- generated: b -->\nnew b\n"
    )


def test_a_command_reports_its_own_memory():
    idle, busy = Command("-c", "print(1)"), Command("-c", "x = b'1' * 80_000_000")
    assert idle() == "1\n"
    assert busy.megabytes() - idle.megabytes() == pytest.approx(80, abs=12)

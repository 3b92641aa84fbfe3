import pytest
from click.testing import CliRunner

from pertinent.cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command in a scratch folder. An exception that is not ours fails the test."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)

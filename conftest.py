from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data that lies beside the checkout."""
    folder = Path(__file__).resolve().parent.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return folder


@pytest.fixture(autouse=True)
def _examples_write_to_scratch(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))

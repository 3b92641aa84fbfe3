import json

import pytest


@pytest.fixture(scope="session")
def ssr_reference(shared):
    """What sisireg and bssunfold return, by the name of the file."""
    return lambda name: json.loads((shared / "reference" / "ssr" / f"{name}.json").read_text())

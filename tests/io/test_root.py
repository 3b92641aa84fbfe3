from pathlib import Path

import hist
import numpy as np
import pytest
import uproot

import pertinent as pt
from pertinent.io import read_array, read_histogram, read_response

OBJECTS = Path(__file__).parent / "data" / "objects.root"
COUNTS = f"{OBJECTS}:folder/list/inner/counts"


def codes(data):
    return {finding.code for finding in data.findings}


def test_vectors_and_matrices():
    assert read_array(f"{OBJECTS}:vector").tolist() == [1, 2, 3]
    assert read_array(f"{OBJECTS}:matrix").tolist() == [[1, 2, 3], [4, 5, 6]]
    data = pt.read(f"{OBJECTS}:vector", covariance="symmetric")
    assert np.asarray(data.covariance()).tolist() == [[4, 1, 2], [1, 5, 3], [2, 3, 6]]


def test_graphs():
    graph = pt.read(f"{OBJECTS}:graph")
    assert (graph.x.tolist(), graph.errors.tolist()) == ([1, 2, 4], [0.1, 0.2, 0.3])
    uneven = pt.read(f"{OBJECTS}:uneven")
    assert uneven.bins.edges[0].tolist() == [0.5, 1.5, 2.5, 5.5]
    assert uneven.errors == pytest.approx(5) and "asymmetric_errors" in codes(uneven)
    assert pt.read(f"{OBJECTS}:uneven", asymmetric="mean").errors == pytest.approx(4)
    assert pt.read(f"{OBJECTS}:uneven", asymmetric="larger").errors == pytest.approx(7)


def test_polygons_cubes_and_profiles():
    polygons = pt.read(f"{OBJECTS}:polygons")
    assert (polygons.values.tolist(), polygons.errors.tolist()) == ([7, 2], [5, 2])
    assert polygons.bins.high.tolist() == [[1, 2], [3, 1]]
    cube = pt.read(f"{OBJECTS}:cube")
    filled = cube.bins.locate([[1.5, 2.5, 0.5]])
    assert cube.values[filled] == cube.errors[filled] == cube.errors.sum() == 3
    profile = pt.read(f"{OBJECTS}:profile")
    assert (profile.values[0], profile.errors[0]) == pytest.approx((2, 0.5**0.5))


@pytest.mark.parametrize("reference", [COUNTS, f"{OBJECTS}:bare_graph"])
def test_errors_are_never_invented(reference):
    with pytest.raises(pt.InputError, match="stores no errors"):
        pt.read(reference)


def test_flow_bins_are_explicit():
    def counts(**keys):
        return pt.read(COUNTS, counts=True, **keys)

    assert counts().values.tolist() == [2, 1] and "flow_left_out" in codes(counts())
    assert not counts(flow="drop").findings
    assert counts(flow="add").values.tolist() == [3, 3]
    assert counts(flow="keep").values.tolist() == [1, 2, 1, 2]
    assert counts(flow="keep").bins.edges[0].tolist() == [-np.inf, 0, 1, 2, np.inf]
    assert read_histogram(COUNTS).values(flow=True).tolist() == [1, 2, 1, 2]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("vecter", "Did you mean 'vector'"),
        ("folder", "as in 'folder/list'"),
        ("folder/list/x", "'inner'"),
    ],
)
def test_a_wrong_name_says_what_there_is(name, message):
    with pytest.raises(pt.InputError, match=message):
        read_array(f"{OBJECTS}:{name}")


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_order_of_a_grid_is_inferred_or_asked_for(tmp_path, order):
    variances = np.array([[1.0, 4, 9], [16, 25, 100]])
    grid = hist.Hist.new.Reg(2, 0, 2).Reg(3, 0, 3).Weight()
    grid[...] = np.stack([np.full((2, 3), 50.0), variances], axis=-1)
    path, edges = tmp_path / "grid.root", np.arange(7.0)
    with uproot.recreate(path) as file:
        file["data"] = grid
        file["bare"] = grid.values(), edges[:3], edges[:4]
        file["cov"] = np.diag(variances.ravel(order)), edges, edges
    assert pt.read(f"{path}:data", covariance="cov").errors ** 2 == pytest.approx(variances.ravel())
    with pytest.raises(pt.InputError, match="fastest"):
        pt.read(f"{path}:bare", covariance="cov")
    told = pt.read(f"{path}:bare", covariance="cov", fastest="x" if order == "F" else "y")
    assert told.errors**2 == pytest.approx(variances.ravel())
    assert "covariance_unused" in codes(pt.read(f"{path}:data"))


@pytest.mark.parametrize("kind", ["mktree", "mkrntuple"])
def test_a_tree_gives_the_response_of_its_events(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("pertinent.io.trees._CHUNK", 300)
    rng = np.random.default_rng(0)
    true, weight = rng.uniform(0, 3, (2, 1000))
    seen, passed = true + rng.normal(0, 0.3, 1000), rng.random(1000) < 0.8
    with uproot.recreate(tmp_path / "mc.root") as file:
        getattr(file, kind)("events", {"true": true, "seen": seen, "w": weight, "passed": passed})
    bins = {"truth_bins": [0, 1, 2, 3], "reco_bins": [0, 1, 2, 3]}
    tree = f"{tmp_path}/mc.root:events"
    response = read_response(
        tree, truth="true", reco="seen", weights="w", is_selected="passed", **bins
    )
    direct = pt.Response.from_events(true, np.where(passed, seen, np.nan), weights=weight, **bins)
    np.testing.assert_allclose(np.asarray(response), np.asarray(direct))
    np.testing.assert_array_equal(read_array(f"{tree}/w"), weight)

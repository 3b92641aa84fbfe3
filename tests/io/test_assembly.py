import numpy as np
import pytest

import pertinent as pt

Y, E = np.array([10.0, 20, 40]), np.array([1.0, 2, 3])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "d.csv").write_text("energy,y,err,j1,j2\n1,10,1,1,0\n2,20,2,-1,1\n3,40,3,0,2\n")
    np.savetxt("cov.txt", np.diag(E**2) + 0.01 * (1 - np.eye(3)))
    return tmp_path


def test_all_four_kinds_of_source():
    shifts, correlation = np.array([[1.0, 0], [-1, 1], [0, 2]]), [[1, 0.5], [0.5, 1]]
    read = pt.read(
        "d.csv",
        x="energy",
        sources={
            "stat": "err",
            "count": {"poisson": True},
            "norm": {"shifts": 5, "percent": True},
            "reduction": {"shifts": "j1,j2", "slopes": ["j2", "j1"], "correlation": correlation},
            "flux": {"covariance": "cov.txt", "relative": True, "scale": 1e-4},
        },
    )
    built = pt.Measurement(
        Y,
        {
            "stat": pt.Independent(E),
            "count": pt.Poisson(),
            "norm": pt.Shared(0.05, relative=True),
            "reduction": pt.Shared(shifts, slopes=shifts[:, ::-1], correlation=correlation),
            "flux": pt.Matrix(np.loadtxt("cov.txt") * 1e-4, relative=True),
        },
    )
    assert list(read.uncertainty) == list(built.uncertainty) and list(read.columns) == [
        "x",
        "energy",
    ]
    np.testing.assert_allclose(read.covariance(2 * Y).dense(), built.covariance(2 * Y).dense())


def test_stored_errors_count_once():
    norm = {"norm": {"shifts": 0.1, "relative": True}}
    assert pt.read("d.csv", sources=norm).errors == pytest.approx(np.hypot(E, Y / 10))
    for keys in ({"covariance": "cov.txt"}, {"sources": {"all": {"covariance": "cov.txt"}}}):
        data = pt.read("d.csv", **keys)
        assert data.errors == pytest.approx(E) and data.quoted == pytest.approx(E)


@pytest.mark.parametrize(
    "keys", [{}, {"covariance": "cov.txt"}, {"counts": True}, {"relative": True}]
)
def test_scale_is_a_change_of_units(keys):
    one, other = pt.read("d.csv", **keys), pt.read("d.csv", scale=1e-38, **keys)
    np.testing.assert_allclose(
        other.covariance(3 * other.values).dense() * 1e76, one.covariance(3 * Y).dense()
    )


@pytest.mark.parametrize(
    "select", ["1:", "1, 2", [1, 2], [False, True, True], {"energy": [2, np.inf]}]
)
def test_select(select):
    data = pt.read("d.csv", covariance="cov.txt", select=select)
    assert data.values.tolist() == [20, 40] and data.covariance().dense().tolist() == [
        [4, 0.01],
        [0.01, 9],
    ]


def test_smearing_and_its_true_bins():
    np.savetxt("a.txt", [[0.9, 0.1, 0], [0, 0.2, 0.8]])
    with pytest.raises(pt.InputError, match="transpose = true"):
        pt.read("d.csv", smearing="a.txt")
    data = pt.read(
        "d.csv",
        smearing={"matrix": "a.txt", "transpose": True, "offset": "j2", "truth_bins": [0, 1, 2]},
    )
    assert data.predict([10, 10]).values == pytest.approx([9, 4, 10])


def test_a_flat_list_over_a_grid():
    keys = {
        "values": [1, 2, 3, 4, 5, 6],
        "errors": [6, 5, 4, 3, 2, 1],
        "bins": {"p": [0, 1, 2], "q": [0, 1, 2, 3]},
    }
    data = pt.read(fastest="x", **keys)
    assert data.values.tolist() == [1, 3, 5, 2, 4, 6] and (data.values + data.errors == 7).all()


def test_npz_by_its_usual_names_and_never_a_pickle():
    np.savez(
        "d.npz", data=Y, cov=np.diag(E**2), edges=[0, 1, 2, 4], odd=np.array([{}], dtype=object)
    )
    data = pt.read("d.npz")
    assert data.errors.tolist() == E.tolist() and data.bins.volumes.tolist() == [1, 1, 2]
    with pytest.raises(pt.InputError, match=r"d\.npz:odd"):
        pt.read("d.npz:odd")


def test_sammy(folder):
    rows = [(200.0, 0.9, 0.05), (100.0, 0.5, 0.13)]
    (folder / "t.twenty").write_text(
        "".join(f"{e:20.16f}{y:20.18f}{s:20.18f}\n" for e, y, s in rows)
    )
    idc = (
        "Number of data-reduction parameters = 2\n\nFree-format partial derivatives\n"
        "100 0.05 0 0.04\n200 0.03 0.02 0\n\nUncertainties on data-reduction parameters\n2 3\n\n"
        "Correlation for data-reduction parameters\n"
    )
    (folder / "t.idc").write_text(idc + "0.5\n")
    for path in ("t.twenty", "t.idc"):
        np.testing.assert_allclose(
            pt.read(path).covariance().dense(), [[0.0025, 0.0024], [0.0024, 0.0169]]
        )
    for keys in ({}, {"covariance": "t.idc"}):
        sloped = pt.read("t.twenty", sources={"reduction": {"slopes": [[1, 0], [0, 1]]}}, **keys)
        assert sloped.uncertainty["reduction"].slopes.tolist() == [[1, 0], [0, 1]]
    assert list(pt.read("t.twenty", errors="errors").uncertainty) == ["total"]
    (folder / "t.idc").write_text(idc)
    with pytest.raises(pt.InputError, match="cut short"):
        pt.read("t.twenty")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"covarience": "cov.txt"}, "Did you mean 'covariance'"),
        ({"errors": "eror"}, "Did you mean 'err'"),
        ({"covariance": "cow.txt"}, "no file cow.txt"),
        ({"errors": "cov.txt"}, "Give it as covariance"),
        ({"errors": "j1"}, "use shifts"),
        ({"correlation": "cov.txt"}, "give it as covariance"),
        ({"covariance": np.eye(2)}, "must be 3 × 3"),
        ({"relative": "yes"}, "true or false"),
        ({"sources": {"a": {"shift": 1}}}, "sources.a: Unknown key 'shift'"),
        ({"sources": {"a": {"errors": 1, "shifts": 1}}}, "not both"),
        ({"select": "0:21"}, "from 3 rows"),
        ({"bins": "energy"}, "upper edge"),
        ({"errors": True}, "takes numbers"),
        ({"flow": "ignore"}, "'drop'"),
    ],
)
def test_mistakes_name_the_key_and_the_remedy(keys, message):
    with pytest.raises(pt.InputError, match=message):
        pt.read("d.csv", **keys)


@pytest.mark.parametrize(
    "keys",
    [
        {"proportional": True},
        {"covariance": "cov.txt", "proportional": True},
        {"sources": {"total": {"shifts": "j1,j2", "proportional": True}}},
    ],
)
def test_proportional_errors_follow_the_prediction(keys):
    data = pt.read("d.csv", **keys)
    fixed = {k: v for k, v in keys.items() if k == "covariance"}
    if "sources" in keys:
        fixed = {"sources": {"total": {"shifts": "j1,j2"}}}
    at_data = pt.read("d.csv", **fixed).covariance().dense()
    ratios = np.array([2.0, 1, 0.5])
    np.testing.assert_allclose(
        data.covariance(Y * ratios).dense(), at_data * np.outer(ratios, ratios)
    )


def test_a_value_of_zero_has_no_proportional_error():
    with pytest.raises(pt.InputError, match="bin 1"):
        pt.read(values=[1, 0], errors=1, proportional=True)


def test_rebin():
    data = pt.read("d.csv", bins={"e": [0, 1, 2, 4]}, rebin=[0, 2, 4])
    assert data.values.tolist() == [30, 40] and data.errors**2 == pytest.approx([5, 9])
    assert data.bins.names == ("e",)


@pytest.mark.parametrize(
    ("source", "errors", "warned"),
    [
        ({}, 30, True),
        ({"relative": True}, 30, False),
        ({"relative": False}, 30, False),
        ({}, 0.1, False),
    ],
)
def test_a_fraction_given_as_an_amount_is_noticed(tmp_path, source, errors, warned):
    (tmp_path / "a.csv").write_text(f"x,y,error\n1,900,{errors}\n2,800,{errors}\n")
    data = pt.read(tmp_path / "a.csv", sources={"flux": {"shifts": 0.05, **source}})
    assert ("negligible_shift" in [finding.code for finding in data.findings]) == warned

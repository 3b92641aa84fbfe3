import shutil
import zipfile

import numpy as np
import pytest
import yaml

import pertinent as pt
from pertinent.io import yaml_text

BINS = [{"low": 0, "high": 1}, {"low": 1, "high": 3}]


def variable(name, rows):
    return {
        "header": {"name": name},
        "values": [r if isinstance(r, dict) else {"value": r} for r in rows],
    }


def table(path, independent, *dependent):
    content = {
        "independent_variables": [variable(*pair) for pair in independent],
        "dependent_variables": [variable(f"v{i}", rows) for i, rows in enumerate(dependent)],
    }
    path.write_text(yaml.safe_dump(content))
    return path


def with_errors(tmp_path, *errors):
    rows = [
        {"value": value, "errors": each} for value, each in zip(["1e1", 20], errors, strict=True)
    ]
    return table(tmp_path / "t.yaml", [("x", BINS)], rows)


def test_labels_become_sources(tmp_path):
    def row(sign):
        sizes = {"stat": 1, "sys,lumi": "5%", "jes": sign, "sys": 2, "total": 2.5}
        return [{"label": label, "symerror": size} for label, size in sizes.items()]

    path = with_errors(tmp_path, row(1), row(-1))
    data = pt.read(path)
    assert data.covariance(2 * data.values).dense().tolist() == [[7, 1], [1, 10]]
    assert data.quoted.tolist() == [2.5, 2.5]
    assert sum(finding.code == "correlation_assumed" for finding in data.findings) == 2
    told = pt.read(
        path, sources={"sys": {"shared": True}, "jes": False, "sys,lumi": {"shared": False}}
    )
    assert told.covariance().dense().tolist() == [[5.25, 4], [4, 6]]
    assert not any(finding.code == "correlation_assumed" for finding in told.findings)


def test_a_one_sided_error(tmp_path):
    data = pt.read(
        with_errors(
            tmp_path,
            [{"asymerror": {"plus": 0.155, "minus": ""}}],
            [{"asymerror": {"plus": "", "minus": -0.2}}],
        )
    )
    assert data.errors.tolist() == [0.155, 0.2]
    assert "one_sided_errors" in {finding.code for finding in data.findings}


def test_variations_give_the_mean_of_their_outer_products(tmp_path):
    up, down = np.array([3.0, 2.0]), np.array([-1.0, 2.0])
    rows = (
        [{"label": "jes", "asymerror": {"plus": float(p), "minus": float(m)}}]
        for p, m in zip(up, down, strict=True)
    )
    expected = (np.outer(up, up) + np.outer(down, down)) / 2
    np.testing.assert_allclose(pt.read(with_errors(tmp_path, *rows)).covariance().dense(), expected)


def test_missing_values_leave_the_matrix_too(tmp_path):
    values = table(tmp_path / "t.yaml", [("x", [1, 2, 3])], [5, "-", 7])
    data = pt.read(values, covariance=np.diag([1.0, 4, 9]))
    assert (data.values.tolist(), data.x["x"].tolist(), data.errors.tolist()) == (
        [5, 7],
        [1, 3],
        [1, 3],
    )


@pytest.mark.parametrize("places", [[0, 1], [1, 2], BINS, ["0-1", "1-3"], ["first", "another"]])
@pytest.mark.parametrize("pairs", [[(0, 0), (0, 1), (1, 0), (1, 1)], [(0, 0), (1, 1), (1, 0)]])
def test_matrices_by_index_edges_or_label(tmp_path, places, pairs):
    matrix = [[4, 1], [1, 9]]
    axes = [(name, [places[pair[side]] for pair in pairs]) for side, name in enumerate("ij")]
    covariance = table(tmp_path / "c.yaml", axes, [matrix[i][j] for i, j in pairs])
    data = pt.read(table(tmp_path / "t.yaml", [("x", BINS)], [10, 20]), covariance=covariance)
    assert data.covariance().dense().tolist() == matrix


def test_a_matrix_follows_the_edges_in_two_dimensions(tmp_path):
    cells = [(p, q) for q in BINS for p in BINS[::-1]]
    values = table(
        tmp_path / "t.yaml", [(n, [c[i] for c in cells]) for i, n in enumerate("pq")], [1, 2, 3, 4]
    )
    order = [2, 0, 3, 1]
    axes = [(n, [cells[k][i] for k in order]) for i, n in enumerate("pq")]
    covariance = table(tmp_path / "c.yaml", axes * 2, [(k + 1) ** 2 for k in order])
    data = pt.read(values, covariance=covariance)
    assert data.bins.ndim == 2 and data.errors.tolist() == [1, 2, 3, 4]


def test_a_matrix_of_other_bins_is_refused(tmp_path):
    other = [{"low": 0, "high": 2}, {"low": 2, "high": 5}]
    covariance = table(tmp_path / "c.yaml", [("i", other), ("j", other)], [1, 1])
    with pytest.raises(pt.InputError, match="no entry for bin 0"):
        pt.read(table(tmp_path / "t.yaml", [("x", BINS)], [10, 20]), covariance=covariance)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_archives_that_wrap_a_folder(tmp_path, kind):
    (folder := tmp_path / "release").mkdir()
    with_errors(folder, [{"symerror": 1}], [{"symerror": 2}])
    (folder / "submission.yaml").write_text("comment: a\n---\nname: Table 1\ndata_file: t.yaml\n")
    archive = shutil.make_archive(tmp_path / "a", kind, tmp_path, "release")
    assert pt.read(f"{archive}:table1").errors.tolist() == pt.read(folder).errors.tolist() == [1, 2]


def test_a_submission_reads_only_its_own_folder(tmp_path):
    with_errors(tmp_path, [{"symerror": 1}], [{"symerror": 2}])
    (folder := tmp_path / "release").mkdir()
    (folder / "submission.yaml").write_text("name: Table 1\ndata_file: ../t.yaml\n")
    with pytest.raises(pt.InputError, match="lacks"):
        pt.read(folder)


def test_our_yaml_is_that_of_pyyaml():
    text = "a: &x [1, {b: 2}]\nc: *x\nd: &y {e: ''}\nf: {<<: *y, g: h}\n---\n- |\n  text\n"
    shared = ["1", {"b": "2"}]
    first = {"a": shared, "c": shared, "d": {"e": ""}, "f": {"e": "", "g": "h"}}
    assert yaml_text.documents(text.encode(), "t") == [first, ["text\n"]]


def test_limits(tmp_path, monkeypatch):
    path = tmp_path / "t.yaml"
    levels = "".join(f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(12))
    for text, message in [("a0: &a0 x\n" + levels, "aliases"), ("[" * 100_000, "nested")]:
        path.write_text(text)
        with pytest.raises(pt.InputError, match=message):
            pt.read(path)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.yaml", " " * 2**21)
    monkeypatch.setattr("pertinent.io.disk.MOST_BYTES", 2**20)
    with pytest.raises(pt.InputError, match=r"Unpacked.* the limit is 1 MiB"):
        pt.read(tmp_path / "a.zip")


def test_one_table_of_a_submission_knows_of_the_matrix_beside_it(tmp_path):
    path = with_errors(tmp_path, [{"symerror": 1}], [{"symerror": 2}])
    index = "name: A\ndata_file: t.yaml\n---\nname: Correlation matrix\ndata_file: c.yaml\n"
    (tmp_path / "submission.yaml").write_text(index)
    assert "'c.yaml'" in pt.read(path).findings[0].message

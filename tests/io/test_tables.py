import numpy as np
import openpyxl
import pytest

import pertinent as pt
from pertinent.io import Files, read_array, read_table
from pertinent.io.table_bulk import plain_table
from pertinent.io.table_text import Dialect, parse_tables


@pytest.fixture
def saved(tmp_path):
    def save(text, name="table.txt", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


def spelled(rng, numbers):
    """The table as someone might save it, by a seeded choice of each habit."""

    def pick(*options):
        return options[rng.integers(len(options))]

    separator = pick(",", ", ", ";", "\t", " ", "    ", " | ", "|")
    comma = "," not in separator and pick(True, False)
    form, exponent = pick("{!r}", "{:.17e}", "{:+.17e}"), pick("e", "E", "D")
    quote = pick("", "", '"')

    def cell(number):
        return (
            quote
            + form.format(number).replace("e", exponent).replace(".", "," if comma else ".")
            + quote
        )

    header = pick(["x", "y", "error"], ["X", "Value", "ERROR"], ["x", "data", "sigma"], None)
    lines = list(
        pick([], ["Cross sections of run 7, preliminary", ""], ["# made in 2021; 3 columns"])
    )
    lines += [pick("", "# ") + separator.join(header)] if header else []
    for row in numbers.tolist():
        lines += [separator.join(map(cell, row))] + (
            [pick("", "# note 2")] if rng.random() < 0.1 else []
        )
    end = pick("\n", "\r\n", "\r")
    return end.join(lines + list(pick([], [""], ["", "End of table"]))), pick(
        "utf-8", "utf-8-sig", "utf-16"
    )


@pytest.mark.parametrize("seed", range(150))
def test_any_spelling_gives_the_same_numbers(saved, seed):
    rng = np.random.default_rng(seed)
    rows = 1200 if seed % 15 == 0 else rng.integers(2, 12)
    numbers = np.abs(rng.normal(size=(rows, 3))) * 10.0 ** rng.integers(-40, 20, 3)
    numbers[:, 1] *= rng.choice([-1, 1], rows)
    text, encoding = spelled(rng, numbers)
    data = pt.read(saved(text, encoding=encoding))
    np.testing.assert_array_equal(
        np.stack([data.x, data.values, data.uncertainty["total"].sigma], 1), numbers
    )


@pytest.mark.parametrize("seed", range(100))
def test_damage_gives_numbers_or_an_input_error(saved, seed):
    rng = np.random.default_rng(seed)
    characters = list(spelled(rng, rng.random((5, 3)))[0])
    for _ in range(rng.integers(1, 6)):
        slip = ["", "", *',;"\n\t -e%#|±x'][rng.integers(15)]
        characters[rng.integers(len(characters))] = slip
    try:
        assert np.isfinite(pt.read(saved("".join(characters))).values).all()
    except pt.InputError as error:
        assert "table.txt" in str(error) and "\n" not in str(error)


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("1.5D-3", 1.5e-3),
        ("1.234567+5", 123456.7),
        ("0.1234-105", 0.1234e-105),
        ("−2.5", -2.5),
        ("1,234.5", 1234.5),
        ("1 234,5", 1234.5),
        ("1.234,5", 1234.5),
        ("2.5×10^-3", 2.5e-3),
    ],
)
def test_spellings_of_one_number(saved, cell, number):
    assert read_array(f"{saved(f'a;b{chr(10)}1;{cell}')}:b") == [number]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,5\n2,25\n", 'separator="," or decimal=","'),
        ("x;y;err\n1;1,234;2\n2;2,500;3\n", "decimal="),
        ("x;y;err\n1;1,5;0.25\n", "both decimal points"),
        ("x,y,err\n1,2,3\n2,,3\n3,4,5\n", "line 3: column 'y' has an empty cell"),
        ("x,y,err\n1,2,3\n2,abc,3\n3,4,5\n", "line 3: column 'y' has 'abc'"),
        ("x,y,err\n1,O.5,3\n2,1,3\n3,4,5\n", "line 2: column 'y' has 'O.5'"),
        ("1 2 3\n2 3\n3 4 5\n", "line 2: there are 2 cells"),
        ("x,y,err\n1,2,3\n2,3,4\n3,4", "line 4: there are 2 cells"),
        ("1 2 3 4\n2 3 4 5\n", "not clear which"),
        ("x,data,value,err\n1,2,3,4\n", "not clear which"),
        ("0 5 1\n1 6 1\n2 0 0\n", "bins='1'"),
        ("x y\n1 2\n2 3\n", "stores no errors"),
        ("x,y,stat,syst\n1,5,1,\n2,6,1,\n", "line 2: column 'syst' has an empty cell"),
        ("x;counts\n1;1.520\n2;87\n", 'decimal=","'),
        ("x,y,err\n1,5,1\n2,6,-1\n", "line 3: column 'err' has a negative error"),
        ("x,data,mc,mc_err\n1,5,6,1\n", "stores no errors"),
        ("energy,flux,distance\n1,5,1\n2,6,1\n", "not clear which"),
        ("about 0.5,2.5,1\n1.5,3.5,1\n2.5,4.5,1\n", "line 1: column '1' has 'about 0.5'"),
        ("x,y,err\n", "no rows of numbers"),
        ("first\n1 2 3\nsecond\n4 5 6\n", "'first' and 'second'"),
    ],
)
def test_what_is_unclear_is_named(saved, text, message):
    with pytest.raises(pt.InputError, match=message):
        pt.read(saved(text))


def test_keys_settle_ambiguities(saved):
    assert read_array(saved("1,5\n2,25\n"), decimal=",").tolist() == [1.5, 2.25]
    assert read_array(saved("1,5\n2,25\n"), separator=",").tolist() == [[1, 5], [2, 25]]
    assert read_table(saved("1 2 3\n4 5 6\n"), header=True).names == ["1", "2", "3"]


@pytest.mark.parametrize(
    "text",
    [
        "low,high,value,error\n0,1,5,1\n1,3,6,2\n",
        "Error,Value,E_max,E_min\n1,5,1,0\n2,6,3,1\n",
        "bin | y\n0 - 1 | 5 ± 1\n1 - 3 | 6 ± 2\n",
        "0 5 1\n1 6 2\n3\n",
        ",xlow,xhigh,y,dy\n0,0,1,5,1\n1,1,3,6,2\n",
        "| xmin | xmax | flux | unc |\n|---|---|---|---|\n| 0 | 1 | 5 | 1 |\n| 1 | 3 | 6 | 2 |\n",
        "Run,17\nlow,high,flux,error\nGeV,GeV,pb,pb\n0,1,5,1\n1,3,6,2\n,,,\n",
        "low high y err_plus err_minus\n0 1 5 1 -1\n1 3 6 2 -2\n",
    ],
)
def test_layouts_of_bins(saved, text):
    data = pt.read(saved(text))
    assert data.bins.edges[0].tolist() == [0, 1, 3]
    assert (data.values.tolist(), data.errors.tolist()) == ([5, 6], [1, 2])


def test_percent_errors_are_relative(saved):
    for text in ("x,y,err\n1,50,10%\n", "x,y,error (%)\n1,50,10\n"):
        data = pt.read(saved(text))
        assert data.errors == [5] and data.uncertainty["total"].relative


@pytest.mark.parametrize(
    "text",
    [
        "4 1 2\n1 5 3\n2 3 6",
        "4\n1 5\n2 3 6",
        "4 1 2\n5 3\n6",
        "4,1,2\n,5,3\n,,6",
        "4 0 0\n1 5 0\n2 3 6",
        ",0,1,2\n0,4,1,2\n1,1,5,3\n2,2,3,6",
        "0,1,2\n4,1,2\n1,5,3\n2,3,6",
        "bin a b c\na 4 1 2\nb 1 5 3\nc 2 3 6",
        "i j cov\n1 1 4\n2 1 1\n2 2 5\n3 1 2\n3 2 3\n3 3 6",
        "0 - 0 | 4\n0 - 1 | 1\n0 - 2 | 2\n1 - 1 | 5\n1 - 2 | 3\n2 - 2 | 6",
        "4\n1\n2\n1\n5\n3\n2\n3\n6",
    ],
)
def test_layouts_of_a_matrix(saved, text):
    data = pt.read(values=[10, 20, 30], covariance=saved(text))
    assert np.asarray(data.covariance()).tolist() == [[4, 1, 2], [1, 5, 3], [2, 3, 6]]


@pytest.mark.parametrize(
    "text", ["100 50 0\n50 100 20\n0 20 100", ".5\n0 .2", "1 2 .5\n2 3 .2\n1 3 0\n3 1 0"]
)
def test_layouts_of_correlations(saved, text):
    data = pt.read(values=[10, 20, 30], errors=1, correlation=saved(text))
    assert np.asarray(data.covariance()).tolist() == [[1, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 1]]


@pytest.mark.parametrize("rows", [3, 4000])
@pytest.mark.parametrize("separator", [",", "\t", "   "])
def test_labels_stay_text(saved, rows, separator):
    lines = [f"{i} in{separator}{i}.5" for i in range(rows)]
    table = read_table(saved("\n".join([f"sphere{separator}Reading (1/s)", *lines])))
    assert table.text("SPHERE")[-1] == f"{rows - 1} in"
    assert table.numeric == ["Reading (1/s)"] and table.column("reading")[-1] == rows - 0.5


def test_a_bad_cell_deep_in_a_long_file_is_found(saved):
    lines = [f"{i},1.5,0.5" for i in range(5000)]
    lines[4500] = "4500,1.5.2,0.5"
    with pytest.raises(pt.InputError, match="line 4501"):
        pt.read(saved("\n".join(lines)))


def test_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Data"
    for row in (
        ["Our result"],
        [],
        [None, "X", "Y", "Error"],
        [None, 1, 1e-38, 0.5e-38],
        [],
        [None, 2, "3e-38", 1e-38],
    ):
        book.active.append(row)
    matrix = book.create_sheet("Corr")
    for row in ([1], [0.5, 1]):
        matrix.append(row)
    book.save(tmp_path / "a.xlsx")
    data = pt.read(f"{tmp_path}/a.xlsx:data", correlation="corr")
    np.testing.assert_allclose(data.covariance().dense() * 1e76, [[0.25, 0.25], [0.25, 1]])
    assert read_array(f"{tmp_path}/a.xlsx:Data/y").tolist() == [1e-38, 3e-38]


def test_files_are_opened_once_and_remembered(saved, tmp_path):
    path = saved("a,sys_1,sys_2\n1,2,3\n4,5,6\n")
    files = Files([tmp_path])
    assert (
        files.array("table.txt:sys_*").tolist()
        == files.array("table.txt:2..3").tolist()
        == [[2, 3], [5, 6]]
    )
    assert files.paths == [path]
    with pytest.raises(pt.InputError, match="no column 0"):
        files.array("table.txt:0")
    with pytest.raises(pt.InputError, match=r"Did you mean 'table\.txt'"):
        files.array("tabel.txt:a")


@pytest.mark.parametrize(
    "text",
    [
        "E,sigma,dsigma\n1,5,1\n2,6,2\n",
        "E,total,err\n1,5,1\n2,6,2\n",
        "E,T,ΔT\n1,5,1\n2,6,2\n",
        "E,y,E_err,y_err\n1,5,.1,1\n2,6,.1,2\n",
        "E,data,mc,data_err,mc_err\n1,5,7,1,3\n2,6,7,2,3\n",
        "E,y,variance\n1,5,1\n2,6,4\n",
        "E y\n1 5.0(10)\n2 0.60(20)e1\n",
        "E,y,err,\n1,5,1,\n,,,\n2,6,2,\n\nEnd of table\n",
        "E,y,err,remark\n1,5,1,\n2,6,2,\n",
    ],
)
def test_an_error_goes_with_the_column_that_it_names(saved, text):
    data = pt.read(saved(text))
    assert [a.tolist() for a in (data.x["x"], data.values, data.errors)] == [[1, 2], [5, 6], [1, 2]]


def test_weighted_counts_keep_their_variances(saved):
    data = pt.read(saved("low,high,counts,sumw2\n0,1,2,4\n1,2,3,9\n"))
    assert data.errors == pytest.approx([2, 3]) and list(data.uncertainty) == ["stat"]


@pytest.mark.parametrize("rows", [3, 9000])
def test_a_spreadsheet_error_is_no_comment(saved, rows):
    with pytest.raises(pt.InputError, match=f"line {rows + 1}: column '1' has '#N/A'"):
        pt.read(saved("1,2.5,1\n" * rows + "#N/A,2.5,1\n1,2.5,1\n"))


def test_elements_follow_their_header_and_none_is_left_out(saved):
    text = "cov,col,row\n4,1,1\n1,2,1\n2,1,2\n9,2,2\n"
    assert Files().matrix(saved(text)).tolist() == [[4, 1], [2, 9]]
    with pytest.raises(pt.InputError, match="line 3: an element"):
        pt.read(values=[1, 2], covariance=saved("i,j,cov\n1,1,4\n2,1,\n2,2,9\n"))


@pytest.mark.parametrize("seed", range(150))
def test_numpy_reads_a_table_as_the_slow_way_does(seed):
    rng = np.random.default_rng(seed)
    text = spelled(rng, rng.normal(size=(rng.integers(1, 6), 3)))[0]
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    slow = parse_tables(text, "t", Dialect())[0]
    quick = plain_table(text, "t", Dialect()) or slow
    assert quick.names == slow.names
    np.testing.assert_array_equal(quick.numbers(), slow.numbers())


def test_a_total_error_keeps_what_its_parts_lack(saved):
    path = saved("x,y,stat,total\n1,50,3,5\n2,60,6,10\n")
    assert pt.read(path).covariance(sources="rest").diagonal().tolist() == [16, 64]
    for sources in ({"rest": {"shared": True}}, {"syst": {"covariance": np.diag([16, 64])}}):
        assert pt.read(path, sources=sources).errors == pytest.approx([5, 10])


def test_an_error_that_is_the_sum_of_the_others_counts_once(saved):
    data = pt.read(saved("x,y,error,stat,syst\n1,50,5,3,4\n2,60,10,6,8\n"))
    assert data.errors.tolist() == data.quoted.tolist() == [5, 10]


@pytest.mark.parametrize("end", ["", ","])
def test_a_first_row_whose_label_is_a_word_is_no_header(saved, end):
    rows = ["sphere,counts,time", "bare,106,300", "2in,257,120", "8in,14,60"]
    table = read_table(saved("".join(f"{row}{end}\n" for row in rows)))
    assert table.text("sphere") == ["bare", "2in", "8in"]
    assert len(read_table(saved("".join(f"{row}{end}\n" for row in rows[1:])))) == 3


def test_a_file_above_the_limit_is_refused_unread(saved):
    with (path := saved("1 2 3\n")).open("r+b") as file:
        file.truncate(2**31 + 1)
    with pytest.raises(pt.InputError, match="limit is 2,048 MiB"):
        pt.read(path)
    path.unlink()

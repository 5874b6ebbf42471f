import numpy as np
import pytest

from flocktrack import FlocktrackError
from flocktrack.storage.cells import format_numbers, text_cell
from flocktrack.storage.tables import Table

NAMES = ["flock_x", "x1", "y1"]
VALUES = [[1234.5, -0.25, 0.001], [2, np.nan, 3.125]]


def table(tmp_path, text, encoding="utf-8"):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    return Table(tmp_path / "t.csv", ["x1", "y1"])


@pytest.mark.parametrize(
    "text",
    [
        "flock_x,x1,y1\n1234.5,-0.25,0.001\n2,,3.125\n",
        "\ufeffflock_x,x1,y1\r\n1234.5,-0.25,1e-3\r\n2,NA,3.125",
        "flock_x,x1,y1\r1234.5,-.25,+1E-03\r2.,NaN,3.125\r",
        "sep=;\nflock_x;x1;y1\n1.234,5;-0,25;0,001\n2;;3,125\n",
        "flock_x\tx1\ty1\n1 234,5\t\N{MINUS SIGN}0,25\t1,0E-03\n2\t\t3,125\n",
        '"flock_x","x1","y1"\n"1,234.5","-0.25","0.001"\n"2","","3.125"\n',
        'flock_x,x1,y1\n"1234,5","-0,25","0,001"\n2,,"3,125"\n',
        '"Ducks, 3 May\n,,\n Flock X (m) , X 1 , Y_1 ,\n\n 1234.5 , -0.25 , 0.001 ,\n,,,\n# rain\n2, ,3.125,,\n\n',
        'y1,note,flock_x,x1\n0.001,"two\nlines, quoted",1234.5,-0.25\ny1,note,flock_x,x1\n3.125,5" tall,2',
    ],
)
def test_files_as_people_save_them_give_the_same_numbers(tmp_path, text):
    np.testing.assert_array_equal(table(tmp_path, text).read(10).numbers(NAMES), VALUES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header line"),
        ("1,2\n3,4\n", "no header line"),
        ("x1,y1,X1\n1,2,3\n", "two columns are named `x1`"),
        ("x1,y1\n1,2\n\n3,#DIV/0!\n", "line 4, column `y1`: '#DIV/0!'"),
        ("x1,y1\n1,inf\n", "not a usable number"),
        ("x1,y1\n1,1e300\n", "not a usable number"),
        ("x1,y1\n1,5,2,5\n", "line 2: 4 cells"),
        ('x1,y1\n"1,234",5\n', "decimal or thousands"),
        ('x1,y1,note\n1,2,\n3,4,"open\n5,6,\n', "line 3: a quotation mark"),
        ("x1,y1\n" + "1,2\n" * 11, "limit of 10 rows"),
        pytest.param("x1,y1\n" + "1" * 3_000_000, "past the limit", id="endless line"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(FlocktrackError, match=rf"t\.csv.*{message}"):
        table(tmp_path, text).read(10).numbers(["x1", "y1"])


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(tmp_path, encoding):
    with pytest.raises(FlocktrackError, match="UTF-8"):
        table(tmp_path, "x1,y1,name\n1,2,Gänse\n", encoding).read(10)


@pytest.mark.parametrize(("seed", "delimiter"), list(enumerate(",;,\t")))
def test_random_tables_survive_writing_and_reading_across_blocks(tmp_path, seed, delimiter):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(4000, 12)) * 10.0 ** rng.integers(-9, 8, (4000, 12))
    values[rng.random(values.shape) < 0.1] = np.nan
    names = [f"{axis}{i}" for axis in "xy" for i in range(1, 7)]
    text = (",".join(names) + "\n" + format_numbers(values) + "\n").replace(",", delimiter)
    blocks = list(table(tmp_path, text.replace(".", ",") if delimiter == ";" else text).blocks())
    assert len(blocks) > 1
    assert [line for block in blocks for line in block.lines] == list(range(2, 4002))
    for wanted in ([0], [11], [1, 0, 3], [10, 8], rng.permutation(12)):
        read = np.concatenate([block.numbers([names[i] for i in wanted]) for block in blocks])
        np.testing.assert_allclose(read, values[:, wanted], rtol=5e-6)
        assert np.nanmax(abs(read - values[:, wanted])) < 5.1e-5


def test_numbers_are_short_and_unknowns_are_empty():
    values = [np.nan, 2, -0.0, 100, 1 / 3, 5123456.78912, 1e-7 / 3, 10]
    assert format_numbers(values) == ",2,0,100,0.333333,5123456.7891,3.33333e-8,10"
    assert format_numbers(np.array([[1, 20.0], [np.nan, 3]])) == "1,20\n,3"


def test_text_stays_text_in_a_spreadsheet():
    assert [text_cell(text) for text in ("=1+1", "@x", "-1.5", 'a,"b"')] == ["'=1+1", "'@x", "-1.5", '"a,""b"""']

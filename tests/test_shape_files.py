import numpy as np
import pytest

from flocktrack import FlocktrackError, train
from flocktrack.shape.landmarks import ShapeFile

TRIANGLE = [[0, 0.5], [4, -1], [2, 3]]


def read(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    (shapes,) = ShapeFile(tmp_path / name)
    return shapes


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tps", "LM=3\n0 0.5\n4. -1.\n2 3\nIMAGE=a=b.jpg\nID=7\n"),
        ("a.TPS", "\ufeffWings\r\n\r\nlm = 3\r\n0,0\t0,5\r\n 4,0  -1,0\r\n2 3\r\nCOMMENT=LM=9"),
        ("a.tps", "LM=3\n0 1\n8 -2\n4 6\nCURVES=1\nPOINTS=2\n9 9\n8 8\nSCALE=0,5\n"),
        ("a.tps", "LM=3\n0, 0.5\n4,-1\n2;3\n"),
        ("a.pts", "version: 1\nn_points:  3\n{\n0 0.5\n4 -1\n2 3\n}\n"),
        ("a.csv", "x1,x2,x3,y1,y2,y3\n0,4,2,0.5,-1,3\n"),
        ("a.csv", "ID;X0;Y0;X1;Y1;X2;Y2\nduck;0;0,5;4;-1;2;3\n"),
    ],
)
def test_each_format_gives_the_same_points(tmp_path, name, text):
    np.testing.assert_array_equal(read(tmp_path, name, text).points, [TRIANGLE])


def test_records_with_missing_points_are_left_out_and_counted(tmp_path):
    thirds = ["2 3", "2 4", "NA NA", "3 3", "-1 -1", "nan 2"]
    shapes = read(tmp_path, "a.tps", "".join(f"LM=3\n0 0\n4 0\n{third}\nID=d{third[0]}\n" for third in thirds))
    assert shapes.names[2] == "dN"
    done = train(tmp_path / "a.tps")
    assert (done.used, done.left_out) == (3, {"missing_points": 3})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.mp4", "", "this is footage"),
        ("a.tps", "", "holds no landmarks"),
        ("a.tps", "LM=3\n0 0\n1 1\nID=1\n", "line 1: 3 points are announced, but only 2"),
        ("a.tps", "LM=3\n0 0\n1 1\n2 2\n3 3\n", "but more"),
        ("a.tps", "LM=3\n0 0\n1 one\n2 2\n", "line 3: 'one'"),
        ("a.tps", "LM=3\n0 0\n1 1\n2 0\nLM=1\n0 0\nID=odd\n", "record odd has 1 landmarks"),
        ("a.tps", "LM3=3\n0 0 0\n", "3D"),
        ("a.tps", "LM=99999999\n", "limit of 1000"),
        ("a.pts", "n_points: 3\n{\n0 0 1\n}", "line 3.*not a point"),
        ("a.csv", "x1,y1,z1\n1,2,3\n", "3D"),
        ("a.csv", "x1,y1,x2,y2\n1,2,3,4\n", "limits of 3 to 1000"),
        ("a.csv", "x1,y1,x2,y2,x4,y4\n1,2,3,4,5,6\n", "no column `x3`"),
    ],
)
def test_faults_are_named(tmp_path, name, text, message):
    with pytest.raises(FlocktrackError, match=f"{name}.*{message}"):
        read(tmp_path, name, text).points  # noqa: B018


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    for path in (tmp_path / "gone.csv", tmp_path / "gone.tps", tmp_path):
        with pytest.raises(FlocktrackError, match="cannot be read"):
            train(path)

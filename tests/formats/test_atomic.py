from earmark.formats.atomic import atomic


def test_two_writers_leave_one_whole_file(tmp_path):
    path = tmp_path / "new/a.npy"
    with atomic(path) as first, atomic(path) as second:
        first.write_text("first")
        second.write_text("second")
        assert not path.exists()
    assert [file.read_text() for file in path.parent.iterdir()] == ["first"]

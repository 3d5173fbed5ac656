import pytest

from optuna_swarm.data import DataError, read

FILES = ["set/a/1.png", "set/a/2.png", "set/b/3.png", "set/b/4.png"]
WRITERS = ["anna", "ben", "ben", "anna"]


def lines(pattern):
    return "".join(
        pattern.format(row=at + 1, path=path, short=path[4:], file=path[6:], writer=writer) + "\n"
        for at, (path, writer) in enumerate(zip(FILES, WRITERS, strict=True))
    )


@pytest.mark.parametrize(
    "content",
    [
        lines("{path},{writer}"),
        "Who wrote what\n\nimage;writer\n" + lines("{short}; {writer}"),
        lines("{file}\t{writer}"),
        lines("C:/scans/{path},{writer}").replace("/", "\\"),
        "Signer,file\n" + lines("{writer},{file}"),
        "file,row,writer\n" + lines("{file},{row},{writer}"),
    ],
)
def test_a_groups_file_names_images_by_any_ending_of_their_paths(photos, content):
    folder = photos(*FILES)
    (folder / "groups.csv").write_text(content)
    assert read(folder, groups=folder / "groups.csv").train.groups.tolist() == WRITERS


@pytest.mark.parametrize(
    "content", [lines("{writer}"), "group\n" + lines("{writer}"), lines("{row},{writer}")]
)
def test_rows_are_grouped_in_order_or_by_number(tmp_path, noise, content):
    (tmp_path / "groups.txt").write_text(content)
    data = read((noise(4, 5, 5), list("aabb")), groups=tmp_path / "groups.txt")
    assert data.train.groups.tolist() == WRITERS


@pytest.mark.parametrize("groups", [WRITERS, dict(zip(FILES, WRITERS, strict=True))])
def test_groups_from_python_are_kept_and_change_the_fingerprint(photos, groups):
    folder = photos(*FILES)
    train = read(folder, groups=groups).train
    assert train.take([1, 3]).groups.tolist() == ["ben", "anna"]
    assert train.fingerprint() != read(folder).train.fingerprint()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines("{file},{writer}").replace("3.png", "9.png"), "set/b/3.png has no group"),
        (lines("{file},{writer}") + "1.png,ben\n", "set/a/1.png has the groups anna, ben"),
        (lines("{writer}"), "does not name the images"),
        (lines("{file},{row},{writer}"), "has 3 columns"),
    ],
)
def test_a_faulty_groups_file_is_refused(photos, tmp_path, content, message):
    (tmp_path / "groups.csv").write_text(content)
    with pytest.raises(DataError, match=message):
        read(photos(*FILES), groups=tmp_path / "groups.csv")

import polars as pl
import pytest

import rennet
from helpers import encode, picture, run, write_files

NAMES = ["Brie cheese", "truffle brie cheese", "007 cheese", "valley gold cheese", "gold cheese"]


def test_a_list_a_file_and_an_archive_give_one_map(tmp_path):
    (tmp_path / "names.txt").write_text("\ufeff" + "\r\n\r\n".join(NAMES), encoding="utf-8")
    files = {f"wrapper/{name}/1": encode(picture(0)) for name in NAMES}
    write_files(tmp_path / "archive", files | {"wrapper/notes/1.jpg": b"text"})
    expected = rennet.canonicalize(NAMES)
    assert expected.filter(rule="anchor")["proposed"].to_list() == ["brie", "gold"]
    assert expected["canonical"].equals(expected["raw"])
    assert rennet.canonicalize(tmp_path / "names.txt").equals(expected)
    assert rennet.canonicalize(tmp_path / "archive").equals(expected)


def test_the_command_takes_a_catalog_and_keeps_an_edited_map(tmp_path):
    write_files(tmp_path, {"names.txt": "\n".join(NAMES).encode(), "known.csv": b"name\nGold\n"})
    write_files(tmp_path, {"out.csv": b"my edits"})
    command = ["rennet", "canonicalize", "names.txt", "--out", "out.csv"]
    assert "Merged 2 of 5 names into 1 groups" in run(tmp_path, *command, "--catalog", "known.csv")
    assert pl.read_csv(tmp_path / "out.csv").columns[:4] == ["raw", "canonical", "rule", "kind"]
    assert "only proposed: 2." in run(tmp_path, *command)
    run(tmp_path, *command, "--stop", "gold", "--accept", "all")
    assert set(pl.read_csv(tmp_path / "out.csv").drop_nulls("kind")["canonical"]) == {"brie"}
    assert (tmp_path / "out.csv.1.bak").read_bytes() == b"my edits"


def test_no_names_is_an_error(tmp_path):
    with pytest.raises(rennet.RennetError, match="holds no names"):
        rennet.canonicalize(tmp_path)


def test_no_dish_merges_because_it_is_an_indian_dish(shared):
    found = rennet.canonicalize(shared / "dishes", accept="all")
    names = [name.replace(" indian dish", "") for name in found["raw"]]
    bare = rennet.canonicalize(names, accept="all")
    assert set(found["canonical"].str.strip_suffix(" indian dish")) == set(bare["canonical"])
    assert not found.drop_nulls("kind")["canonical"].str.contains("dish|indian").any()

import polars as pl
import pytest

from helpers import read_files
from rennet.sample import bundle
from rennet.sample.generate import write_sample


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample") / "one"
    write_sample(folder)
    return folder


def test_one_seed_draws_the_same_bytes(sample, tmp_path):
    write_sample(tmp_path / "two")
    assert read_files(tmp_path / "two") == read_files(sample)


def test_the_sample_has_every_defect_of_a_scrape(sample):
    truth = pl.read_csv(sample / bundle.TRUTH).with_columns(
        folder=pl.col("path").str.split("/").list.first()
    )
    assert set(truth["path"]) == {path for path in read_files(sample) if "/" in path}
    assert set(truth["content"]) == {"cheese", "packaging", "broken"}
    originals = truth.filter(pl.col("copy").is_null(), pl.col("content") != "broken")
    assert 5 < len(originals.filter(pl.col("shows") != pl.col("folder"))) < 40
    copies = truth.drop_nulls("copy").join(originals, on="photograph")
    kinds = copies.select("copy", pl.col("folder") == pl.col("folder_right")).unique()
    assert len(kinds) == 4  # Exact and resized, within and across folders.
    sizes = originals["folder"].value_counts()["count"]
    assert sizes.min() < 5 and sizes.max() > 50

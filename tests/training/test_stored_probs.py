import numpy as np
import polars as pl
import pytest

from rennet.base.errors import RennetError
from rennet.gain import outputs
from rennet.gain.outputs import Outputs
from rennet.gain.rescoring import rank_of, ranks_in
from rennet.project.formats import read_parquet, write_parquet
from rennet.training.stored_probs import scan_probs, write_probs

RNG = np.random.default_rng(0)
FATES = RNG.permutation(["train"] * 10 + ["val"] * 300 + ["test"] * 600)
ARM = pl.DataFrame({"md5": [str(row) for row in range(len(FATES))], "fate": FATES})
# Rounded, so that there are ties.
PROBS = {
    fate: RNG.dirichlet(np.ones(30), (fate == FATES).sum()).round(2).astype(np.float32)
    for fate in ("val", "test")
}


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(outputs, "BLOCK_VALUES", 1)
    return tmp_path / "cell [1]" / "predictions.parquet"


def whole_table():
    return pl.concat(ARM.filter(fate=fate).with_columns(probs=PROBS[fate]) for fate in PROBS)


def test_the_blocks_make_one_plain_table(path):
    write_probs(path, ARM, PROBS)
    assert read_parquet(path).equals(whole_table())
    assert pl.read_parquet_metadata(path.open("rb"))["rennet_format"] == "1"


@pytest.mark.parametrize("in_blocks", [True, False])
def test_any_rows_are_read_back_also_from_a_table_of_an_earlier_release(path, in_blocks):
    write_probs(path, ARM, PROBS) if in_blocks else write_parquet(path, whole_table())
    for fate, stored in scan_probs(path, ARM).items():
        for rows in (slice(None), slice(250, 270), slice(290, 9000), slice(0, 0)):
            np.testing.assert_array_equal(stored[rows], PROBS[fate][rows], strict=True)


def test_the_top_classes_alone_give_the_same_top_1_and_top_5(path):
    write_probs(path, ARM, PROBS, top=5)
    stored, labels = scan_probs(path, ARM)["test"], RNG.integers(30, size=600)
    assert np.mean(stored[:] == 0) > 0.75
    exact = rank_of(PROBS["test"], labels)
    assert (ranks_in(Outputs(stored), labels).clip(max=5) == exact.clip(max=5)).all()


def test_a_cell_of_another_split_is_refused(path):
    write_probs(path, ARM, PROBS)
    with pytest.raises(RennetError, match="another split"):
        scan_probs(path, ARM.reverse())

import numpy as np
import polars as pl
import pytest

from rennet.base.errors import RennetError
from rennet.encoders import feature_table
from rennet.encoders.feature_table import read_features, write_more_features
from rennet.project.paths import FEATURES, MORE_FEATURES, Project

RNG = np.random.default_rng(0)
FIRST, SECOND = (RNG.normal(size=(50, width)).astype(np.float16) for width in (4, 3))
MD5S = pl.Series("md5", [f"{row:02}" for row in range(50)])


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The first table is as earlier releases wrote it. The other has row groups, in reverse."""
    monkeypatch.setitem(feature_table.LAYOUT, "row_group_size", 7)
    monkeypatch.setattr(feature_table, "ROWS_AT_ONCE", 14)
    project = Project(tmp_path)
    project.write(FEATURES, pl.DataFrame({"md5": MD5S, "features": FIRST}))
    write_more_features(project, pl.DataFrame({"md5": MD5S, "other": SECOND}).reverse(), {})
    return project


@pytest.mark.parametrize("rows", [[], [49], [3, 3, 0, 42, 7, 6], RNG.permutation(50).tolist()])
def test_features_come_in_the_order_asked_with_encoders_side_by_side(project, rows):
    found = read_features(project, MD5S.gather(rows), ["embed", "other"])
    np.testing.assert_array_equal(found, np.hstack([FIRST, SECOND])[rows], strict=True)


def test_a_missing_image_or_encoder_is_an_error(project):
    with pytest.raises(RennetError, match="lacks images"):
        read_features(project, pl.Series(["00", "gone"]))
    with pytest.raises(RennetError, match="not made with the encoder third"):
        read_features(project, MD5S, ["third"])


def test_a_damaged_or_newer_table_is_an_error(project):
    (project / MORE_FEATURES).write_bytes((project / MORE_FEATURES).read_bytes()[:-9])
    with pytest.raises(RennetError, match="is damaged"):
        read_features(project, MD5S, ["other"])
    project.read(FEATURES).write_parquet(project / FEATURES, metadata={"rennet_format": "99"})
    with pytest.raises(RennetError, match="format 99"):
        read_features(project, MD5S)

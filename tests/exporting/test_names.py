"""Labels that a reader could take for something else."""

import polars as pl
from fsspec import url_to_fs
from huggingface_hub import DatasetCard

from rennet.exporting.card import _as_yaml, _header
from rennet.exporting.dataset import Dataset, folder_name

LABELS = ["no", "007", "Ã\x89poisses", "a\x85b", "a \u2028 b", "a\x7f", "🧀", "a::b", "a%3A:b"]


def test_hugging_face_reads_every_label_in_the_card_as_it_is():
    dataset = Dataset(pl.DataFrame({"label": LABELS}), pl.DataFrame(), {})
    card = DatasetCard(f"---\n{_as_yaml(_header(dataset, 'parquet'))}\n---\n")
    assert card.data["dataset_info"]["features"][1]["dtype"]["class_label"]["names"] == LABELS


def test_each_label_has_a_folder_of_its_own_that_is_not_read_as_a_chain_of_urls(tmp_path):
    folders = {str(tmp_path / folder_name(label)) for label in LABELS}
    assert len(folders) == len(LABELS)
    assert {url_to_fs(folder)[1] for folder in folders} == folders

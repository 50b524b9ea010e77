import polars as pl

from rennet.audit.conflicts import conflicting_images, label_pairs, merge_suggestions

CANONICAL = {
    "soccer": "soccer",
    "football": "football",
    "mens tennis": "tennis",
    "tennis": "tennis",
}
# A photograph's labels, its fate, and how many there are of that sort.
PLANTED = [
    (["soccer", "football"], "dropped", 3),
    (["tennis", "mens tennis"], "train", 2),
    (["soccer", "tennis"], "test", 4),
    (["football", "tennis"], "train", 1),
    (["football"], "train", 10),
]
IMAGES = pl.DataFrame(
    {"path": f"{label}/{n}-{i}", "group": f"{n}-{i}", "label": label, "fate": fate}
    | {"canonical": CANONICAL[label], "reason": "label_conflict" if fate == "dropped" else "drawn"}
    for n, (labels, fate, count) in enumerate(PLANTED)
    for i in range(count)
    for label in labels
)


def test_conflicts_list_each_file_of_a_photograph_under_several_labels():
    assert set(conflicting_images(IMAGES)["path"]) == {p for p in IMAGES["path"] if "/4-" not in p}


def test_pairs_of_labels_count_photographs_and_not_files():
    assert label_pairs(pl.concat([IMAGES, IMAGES])).rows() == [
        ("soccer", "tennis", 4, 4 / 7, False),
        ("soccer", "football", 3, 3 / 7, False),
        ("mens tennis", "tennis", 2, 1.0, True),
        ("tennis", "football", 1, 1 / 7, False),
    ]


def test_suggestions_read_no_held_out_image_and_are_new():
    alike = pl.DataFrame({"label": "tennis", "other": "soccer", "confused": 0.4, "auroc": 0.5})
    assert merge_suggestions(IMAGES, alike).rows() == [
        ("soccer", "football", None, None, 3, 1.0, None, None),
        ("mens tennis", "soccer", None, "confusions", None, None, 0.4, 0.5),
        ("tennis", "soccer", None, "confusions", None, None, 0.4, 0.5),
    ]

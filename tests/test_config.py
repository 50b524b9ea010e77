import pytest

from helpers import REPOSITORY
from rennet import RennetError
from rennet.config import Params, parse_params, read_yaml


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (
            {"label_space": "merged"},
            "label_space is 'merged'. It must be one of: raw, rescored, re",
        ),
        ({"filter": {"threshold": 70}}, "filter.threshold is 70. It must be a number from 0 to 1"),
        ({"filter": {"threshold": "0,5"}}, "filter.threshold is '0,5'. It must be a number"),
        (
            {"filter": {"treshold": 0.5}},
            "filter.treshold is not a param. The keys here are: keep",
        ),
        ({"split": {"seed": "42"}}, "Write a number without quotation marks"),
        ({"canonicalize": {"stop_list": [7]}}, "Put quotation marks around text"),
        ({"filter": {"require_labels": 2}}, "require_labels is 2. It must be true or false"),
        ({"probe": {"arms": ["Raw"]}}, "probe.arms is ['Raw']. It must be a list of different"),
        ({"quality": ["dark"]}, "quality is ['dark']. It must be a map of `drop` and"),
        ({"filter": None}, "filter must hold the keys: keep, drop"),
        ({"train": {"seeds": 42}}, "train.seeds is 42. It must be a list"),
        ({"train": {"seeds": [1, 1]}}, "train.seeds is [1, 1]. It must be a list of different"),
        (
            {"train": {"arms": ["clean"]}},
            "train.arms is ['clean']. It must be a list of different arms: raw, canonical",
        ),
        ({"train": {"backbones": ["a; b"]}}, "train.backbones is ['a; b']"),
        ({"train": {"epochs": True}}, "train.epochs is True. It must be a whole number"),
        ({"split": {"val": 0.5, "test": 0.5}}, "split.val and split.test must add up to less"),
        ({"archive": None}, "archive is missing. It must be the path of a folder or a zip"),
        ({"label_space": "retrained", "probe": {"arms": ["raw"]}}, "probe.arms must include canon"),
    ],
)
def test_an_error_names_the_key_and_what_it_allows(values, message):
    with pytest.raises(RennetError) as error:
        parse_params({"archive": "images"} | values)
    assert message in str(error.value)


def test_every_param_can_say_what_it_allows():
    defaults = Params(archive="images").model_dump()
    for section, keys in defaults.items():
        for key in keys if isinstance(keys, dict) else []:
            with pytest.raises(
                RennetError, match=rf"{section}\.{key} is .* must be .{{6,}}\w[]}}]*\."
            ):
                parse_params({"archive": "images", section: {key: [[None]]}})


def test_params_yaml_lists_every_param():
    written = read_yaml(REPOSITORY / "params.yaml")
    assert parse_params(written).model_dump() == written


def test_broken_yaml_is_named_by_line(tmp_path):
    (tmp_path / "params.yaml").write_text("archive: a\nfilter: [\nsplit: 3\n  x: 1")
    with pytest.raises(RennetError, match=r"(?s)params.yaml is not valid YAML.*line 4"):
        read_yaml(tmp_path / "params.yaml")


@pytest.mark.parametrize(
    "data",
    [
        b"archive: 2024-13-45",
        b"archive: !!int",
        b"archive: !!bool maybe",
        b'archive: "\\UFFFFFFFF"',
        b"%YAML 1.3\n---\narchive: a",
        b"archive: " + b"[" * 600,
        "archive: chèvre".encode("cp1252"),
    ],
    ids=lambda data: repr(data[:24]),
)
def test_a_value_that_yaml_cannot_build_is_an_error(tmp_path, data):
    (tmp_path / "params.yaml").write_bytes(data)
    with pytest.raises(RennetError, match=r"params\.yaml is not valid YAML"):
        read_yaml(tmp_path / "params.yaml")


@pytest.mark.parametrize(("yes", "no"), [("yes", "no"), ("TRUE", "False"), ("1", "0")])
def test_params_read_the_same_however_they_were_typed(tmp_path, yes, no):
    text = f"""\ufeffarchive: "007"
label_space: Rescored
filter: {{require_labels: {yes}}}
group: {{method: HASH}}
train: {{pretrained: {no}}}
"""
    (tmp_path / "params.yaml").write_text(text, encoding="utf-8", newline="\r\n")
    assert parse_params(read_yaml(tmp_path / "params.yaml")).model_dump(exclude_defaults=True) == {
        "archive": "007",
        "label_space": "rescored",
        "filter": {"require_labels": True},
        "group": {"method": "hash"},
        "train": {"pretrained": False},
    }

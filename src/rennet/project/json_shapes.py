"""The types of the values that Rennet reads from each of its JSON files.

A shape is one of these:

- a type;
- a dict of shapes by key, in which `str` stands for every other key. A key that it does not cover
  may hold anything. A missing key is an error only once it is read, since many are optional;
- `[shape]` for a list, and `[shape, ...]` for one that is not empty;
- `(shape, None)`, which also allows null.
"""

import json
from collections.abc import Callable
from typing import Any

# Makes the error for a file, given what is wrong with it.
Refuse = Callable[[str], Exception]

NUMBER = int | float
COUNTS = {str: int}


class Whole(dict[Any, Any]):
    """The shape of an object that must not be empty, and must have every listed key."""


_ACCURACY = dict.fromkeys(
    ["top1", "top1_low", "top1_high", "val_top1", "macro_recall", "largest_class_top1"], NUMBER
)
_SPACES = dict.fromkeys(["raw", "argmax_mapped", "rescored", "retrained", "cleansed"], _ACCURACY)
_RATE = dict.fromkeys(["value", "low", "high"], NUMBER | None)
_ESTIMATE = ({"precision": _RATE, "recall": _RATE}, None)
_STEP = {
    "source": str,
    "top1": NUMBER,
    "before": [str, ...],
    "after": [str, ...],
    "gain": dict.fromkeys(["value", "low", "high"], NUMBER),
    "images": COUNTS,
}

# By file name.
SHAPES: dict[str, Any] = {
    "split.json": {
        **dict.fromkeys(["dropped", "images", "classes", "tested_classes"], COUNTS),
        **dict.fromkeys(["files", "unconfirmed_merges", "suspects"], int),
        "test_digest": str,
        "decisions": {
            **dict.fromkeys(["made", "changing_test"], COUNTS),
            **dict.fromkeys(["test_images_added", "test_images_removed"], int),
        },
    },
    "audit.json": {
        "leaks": {"val": COUNTS, "test": COUNTS},
        "conflicts": COUNTS,
        "user_groups": {
            **dict.fromkeys(["groups", "sharing"], COUNTS),
            "kept_apart": {str: NUMBER},
            "ignored": {str: NUMBER},
            "images_in_no_group": int,
        },
    },
    "summary.json": {"model": str, "label_space": str, "synthetic": bool},
    "evaluation.json": Whole({str: _SPACES | dict.fromkeys(["definitional", "residual"], NUMBER)}),
    "cross_validation.json": {
        "images": int | None,
        "probe": (_SPACES, None),
        "breakdown": ([_STEP], None),
    },
    "filter.json": {
        **dict.fromkeys(["images", "kept", "labels"], int),
        **dict.fromkeys(["out_of_fold", "nested"], _ESTIMATE),
        "flags": COUNTS,
        "prompted": bool,
    },
    "group.json": dict.fromkeys(["groups", "scenes", "groups_with_copies"], int),
    "cleanse.json": {
        **dict.fromkeys(["images", "removed", "val_images"], int),
        **dict.fromkeys(["ran", "vetoed"], bool),
        **dict.fromkeys(["wrong_in_train", "wrong_in_kept", "wrong_in_val"], NUMBER),
        "obstacle": str,
        "expected_wrong": NUMBER,
        "rule": ({"threshold": NUMBER, "least_doubt": NUMBER}, None),
    },
    "truth.json": {
        **dict.fromkeys(["test_images", "answers", "sampled", "skipped"], int),
        "learnt": bool,
        "wrong_labels": _RATE | {"value": NUMBER},
        "top1": {str: {str: (_RATE, None)}},
        "breakdown": {str: [_STEP | {"gain": (_RATE, None)}]},
    },
    "mistakes.json": {
        "why_not": str | None,
        "more_images": (dict.fromkeys(["gain", "gain_low", "gain_high"], NUMBER | None), None),
    },
    "decomposition.json": {
        str: {
            "verdict": str,
            "breakdown": [_STEP],
            "comparisons": {"observed": {str: NUMBER}},
            "merged_classes": [{"canonical": str, "gain": NUMBER, "entries": int}],
        }
    },
    "model.json": {
        **dict.fromkeys(["model", "arm"], str),
        "classes": [str, ...],
        **dict.fromkeys(["c", "blend", "ridge", "logit_scale"], NUMBER),
        "emphasis": [NUMBER, ...],
        "confidence": Whole(temperature=NUMBER, unknown_above=NUMBER),
        "parameters": int,
        "encoder": Whole(model=str, pretrained=str),
        "recipe": {"pretrained": bool},
        "history": [{}],
        "inputs": Whole(
            size=int, crop_share=NUMBER, interpolation=str, mean=[NUMBER, ...], std=[NUMBER, ...]
        ),
    },
    ".rennet-export.json": {"files": {str: str}},
    ".rennet-model.json": {"files": {str: str}},
    "rennet-sample-words.json": {"query_words": [str], "stop_list": [str], "equivalents": {}},
}


class _Object(dict[str, Any]):
    """A JSON object in which a missing key raises the file's error, instead of a `KeyError`."""

    def __init__(self, items: dict[str, Any], refuse: Refuse, where: str) -> None:
        super().__init__(items)
        self._refuse, self._where = refuse, where

    def __missing__(self, key: str) -> Any:
        raise self._refuse(f"it lacks {self._where}[{key!r}].")


def conform(value: Any, shape: Any, refuse: Refuse, where: str = "") -> Any:
    """Check `value` against `shape`, and return it with an `_Object` for each dict."""
    if isinstance(shape, tuple):
        shape = object if value is None else shape[0]
    kind = dict if isinstance(shape, dict) else list if isinstance(shape, list) else shape
    if not isinstance(value, kind):
        raise refuse(f"{where} has the wrong type: it is {json.dumps(value):.40}.")
    if not value and (isinstance(shape, Whole) or (kind is list and ... in shape)):
        raise refuse(f"{where or 'it'} is empty.")
    if isinstance(value, list):
        inner = shape[0] if kind is list else object
        return [conform(item, inner, refuse, f"{where}[{i}]") for i, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    shapes = shape if kind is dict else {}
    required = [key for key in shapes if key is not str] if isinstance(shape, Whole) else []
    checked = _Object(value, refuse, where)
    for key in dict.fromkeys([*value, *required]):
        inner = shapes.get(key, shapes.get(str, object))
        checked[key] = conform(checked[key], inner, refuse, f"{where}[{key!r}]")
    return checked

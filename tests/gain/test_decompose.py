import io
import json
import unicodedata

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import rennet
from helpers import run

CLASSES = ["pear", "old pear", "007", "NA", "fig", "dry fig"]
MAP = {"pear": "pear", "old pear": "pear", "fig": "a fig", "dry fig": "a fig"}
CANONICAL, G = ["pear", "007", "NA", "a fig"], np.array([0, 0, 1, 2, 3, 3])
QUICK = {"draws": 200, "resamples": 500}


def simulate(seed=0, images=400, retrained_skill=2.0):
    """A model that knows the canonical class, and guesses among its members."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(6, size=images)
    logits = rng.normal(size=(images, 6)) + 2 * (G[labels][:, None] == G)
    again = rng.normal(size=(images, 4)) + retrained_skill * np.eye(4)[G[labels]]
    return softmax(logits, axis=1), labels, softmax(again, axis=1)


PROBS, LABELS, RETRAINED = simulate()


def decompose(probs=PROBS, labels=LABELS, merge_map=MAP, **options):
    return rennet.decompose(probs, labels, merge_map, **({"classes": CLASSES} | QUICK | options))


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_the_components_add_up_and_relabelling_changes_nothing(seed):
    probs, labels, retrained = simulate(seed)
    found = decompose(probs, labels, retrained=retrained, retrained_classes=CANONICAL)
    assert found.retrained == np.mean(retrained.argmax(1) == G[labels])
    assert found.definitional + found.residual == pytest.approx(found.retrained - found.raw)
    assert found.won - found.lost == round(400 * found.definitional)

    order = np.random.default_rng(seed).permutation(6)
    moved = decompose(
        probs[:, order],
        np.argsort(order)[labels],
        {f"x{raw}": f"y{to}" for raw, to in MAP.items()},
        classes=[f"x{CLASSES[c]}" for c in order],
        retrained=retrained[:, ::-1],
        retrained_classes=["ya fig", "xNA", "x007", "ypear"],
    )
    assert (moved.gains, moved.top5, moved.wilson) == (found.gains, found.top5, found.wilson)
    assert moved.comparisons.by_kind == found.comparisons.by_kind


@pytest.mark.parametrize("identity", [{}, dict(zip(CLASSES, CLASSES, strict=True))])
def test_the_identity_map_gains_nothing(identity):
    found = decompose(merge_map=identity)
    assert (found.definitional, found.won, found.lost, found.null_matched_mean) == (0, 0, 0, 0)
    assert found.verdict.startswith("The map merges nothing")


def table(values, names):
    return pl.DataFrame(values, schema=names, orient="row")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("p.npy", lambda path: np.save(path, PROBS.astype(np.float32))),
        ("p.npy", lambda path: np.save(path, np.log(PROBS))),
        ("p.npy", lambda path: np.save(path, np.log(PROBS) + 30)),
        ("p.csv", lambda path: np.savetxt(path, PROBS, delimiter=",")),
        ("p.csv", lambda path: np.savetxt(path, PROBS, delimiter=",", header=",".join(CLASSES))),
        (
            "p.csv",
            lambda path: (
                table(PROBS, CLASSES).with_columns(y_true=LABELS, note=pl.lit("a")).write_csv(path)
            ),
        ),
        (
            "p.csv",
            lambda path: table(PROBS[:, ::-1], [f"p_{c.title()}" for c in CLASSES[::-1]]).write_csv(
                path
            ),
        ),
        ("p.csv", lambda path: np.savetxt(path, PROBS, delimiter=";", newline=";\r\n")),
        ("p.txt", lambda path: np.savetxt(path, PROBS)),
        ("p.csv", lambda path: table(PROBS, CLASSES).with_row_index("").write_csv(path)),
        ("p.csv", lambda path: table(PROBS, list("012345")).write_csv(path)),
        ("p.csv", lambda path: table(PROBS, CLASSES).select(sorted(CLASSES)).write_csv(path)),
        (
            "p.csv",
            lambda path: table(PROBS, CLASSES).write_csv(
                path, separator=";", decimal_comma=True, include_bom=True
            ),
        ),
        (
            "p.parquet",
            lambda path: table(PROBS, CLASSES).with_columns(path=pl.lit("a")).write_parquet(path),
        ),
        ("p.parquet", lambda path: pl.DataFrame({"^a$": PROBS.tolist()}).write_parquet(path)),
        ("p.parquet", lambda path: pl.DataFrame({"probs": PROBS.tolist()}).write_parquet(path)),
    ],
)
def test_outputs_read_the_same_in_every_form(tmp_path, name, write):
    write(tmp_path / name)
    assert decompose(tmp_path / name).gains == decompose().gains


NAMES = [CLASSES[label] for label in LABELS]


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("y.npy", lambda path: np.save(path, np.array(NAMES))),
        ("y.txt", lambda path: path.write_text("\r\n".join(NAMES))),
        ("y.txt", lambda path: np.savetxt(path, LABELS)),
        ("y.csv", lambda path: pl.DataFrame({"file": "a", "Label": NAMES}).write_csv(path)),
        ("y.csv", lambda path: pl.DataFrame({"label": LABELS}).write_csv(path)),
        (
            "y.csv",
            lambda path: pl.DataFrame({"": range(400), "0": NAMES}).write_csv(
                path, quote_style="never"
            ),
        ),
        (
            "y.csv",
            lambda path: path.write_text(
                "\n".join(["My test set", "", "n;label", *(f"1;{n}" for n in NAMES)])
            ),
        ),
        ("y.parquet", lambda path: pl.DataFrame({"truth": LABELS}).write_parquet(path)),
    ],
)
def test_labels_read_the_same_in_every_form(tmp_path, name, write):
    write(tmp_path / name)
    assert decompose(labels=tmp_path / name).gains == decompose().gains


@pytest.mark.parametrize("order", [CANONICAL, sorted(CANONICAL), ["pear", "a fig", "007", "NA"]])
def test_retrained_columns_in_an_ambiguous_order_must_be_named(order):
    retrained = RETRAINED[:, [CANONICAL.index(name) for name in order]]
    with pytest.raises(rennet.RennetError, match=r"(?s)is ambiguous.*--retrained-classes"):
        decompose(retrained=retrained)
    expected = np.mean(RETRAINED.argmax(1) == G[LABELS])
    assert decompose(retrained=retrained, retrained_classes=order).retrained == expected
    assert decompose(retrained=table(retrained, order)).retrained == expected


@pytest.mark.parametrize(
    ("merge_map", "columns"),
    [(list("aabcdd"), [0, 1, 2, 3]), ([3, 3, 0, 1, 2, 2], [1, 2, 3, 0])],
    ids=["sorted and in order", "numbered from 0"],
)
def test_retrained_columns_with_only_one_usual_order_need_no_names(merge_map, columns):
    retrained = RETRAINED[:, columns]
    found = decompose(merge_map=merge_map, classes=None, retrained=retrained)
    assert found.retrained == np.mean(RETRAINED.argmax(1) == G[LABELS])
    for wrong in ([3, 1, 2, 0], [2, 0, 3, 1]):
        with pytest.raises(rennet.RennetError, match=r"(?s)sorted order.*--retrained-classes"):
            decompose(merge_map=merge_map, classes=None, retrained=retrained[:, wrong])


def test_labels_that_could_be_names_or_indices_get_a_note(capsys):
    classes = list("543210")
    as_indices = decompose(merge_map={}, classes=classes)
    assert "are read as indices" in " ".join(capsys.readouterr().err.split())
    as_names = decompose(labels=[classes[i] for i in LABELS], merge_map={}, classes=classes)
    assert "are read as names" in " ".join(capsys.readouterr().err.split())
    assert as_indices.raw == as_names.raw == decompose().raw
    assert "are read as" not in capsys.readouterr().err


def changed(row, values):
    probs = PROBS.copy()
    probs[row] = values
    return probs


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"probs": changed(7, np.nan)}, r"Row 7 of probs .* holds nan"),
        ({"probs": changed(9, 0.5)}, r"Row 9 of probs .* neither probabilities nor logits"),
        ({"probs": PROBS * 100}, "sums to 100"),
        ({"probs": PROBS**0.5}, "neither probabilities nor logits"),
        ({"probs": PROBS[:, 0]}, r"has shape \(400,\)"),
        ({"labels": LABELS[1:]}, "probs has 400 rows, but labels has 399"),
        ({"labels": [*NAMES[:3], "plum", *NAMES[4:]]}, r"Row 3 of labels .* is 'plum'"),
        ({"labels": LABELS + 1}, "is '6', which is not a class"),
        ({"classes": CLASSES[1:]}, "probs has 6 columns, but classes names 5 classes"),
        ({"classes": ["pear", *CLASSES[:5]]}, "names 'pear' twice"),
        ({"classes": None}, "Name the columns with --classes"),
        ({"merge_map": MAP | {"Fig": "fruit"}}, "maps 'Fig' to 'fruit', but"),
        ({"classes": None, "merge_map": {4: 0, 5: 0}}, "leaves class 0 out"),
        ({"probs": np.round(PROBS * 100)}, "neither probabilities nor logits"),
        ({"probs": np.c_[PROBS, LABELS]}, "Column 6 of probs .* holds whole numbers"),
        ({"probs": table(PROBS, list("abcdef"))}, "The header of probs names 'a'"),
        ({"groups": [1.0] * 399 + [np.nan]}, "Row 399 of groups .* has no group"),
        ({"merge_map": {"pear": ["pear", "old pear"]}}, "one canonical name for each"),
        ({"merge_map": {"old pear": "pear", "pear": "fruit"}}, "maps on to 'fruit'"),
        ({"retrained": RETRAINED[:, [0, 2, 1, 3]][:, ::-1]}, "order is ambiguous"),
        ({"retrained": PROBS}, "has 6 columns, but the map leaves 4"),
        ({"retrained": RETRAINED[:, [2, 0, 3, 1]]}, "order is ambiguous"),
        ({"retrained": [RETRAINED] * 2}, "1 raw models and 2 retrained"),
        ({"groups": [1, 2]}, "400 rows, but groups has 2"),
    ],
)
def test_bad_input_names_the_row_or_class(options, message):
    with pytest.raises(rennet.RennetError, match=message):
        decompose(**options)


def test_two_swapped_columns_among_many_are_noticed():
    labels = np.arange(1000) % 50
    probs = 0.5 * np.eye(50)[labels] + 0.01
    with pytest.raises(rennet.RennetError, match="not seem to be in sorted order"):
        decompose(probs, labels, {}, classes=None, retrained=probs[:, [1, 0, *range(2, 50)]])


def test_files_that_name_their_images_must_have_one_order(tmp_path):
    rows = table(PROBS, CLASSES).with_columns(label=LABELS).with_row_index("id")
    rows.write_csv(tmp_path / "p.csv")
    rows.reverse().write_parquet(tmp_path / "y.parquet")
    assert decompose(tmp_path / "p.csv", tmp_path / "p.csv").gains == decompose().gains
    with pytest.raises(rennet.RennetError, match="same images in different orders"):
        decompose(tmp_path / "p.csv", tmp_path / "y.parquet")


def test_the_rules_own_table_is_a_map_whose_merges_are_unconfirmed():
    found = decompose(merge_map=rennet.canonicalize(CLASSES, accept="all"))
    assert found.rescored == decompose().rescored
    assert found.verdict.endswith("are not confirmed: 'pear', 'fig'.")


def test_groups_widen_the_interval_and_reveal_conflicts():
    alone = decompose()
    copies = decompose(
        np.repeat(PROBS, 9, 0), np.repeat(LABELS, 9), groups=np.repeat(range(400), 9)
    )
    assert copies.gains["definitional"].low == pytest.approx(
        alone.gains["definitional"].low, abs=0.01
    )
    paired = decompose(groups=np.arange(400) // 2)
    assert paired.conflict_free.images == 2 * (G[LABELS][::2] == G[LABELS][1::2]).sum()


def test_several_seeds_are_averaged_and_tested():
    rng = np.random.default_rng(1)
    seeds = [softmax(np.log(PROBS) + rng.normal(size=PROBS.shape) / 2, axis=1) for _ in range(3)]
    each = [decompose(probs).definitional for probs in seeds]
    found = decompose(seeds)
    assert found.definitional == pytest.approx(np.mean(each))
    assert found.gains["definitional"].across_seeds.sd == pytest.approx(np.std(each, ddof=1))
    assert "across 3 seeds" in found.verdict and "With one seed" not in found.verdict


@pytest.mark.parametrize(
    ("skill", "words"),
    [(0.5, "a clear loss"), (2.2, "test images are too few to call that a"), (5, "a clear gain")],
)
def test_the_verdict_follows_the_interval(skill, words):
    retrained = simulate(retrained_skill=skill)[2]
    verdict = decompose(retrained=retrained, retrained_classes=CANONICAL).verdict
    assert words in verdict.partition("Retraining: ")[2].partition(" With one seed")[0]


def test_a_merge_from_confusions_is_not_said_to_beat_chance(tmp_path):
    rows = [f"{raw},{to},confusions" for raw, to in MAP.items()]
    (tmp_path / "map.csv").write_text("\n".join(["raw,canonical,origin", *rows]))
    verdict = decompose(merge_map=tmp_path / "map.csv").verdict
    assert "that is no test" in verdict and "better" not in verdict


def test_the_command_gives_the_cifar100_reference_row(shared):
    options = "--probs probs.npy --labels labels.npy --classes classes.txt --map merge_map.csv"
    command = ["rennet", "decompose", *options.split()]
    found = json.loads(run(shared / "cifar100", *command, "--json"))
    exact = {"raw": 0.6930, "argmax_mapped": 0.7986, "rescored": 0.7997, "lost": 22, "won": 1089}
    assert {key: found[key] for key in exact} == exact
    assert [round(found["top5"][space], 3) for space in ("raw", "rescored")] == [0.898, 0.960]
    # The reference is itself a mean of random draws.
    assert found["null_matched_mean"] == pytest.approx(0.0129, abs=0.0002)
    assert found["comparisons"]["matched"]["rescored"]["sd"] == pytest.approx(0.0028, abs=0.0002)
    assert "+10.7 points" in run(shared / "cifar100", *command)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_class_may_have_the_name_of_a_label_column(tmp_path, suffix):
    logits = {"x": [2.5, -1.5, 0.5], "y": [-1.5, 2.5, -1.5], "z": [0.5, 0.5, 2.5]}
    table = pl.DataFrame({"id": [7, 8, 9], **logits, "target": [0, 1, 1]})
    getattr(table, f"write_{suffix}")(tmp_path / f"p.{suffix}")
    found = rennet.decompose(tmp_path / f"p.{suffix}", [0, 1, 1], {"y": "w", "z": "w"}, draws=9)
    assert (found.raw, found.rescored) == (pytest.approx(2 / 3), 1.0)


def test_a_bad_number_in_the_first_row_shows_as_a_header(tmp_path):
    np.savetxt(
        tmp_path / "p.csv", PROBS[1:], delimiter=",", header="#DIV/0!,1,0,0,0,0", comments=""
    )
    with pytest.raises(rennet.RennetError, match=r"399 rows.* Its header is '#DIV/0!', '1'"):
        decompose(tmp_path / "p.csv")


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("option", "suffix", "data", "message"),
    [
        ("probs", "csv", b"", "no row of several numbers"),
        ("probs", "npy", npy(PROBS).replace(b"6), }", b"6,  }"), "not a plain NumPy array"),
        ("labels", "npy", npy(np.frombuffer(b"\xff" * 4, "U1")), "nor valid text"),
        ("classes", "npy", npy(np.array(["\udc30"])), "nor valid text"),
        ("labels", "npy", npy(np.array([b"\xff"])), "nor valid text"),
        ("labels", "npy", npy(np.zeros(4, "f4,i4")), "nor valid text"),
        ("probs", "parquet", parquet(probs=[[0.5, 0.5], None]), "lengths: 0, 2"),
        ("probs", "parquet", parquet(probs=pl.Series([], dtype=pl.List(float))), "lengths: none"),
        ("probs", "parquet", parquet(a=pl.Series([1], dtype=pl.Int128)), "can't be read"),
        (
            "labels",
            "parquet",
            parquet(label=[0], id=[["a"]]),
            "has 400 rows, but bad.parquet has 1",
        ),
        ("labels", "parquet", parquet(label=[0])[:-9], "not a valid Parquet file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_or_odd_file_is_named(tmp_path, option, suffix, data, message):
    (tmp_path / f"bad.{suffix}").write_bytes(data)
    with pytest.raises(rennet.RennetError, match=message):
        decompose(**{option: tmp_path / f"bad.{suffix}"})


@pytest.mark.parametrize(
    "respell",
    [str.upper, lambda t: unicodedata.normalize("NFD", t), lambda t: t.replace(" ", "\xa0")],
)
@pytest.mark.parametrize("respelled", ["probs", "labels", "classes", "merge_map"])
def test_files_may_differ_in_how_they_spell_a_class(tmp_path, respelled, respell):
    texts = {
        "probs": table(PROBS, CLASSES).write_csv(),
        "labels": "\n".join(NAMES),
        "classes": "\n".join(CLASSES),
        "merge_map": pl.DataFrame({"raw": list(MAP), "canonical": list(MAP.values())}).write_csv(),
    }
    for name, text in texts.items():
        text = text.replace("pear", "pêche")
        (tmp_path / name).write_bytes((respell(text) if name == respelled else text).encode())
    assert decompose(**{name: tmp_path / name for name in texts}).gains == decompose().gains

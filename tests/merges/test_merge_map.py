from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rennet import RennetError
from rennet.config import Canonicalize
from rennet.merges.merge_map import UserMerge, build_merges, pending_merges
from rennet.merges.name_rule import learn_rule
from rennet.merges.name_words import tokenize
from rennet.merges.tables import parse_catalog


def merges(labels, catalog=(), users=(), eligible=None, accept="all", **params):
    rows = [UserMerge(*(*row, None)[:3], f"line {i + 2}") for i, row in enumerate(users)]
    eligible = labels if eligible is None else eligible
    return build_merges(labels, eligible, catalog, rows, Canonicalize(accept=accept, **params))


def column(name, *arguments, **options):
    return dict(merges(*arguments, **options).table.select("raw", name).rows())


def canonical(*arguments, **options):
    return column("canonical", *arguments, **options)


def test_latin_accents_go_and_other_scripts_keep_their_marks():
    assert tokenize("BÛCHETTE_de-Chèvre (Rød) Œuf") == ("buchette", "de", "chevre", "rod", "oeuf")
    for one, other in [("パン", "バン"), ("чай", "чаи"), ("दाल", "दल")]:
        assert tokenize(one) != tokenize(other)


def test_the_shortest_proper_suffix_that_is_an_anchor_wins():
    catalog = [["Cheddar"], ["Mature Cheddar"], ["Monterey Jack"], ["a b c d"]]
    labels = ["extra mature cheddar", "dry monterey jack", "x a b c d"]
    found = canonical([*labels, "old cheddar", "monterey jack", "a b c d"], catalog)
    assert [found[label] for label in labels] == ["cheddar", "monterey jack", "x a b c d"]


def test_a_stop_listed_word_is_no_base_but_may_end_one():
    labels = ["murazzano dop", "old murazzano dop", "toscano dop", "feta"]
    found = canonical(labels, [["DOP"], ["Murazzano DOP"]], stop_list=["dop"], min_endings=2)
    assert list(found.values()) == ["feta", "murazzano dop", "murazzano dop", "toscano dop"]


def test_a_common_ending_is_counted_over_eligible_names_alone():
    labels = ["a tomme", "b tomme", "c tomme", "brie", "feta"]
    assert canonical(labels, min_endings=3)["a tomme"] == "tomme"
    assert canonical(labels, eligible=labels[1:], min_endings=3)["a tomme"] == "a tomme"


def test_words_that_end_nearly_every_name_are_query_words():
    labels = [f"{name} indian dish" for name in ["dal", "dosa", "masala dosa"]]
    assert list(canonical(labels).values()) == ["dal indian dish", "dosa", "dosa"]
    assert list(column("cleaned", labels).values()) == ["dal", "dosa", "masala dosa"]


def test_names_without_letters_are_not_merged():
    assert canonical(["???", "🧀", "brie"]) == {"???": "???", "🧀": "🧀", "brie": "brie"}


WORDS = st.sampled_from(["goat", "goats", "Blue", "dop", "cheese", "old", "brie", "é"])


@given(st.lists(st.lists(WORDS, min_size=1, max_size=5).map(" ".join), min_size=1, max_size=15))
def test_a_canonical_name_is_its_own_canonical_name(labels):
    params = Canonicalize(stop_list=["dop"], equivalents={"goats": "old goat"}, min_endings=3)
    rule = learn_rule(labels, labels, [], params)
    for name in (rule.apply(label)[0] for label in labels):
        assert rule.apply(name)[0] == name


def test_a_merge_is_an_alias_for_equal_names_and_for_synonyms():
    labels = ["Goat", "goats", "brie", "brie de brie", "blue", "old blue", "feta"]
    catalog = [["Brie", "Brie de Brie"], ["Blue"]]
    kinds = column("kind", labels, catalog, equivalents={"goats": "goat"})
    assert [kinds[label] for label in ("goats", "brie", "blue", "feta")] == [
        "alias",
        "alias",
        "coarsening",
        None,
    ]


def test_the_users_merges_splits_and_kinds_win():
    labels = ["tennis", "table tennis", "lawn tennis", "soccer", "football"]
    users = [("Table Tennis", "table tennis"), ("soccer", "Football", "alias")]
    assert merges(labels, users=users).table.drop("cleaned", "proposed").rows() == [
        ("football", "Football", "whole_name", "alias", "user"),
        ("lawn tennis", "tennis", "anchor", "coarsening", "rule"),
        ("soccer", "Football", "user", "alias", "user"),
        ("table tennis", "table tennis", "user", None, "user"),
        ("tennis", "tennis", "whole_name", "coarsening", "rule"),
    ]


def test_the_rule_leaves_alone_a_label_that_the_user_merged_into():
    found = canonical(
        ["tennis", "table tennis", "ping pong"], users=[("ping pong", "table tennis")]
    )
    assert found == {
        "ping pong": "table tennis",
        "table tennis": "table tennis",
        "tennis": "tennis",
    }


def test_a_sign_at_the_end_of_a_word_belongs_to_it():
    assert len(set(canonical(["C", "C#", "C++"]).values())) == 3
    assert tokenize("blue+cheese #1 + x") == ("blue", "cheese", "1", "x")


def test_a_proposal_follows_its_base_into_the_users_class():
    found = canonical(["cheddar", "old cheddar", "brie"], users=[("cheddar", "hard")])
    assert found["old cheddar"] == "hard"


def test_a_map_may_cover_more_than_the_archive():
    assert merges(["brie", "feta"], users=[("brie", "soft"), ("gouda", "hard")]).unused == ["gouda"]


@pytest.mark.parametrize(
    ("users", "message"),
    [
        ([("chedar", "hard")], "line 2: no label is named 'chedar'. Is it 'cheddar'"),
        ([("brie", "soft"), ("Brie", "hard")], "line 3 maps 'Brie' to 'hard', but line 2"),
        ([("brie", "x", "alias"), ("cheddar", "x", "coarsening")], "one kind"),
        ([("brie", "cheddar"), ("cheddar", "hard")], "which line 3 maps on to 'hard'"),
        ([("rosè", "wine")], "could mean any of 'rose', 'rosé'"),
    ],
)
def test_an_unclear_map_is_refused(users, message):
    with pytest.raises(RennetError, match=message):
        merges(["brie", "cheddar", "rose", "rosé"], users=users)


def outcome(one, other, others=(), catalog=()):
    rows = merges([one, other, *others], catalog, accept="safe", min_endings=2).table
    pair = rows.filter(pl.col("raw").is_in([one, other]))
    assert rows["proposed"].equals(
        merges([one, other, *others], catalog, min_endings=2).table["canonical"], check_names=False
    )
    if pair["canonical"].n_unique() == 1:
        return "merged"
    alone = rows.filter(pl.len().over("canonical") == 1)
    assert alone["canonical"].equals(alone["raw"])
    return "proposed only" if pair["proposed"].n_unique() == 1 else "never proposed"


OPPOSITES = [
    ("no helmet", "helmet"),
    ("No_Fire", "forest_fire"),
    ("face w_o glasses", "glasses"),
    ("sans gluten", "gluten"),
    ("not a pipe", "pipe"),
    ("unripe mango", "ripe mango"),
    ("abnormal ecg", "normal ecg"),
    ("under 100", "over 100"),
    ("age <30", "age >30"),
    ("≤5 mm", "≥5 mm"),
    ("-10 degrees", "10 degrees"),
    ("B-", "B"),
    ("AB- blood", "AB+ blood"),
    ("covid (+)", "covid (-)"),
    ("O-ve", "O+ve"),
    ("A+/male", "A-/male"),
    ("ER+/PR+", "ER-/PR+"),
    ("gram+cocci", "gram-cocci"),
    ("angle+30", "angle-30"),
    ("Don't Walk", "Walk"),
    ("out of focus", "focus"),
    ("defect free fabric", "fabric"),
    ("2.5", "2_5"),
    ("1-2", "1.2"),
    (".22", "22"),
    ("U'", "U"),
    ("Nidoran♀", "Nidoran♂"),
]


@pytest.mark.parametrize(("one", "other"), OPPOSITES)
def test_opposites_and_other_values_are_never_proposed_even_with_a_catalog(one, other):
    assert outcome(one, other) == outcome(one, other, ["brie", "feta"]) == "never proposed"
    assert outcome(one, other, catalog=[[other.split()[-1]]]) == "never proposed"


@pytest.mark.parametrize(
    ("one", "other", "right"),
    [
        ("guinea pig", "pig", "proposed only"),
        ("bánh bò", "bánh bơ", "proposed only"),
        ("n", "ñ", "proposed only"),
        ("Crème Brûlée", "creme_brulée", "merged"),
        ("OSSAU- IRATY", "Ossau-Iraty®", "merged"),
        ("no-parking", "No Parking", "merged"),
    ],
)
def test_by_default_only_spellings_of_one_name_are_merged(one, other, right):
    assert outcome(one, other) == outcome(one, other, ["brie", "feta"]) == right


def test_the_reference_names(shared):
    cases = pl.read_csv(shared.parent / "cases/names.csv", infer_schema=False)
    every = {*cases["one"], *cases["other"]}
    for one, other, right in cases.rows():
        assert outcome(one, other) == outcome(one, other, every - {one, other}) == right


def test_a_catalog_backs_its_own_names_and_no_common_ending():
    labels = ["Brie", "old brie", "a tomme", "b tomme", "Old Feta"]
    table = merges(labels, [["brie"], ["feta"]], accept="safe", min_endings=2).table
    assert dict(table["raw", "canonical"].rows()) == dict(
        zip(labels, ["brie", "brie", *labels[2:]], strict=True)
    )
    assert pending_merges(table)["raw", "proposed", "rule"].rows() == [
        (label, "tomme", "common_ending") for label in labels[2:4]
    ]


def test_a_proposal_is_pending_until_the_user_decides_it():
    def pending(*users):
        table = merges(["Dog", "dog_", "hot dog", "cat"], users=users, accept="safe").table
        return pending_merges(table)["raw", "proposed"].rows()

    assert pending() == [("hot dog", "dog")]
    assert pending(("Dog", "pet"), ("cat", "pet")) == [("hot dog", "pet")]
    assert pending(("hot dog", "dog")) == pending(("hot dog", "hot dog")) == []


def test_a_negated_word_is_no_query_word():
    labels = ["no_tumor", *(f"{kind}_tumor" for kind in "abcdefghij")]
    assert column("cleaned", labels)["no_tumor"] == "no tumor"
    assert column("cleaned", labels, query_words=["tumor"])["no_tumor"] == "no tumor"


def test_the_cheese_catalog_gives_the_reference_groups(shared):
    data = (shared / "cheeses.csv").read_bytes()
    names = [entry[0] for entry in parse_catalog(data, "catalog", Canonicalize(type_columns=[]))]
    found = canonical(
        names,
        parse_catalog(data, "catalog", Canonicalize()),
        query_words=["cheese"],
        stop_list=["gold", "reserve", "dop", "cow", "sheep"],
    )
    sizes = Counter(found.values())
    assert dict(sizes.most_common(5)) == {
        "cheddar": 51,
        "blue": 48,
        "brie": 14,
        "chevre": 14,
        "gouda": 12,
    }
    merged = [size for size in sizes.values() if size > 1]
    assert (len(names), sum(merged), len(merged)) == (1187, 248, 42)

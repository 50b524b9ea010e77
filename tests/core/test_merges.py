from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rennet import RennetError
from rennet.config import Canonicalize
from rennet.core.merges import UserMerge, build_merges
from rennet.core.names import learn_rule, tokenize
from rennet.store.curation import parse_catalog


def merges(labels, catalog=(), users=(), eligible=None, **params):
    rows = [UserMerge(*(*row, None)[:3], f"line {i + 2}") for i, row in enumerate(users)]
    eligible = labels if eligible is None else eligible
    return build_merges(labels, eligible, catalog, rows, Canonicalize(**params))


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
    assert canonical(["extra mature cheddar", "dry monterey jack", "x a b c d"], catalog) == {
        "extra mature cheddar": "cheddar",
        "dry monterey jack": "monterey jack",
        "x a b c d": "x a b c d",
    }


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
    assert list(canonical(labels).values()) == ["dal", "dosa", "dosa"]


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
    assert merges(labels, users=users).table.drop("cleaned").rows() == [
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

import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from rennet.base.spelling import label_key
from rennet.config import Canonicalize
from rennet.merges.merge_map import UserMerge, build_merges
from rennet.merges.name_words import tokenize

AWKWARD = st.text("aAßẞİıǰΐςé\u0301\u0345\ufe0f❤≠´ʼ+#-.1<'_ \xa0パガ한ﬁ①", max_size=8)
WORDS = st.sampled_from(["brie", "old", "chèvre", "007", "weiß", "сыр", "パン", "c++", "🧀", "?"])
NAME = st.lists(WORDS, min_size=1, max_size=3).map(" ".join)
LABELS = st.lists(NAME, min_size=1, max_size=8, unique=True)
RESPELLING = st.sampled_from(
    [
        str.upper,
        str.title,
        lambda name: unicodedata.normalize("NFD", name),
        lambda name: f" {name}\t".replace(" ", " \xa0"),
    ]
)


def classes(labels, users=()):
    rows = [UserMerge(raw, canonical, None, "a row") for raw, canonical in users]
    table = build_merges(labels, labels, [], rows, Canonicalize(accept="all", min_endings=3)).table
    return dict(table.select("raw", "canonical").rows())


@given(AWKWARD | st.text(max_size=12))
def test_a_key_is_its_own_key_in_any_unicode_form(name):
    key = label_key(name)
    assert label_key(key) == label_key(unicodedata.normalize("NFD", name)) == key


@given(AWKWARD)
def test_a_names_words_are_their_own_words_in_any_unicode_form(name):
    words = tokenize(name)
    assert tokenize(" ".join(words)) == tokenize(unicodedata.normalize("NFD", name)) == words


def test_the_selector_after_an_emoji_is_no_word():
    assert tokenize("brie ❤\ufe0f") == tokenize("brie❤") == ("brie", "❤")
    labels = ["❤\ufe0f", "☀\ufe0f", "brie ❤\ufe0f", "brie ☀\ufe0f"]
    assert classes(labels) == dict(zip(labels, labels, strict=True))


@given(NAME, NAME, RESPELLING)
def test_keys_are_equal_for_spellings_of_one_name_and_for_no_others(name, other, respell):
    assert (label_key(respell(name)) == label_key(other)) == (name == other)
    assert label_key(respell(name)) == label_key(name)
    assert tokenize(respell(name)) == tokenize(name)


@settings(max_examples=50)
@given(LABELS, RESPELLING, st.randoms())
def test_the_rule_groups_labels_alike_in_any_order_and_spelling(labels, respell, random):
    one = classes(labels)
    other = classes(random.sample([respell(label) for label in labels], len(labels)))
    pairs = {(one[label], other[respell(label)]) for label in labels}
    assert len(pairs) == len(set(one.values())) == len(set(other.values()))


@settings(max_examples=50)
@given(LABELS, RESPELLING, st.data())
def test_a_users_row_decides_its_label_however_it_is_spelled(labels, respell, data):
    chosen = data.draw(st.sampled_from(labels))
    found = classes(labels, [(respell(chosen), "Mine")])
    assert found[chosen] == "Mine"
    assert sorted(found) == sorted(labels)

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rennet import RennetError
from rennet.copies.copy_fixes import cuts_for

PAIRS = st.lists(
    st.lists(st.sampled_from("abcdefg"), min_size=2, max_size=2, unique=True).map(
        lambda pair: tuple(sorted(pair))
    ),
    max_size=10,
    unique=True,
)


def test_separating_two_images_cuts_every_path_between_them_at_its_weakest():
    links = [("a", "b"), ("c", "d"), ("b", "c"), ("a", "d"), ("x", "y")]
    assert cuts_for(links, {("a", "d"): (False, "")}) == {("b", "c"), ("a", "d")}
    assert cuts_for(links, {("a", "d"): (False, ""), ("b", "c"): (True, "")}) == {
        ("c", "d"),
        ("a", "d"),
    }
    with pytest.raises(RennetError, match="line 3 separates two images that other rows join"):
        cuts_for(
            [], {("a", "b"): (True, ""), ("b", "c"): (True, ""), ("a", "c"): (False, "line 3")}
        )


def slow_cuts(links, separated):
    groups, cuts = {md5: {md5} for md5 in "abcdefg"}, set()
    for a, b in links:
        joined = groups[a] | groups[b]
        if any(joined.issuperset(pair) for pair in separated):
            cuts.add((a, b))
        else:
            groups.update(dict.fromkeys(joined, joined))
    return cuts


@settings(deadline=None)
@given(PAIRS, PAIRS)
def test_a_link_is_cut_just_when_it_would_connect_a_separated_pair(links, separated):
    assert cuts_for(links, dict.fromkeys(separated, (False, ""))) == slow_cuts(links, separated)

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from rennet.copies.groups import name_groups

MD5S = list("abcdefghij")
LINK = st.tuples(
    st.sampled_from(MD5S),
    st.sampled_from(MD5S),
    st.sampled_from(["copy", "scene", "part", "refused"]),
)


def named(md5s, links):
    table = pl.DataFrame(links, dict.fromkeys(["a", "b", "kind"], pl.String), orient="row")
    return name_groups(pl.DataFrame({"md5": md5s}), table).sort("md5")


def least_reached(links, *kinds):
    least = {md5: md5 for md5 in MD5S}
    for a, b, kind in links * len(MD5S):
        if kind in kinds:
            least[a] = least[b] = min(least[a], least[b])
    return list(least.values())


@settings(max_examples=40)
@given(st.lists(LINK, max_size=12), st.permutations(MD5S))
def test_groups_and_scenes_are_named_by_the_least_md5_that_their_links_reach(links, order):
    found = named(MD5S, links)
    assert found["group"].to_list() == least_reached(links, "copy")
    assert found["scene"].to_list() == least_reached(links, "copy", "scene")
    overlaps = set(found.explode("overlaps").drop_nulls()["group", "overlaps"].rows())
    group = dict(found["md5", "group"].rows())
    parts = {(group[a], group[b]) for a, b, kind in links if kind == "part"}
    assert overlaps == {pair for a, b in parts if a != b for pair in ((a, b), (b, a))}
    assert found.equals(named(order, [(b, a, kind) for a, b, kind in reversed(links)]))

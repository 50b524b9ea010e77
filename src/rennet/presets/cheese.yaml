# The default, with word lists for names of cheeses, and all the merges that they give.
canonicalize:
  accept: all
  query_words: [cheese, cheeses]
  # Marketing words, designations of origin, milk animals and nationalities: none is a type of
  # cheese. `goat` is left off, since goat cheeses are sold as one.
  stop_list: [gold, reserve, classic, original, special, select, premium, extra,
    dop, doc, aoc, aop, pdo, igp, pgi,
    cow, cows, sheep, sheeps, ewe, ewes, buffalo,
    american, british, danish, dutch, english, french, german, greek, irish, italian, scottish,
    spanish, swiss, welsh]
  equivalents: {goats: goat}

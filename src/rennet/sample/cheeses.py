"""The sample's invented cheeses: its folders, what each looks like, and its catalog."""

from dataclasses import dataclass, replace

Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Look:
    """The usual look of one cheese.

    `marks` are holes, veins, specks or cracks, and `amount` scales their number.
    """

    paste: Colour
    rind: Colour
    rind_width: float
    shapes: tuple[str, ...]
    marks: str
    amount: int


@dataclass(frozen=True)
class Query:
    """One search query: the `base` type that it should merge into, and how many photographs."""

    name: str
    base: str
    look: Look
    photographs: int


CHEDDAR = Look((238, 172, 62), (222, 150, 48), 0.02, ("block", "wedge"), "cracks", 4)
GOUDA = Look((242, 200, 104), (205, 110, 40), 0.07, ("wheel", "wedge"), "holes", 3)
GRUYERE = Look((238, 214, 140), (168, 122, 66), 0.06, ("wedge", "block"), "holes", 3)
EMMENTAL = Look((244, 220, 126), (220, 186, 96), 0.03, ("wedge", "block"), "holes", 11)
BLUE = Look((232, 226, 196), (170, 150, 118), 0.04, ("wedge", "wheel"), "veins", 13)
BRIE = Look((244, 230, 178), (250, 248, 242), 0.08, ("wheel", "wedge"), "specks", 0)
GOAT = Look((248, 246, 236), (206, 204, 196), 0.06, ("log", "wheel"), "specks", 5)

FOLDERS = (
    # Coarsenings: different products of one type, whose looks overlap.
    Query("cheddar cheese", "cheddar", CHEDDAR, 56),
    Query("mature cheddar cheese", "cheddar", replace(CHEDDAR, paste=(238, 190, 96), amount=9), 36),
    Query(
        "smoked cheddar cheese",
        "cheddar",
        replace(CHEDDAR, rind=(150, 90, 36), rind_width=0.05),
        24,
    ),
    Query("blue cheese", "blue", BLUE, 44),
    Query("moorland blue cheese", "blue", replace(BLUE, amount=22), 28),
    Query("creamy blue cheese", "blue", replace(BLUE, paste=(242, 230, 184), amount=7), 18),
    Query("gouda cheese", "gouda", GOUDA, 36),
    Query(
        "aged gouda cheese", "gouda", replace(GOUDA, paste=(232, 176, 84), rind=(110, 70, 40)), 20
    ),
    Query("brie cheese", "brie", BRIE, 40),
    Query("truffle brie cheese", "brie", replace(BRIE, amount=16), 17),
    # Aliases: one product under two names.
    Query("goat cheese", "goat", GOAT, 30),
    Query("goats cheese", "goat", GOAT, 19),
    Query("gruyère cheese", "gruyere", GRUYERE, 26),
    Query("Gruyere_cheese", "gruyere", GRUYERE, 16),
    # Never merged. The catalog has a "Gold", and only the stop-list keeps these two apart.
    Query("emmental cheese", "emmental", EMMENTAL, 32),
    Query("valley gold cheese", "valley gold", replace(GOUDA, rind=(226, 180, 50), amount=0), 16),
    Query("harbour gold cheese", "harbour gold", replace(CHEDDAR, marks="specks", amount=14), 15),
    # Rare classes, with fewer images than split.min_images.
    Query("nettle tomme cheese", "tomme", replace(GRUYERE, rind=(96, 120, 70)), 6),
    Query("ash pyramid cheese", "ash pyramid", replace(GOAT, rind=(90, 90, 96)), 4),
    Query("quarry reserve cheese", "quarry reserve", replace(EMMENTAL, amount=6), 2),
)

CATALOG = """name,type,synonyms
Blue,veined,
Brie,soft,
Cheddar,hard,
Emmental,hard,"Emmentaler, Emmenthal"
Gold,hard,
Gouda,semi-hard,
Gruyère,hard,Greyerzer
Pyramid,,
Tomme,semi-hard,Tome
"""

WORD_LISTS = {
    "query_words": ["cheese"],
    "stop_list": ["gold", "reserve"],
    "equivalents": {"goats": "goat"},
}

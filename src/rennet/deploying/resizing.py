"""Rennet's resizing and cropping as ONNX nodes, so that the model takes an image of any size.

They give the pixels of `encoders.views.plain_view`, and of CLIP's view, to within rounding.
"""

import onnx

from rennet.encoders.views import Inputs
from rennet.images.reading import LONGEST_ASPECT

OPSET = 18  # The first in which Resize antialiases.
# Pillow's filters. ONNX has no Lanczos, to which cubic is the nearest.
FILTERS = {"bilinear": 'mode = "linear"', "nearest": 'mode = "nearest"'}
CUBIC = 'mode = "cubic", cubic_coeff_a = -0.5'
# Pillow rounds a half upwards. The excess covers float32's error at an exact half.
HALF = 0.50005

# Each turns `x`, the channels-first image, and `shape`, its height and width, into `cut` and the
# `wanted` size to resize that to.
SIZING = {
    "squash": """
        cut = Identity(x)
        wanted = Identity(sides)""",
    # A thin strip is cut first, or resizing by its short side would make it enormous.
    "center": """
        short = ReduceMin(shape)
        longest = Mul(short, aspect)
        kept = Min(shape, longest)
        spare = Sub(shape, kept)
        first = Div(spare, two)
        last = Add(first, kept)
        cut = Slice(x, first, last, axes)
        scaled = Mul(kept, sides)
        wanted = Div(scaled, short)""",
    "border": """
        cut = Identity(x)
        long = ReduceMax(shape)
        scaled = Mul(shape, sides)
        scaled_float = Cast<to = 1>(scaled)
        long_float = Cast<to = 1>(long)
        exact = Div(scaled_float, long_float)
        rounded = Round(exact)
        whole = Cast<to = 7>(rounded)
        wanted = Max(whole, one)""",
}
# Pillow resizes one way at a time, and rounds to 8 bits after each. It goes across first, unless
# it loses over twice as many rows as columns. Resizing to the same size changes nothing, so of the
# three passes that these sizes are for, down, across and down, only two count.
ORDER = """
    cut_shape = Shape<start = 2>(cut)
    lost = Sub(cut_shape, {output})
    lost_rows = Gather(lost, zero)
    lost_columns = Gather(lost, one)
    twice = Mul(lost_columns, two)
    bar = Max(twice, zero)
    down_first = Greater(lost_rows, bar)
    old_rows = Gather(cut_shape, zero)
    old_columns = Gather(cut_shape, one)
    new_rows = Gather(wanted, zero)
    new_columns = Gather(wanted, one)
    rows = Where(down_first, new_rows, old_rows)
    unchanged = Shape<end = 2>(cut)
    sizes1 = Concat<axis = 0>(unchanged, rows, old_columns)
    sizes2 = Concat<axis = 0>(unchanged, rows, new_columns)
    sizes3 = Concat<axis = 0>(unchanged, wanted)"""
PASS = """
    resized{n} = Resize<{how}, antialias = 1, exclude_outside = 1>(pixels{last}, , , sizes{n})
    raised{n} = Add(resized{n}, half)
    floored{n} = Floor(raised{n})
    pixels{n} = Clip(floored{n}, black, white)"""
# Python's `round` and ONNX's both take a half to the even number.
CROPPING = """
    margins = Sub(wanted, size)
    cropped_margins = Max(margins, zero)
    margins_float = Cast<to = 1>(cropped_margins)
    halves = Div(margins_float, two_float)
    even = Round(halves)
    starts = Cast<to = 7>(even)
    ends = Add(starts, size)
    cropped = Slice(pixels3, starts, ends, axes)"""
PADDING = """
    missing = Sub(cropped_margins, margins)
    before = Div(missing, two)
    after = Sub(missing, before)
    pads = Concat<axis = 0>(before, after)
    on_zero = Sub(cropped, fill)
    padded = Pad(on_zero, pads, , axes)
    view = Add(padded, fill)"""


def resizing_graph(inputs: Inputs, in_one_step: bool, source: str, target: str) -> onnx.GraphProto:
    """A graph from `source`, uint8 (images, height, width, 3), to the float pixels `target`.

    Those are (images, 3, size, size), from 0 to 255. Other names in the graph start with `source`.
    `in_one_step` is as in a `Tower`.
    """
    border, how = inputs.crop_mode == "border", FILTERS.get(inputs.interpolation, CUBIC)
    fill = ", ".join(str(round(255 * value) if border else 0) for value in inputs.mean)
    text = f"""
    resizing (uint8[images, {source}_height, {source}_width, 3] image)
    => (float[images, 3, {inputs.size}, {inputs.size}] view)
    <
        int64[2] axes = {{2, 3}}, int64[2] sides = {{{inputs.resized}, {inputs.resized}}},
        int64[1] size = {{{inputs.size}}}, int64[1] aspect = {{{LONGEST_ASPECT}}},
        int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}},
        float two_float = {{2}}, float half = {{{HALF}}},
        float black = {{0}}, float white = {{255}}, float[3, 1, 1] fill = {{{fill}}}
    >
    {{
        x = Transpose<perm = [0, 3, 1, 2]>(image)
        shape = Shape<start = 2>(x)
        {SIZING[inputs.crop_mode]}
        pixels0 = Cast<to = 1>(cut)
        {ORDER.format(output="size" if in_one_step else "wanted")}
        {"".join(PASS.format(n=n, last=n - 1, how=how) for n in (1, 2, 3))}
        {CROPPING}
        {PADDING if border or inputs.resized < inputs.size else "view = Identity(cropped)"}
    }}"""
    graph = onnx.parser.parse_graph(text)
    used = {name for node in graph.node for name in node.input}
    for constant in [constant for constant in graph.initializer if constant.name not in used]:
        graph.initializer.remove(constant)  # ONNX Runtime warns of each.
    ends = {"": "", "image": source, "view": target}
    for names in (names for node in graph.node for names in (node.input, node.output)):
        names[:] = [ends.get(name, f"{source}/{name}") for name in names]
    for value in (*graph.initializer, *graph.input, *graph.output):
        value.name = ends.get(value.name, f"{source}/{value.name}")
    return graph

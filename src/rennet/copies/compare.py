"""What two pictures are to each other: copies, a part and its whole, one scene, or nothing.

The thresholds were set on edited copies of sports and food photographs, and on bursts of grocery
shelves. docs/measurements.md reports on other photographs.
"""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from rennet.base.arrays import Bools, Floats
from rennet.copies.agreement import Agreement, agree, overlap
from rennet.copies.alignment import Alignment, align, square_maps
from rennet.copies.sketch import Sketch

Kind = Literal["copy", "part", "scene", "refused"]

# An editor keeps a picture square to its edges, within this angle in radians. A hand does not.
# Few matches measure the angle less well, and are allowed ROUGH / their number.
STRAIGHT, ROUGH = 0.006, 0.5
# An editor's tilt stretches no direction more than another. A new viewpoint does.
RIGID = 1.03
# Shares of detail: see `Agreement`. A tilted copy must be exact, or it could be the next frame.
LEAST_WHOLE, MOST, NEARLY_ALL, LEAST_SUBJECT = 0.5, 0.75, 0.9, 0.6
LEAST_EXACT_STRAIGHT, LEAST_EXACT_TILTED = 0.12, 0.5
# A caption may hide more of the subject if more of the whole agrees. That does not hold on a plain
# backdrop, where a shared watermark can be most of the detail.
LEAST_CAPTIONED, LEAST_BOTH, PLAIN_CONTRAST = 0.35, 1.1, 8
# Below this share of the other picture, as in a collage of four, a picture is only a part of it.
LEAST_COVER = 0.3

# With fewer matches and less detail, or in a smaller area, an outline may be all that agrees.
FEW_INLIERS, LITTLE_DETAIL, SMALL_AREA = 12, 0.5, 0.15
SAME_TINT = 24
BLANK_DETAIL, BLANK_TINT = 0.1, 3
# Only layouts this much alike are worth laying edge to edge.
LIKE_LAYOUT = 0.85

# Matches on one printed label or logo seldom span a sixth of both pictures. A scene's do.
SCENE_INLIERS, SCENE_SPREAD = 8, 1 / 6
OVERLAY_SUBJECT = 0.4


@dataclass(frozen=True)
class Evidence:
    """Why two pictures, a and b, were linked. `affine` maps the sketch of a to that of b.

    `agreement` is the share of detail that agrees, and a scene has none. `cover` is the share of
    each picture that the other covers or, for a scene, that the `inliers` span.
    """

    kind: Kind
    inliers: int
    agreement: float | None
    cover: tuple[float, float]
    affine: Floats


def compare(a: Sketch, b: Sketch, scenes: bool) -> Evidence | None:
    fit = align(a, b)
    if fit and (found := _as_copy(a, b, fit.affine, fit.inliers)):
        return found
    if a.layout @ b.layout >= LIKE_LAYOUT:
        for affine in square_maps(a, b):
            if found := _as_copy(a, b, affine, 0):
                return found
    return _as_scene(a, b, fit) if scenes and fit and not fit.mirrored else None


def _as_copy(a: Sketch, b: Sketch, affine: Floats, inliers: int) -> Evidence | None:
    (xx, xy), (yx, yy) = np.abs(affine[:2, :2]).tolist()
    skew = min(max(xy, yx), max(xx, yy)) / abs(np.linalg.det(affine)) ** 0.5
    straight = skew < max(STRAIGHT, ROUGH / max(inliers, FEW_INLIERS))
    if not straight and np.linalg.cond(affine[:2, :2]) > RIGID:
        return None
    cover = overlap(a, b, affine)
    if max(cover) < LEAST_WHOLE:
        return None
    # Either may be the smaller picture. If one covers nearly all of the other, it is plain which.
    views = [(a, b, affine), (b, a, np.linalg.inv(affine))][:: 1 if cover[0] >= cover[1] else -1]
    for view in views[: 1 if max(cover) > 0.95 else 2]:
        found = agree(*view)
        if _is_one_picture(a, b, found, inliers, straight):
            whole = found.whole if found.detail >= BLANK_DETAIL else 1.0
            kind: Kind = "copy" if min(cover) * _page(*view[:2]) >= LEAST_COVER else "part"
            return Evidence(kind, inliers, whole, cover, affine)
    return None


def _page(inner: Sketch, outer: Sketch) -> float:
    """How much larger `inner` is with its margins, if `outer` has them too, as inside a frame."""
    like_margin = np.abs(outer.colours - np.array(inner.margin)).max(axis=2) <= SAME_TINT
    return 1 / inner.area if like_margin.mean() >= 1 / 3 else 1.0


def _is_one_picture(a: Sketch, b: Sketch, found: Agreement, inliers: int, straight: bool) -> bool:
    if not len(found.tints):
        return False
    small = max(a.area, b.area) < SMALL_AREA
    if small and np.abs(np.subtract(a.margin, b.margin)).max() > SAME_TINT / 2:
        return False
    plain = inliers < FEW_INLIERS and (small or found.detail < LITTLE_DETAIL)
    if plain and max(a.area, b.area) < 0.5 and not _alike_in_size(a, b):
        return False
    if (small or plain) and np.quantile(found.tints, 0.75) > SAME_TINT:
        return False
    # A plain picture has already had to agree in size and colour.
    sure = straight and (inliers >= FEW_INLIERS or found.whole >= (MOST if plain else NEARLY_ALL))
    least_exact = LEAST_EXACT_STRAIGHT if sure else LEAST_EXACT_TILTED
    captioned = max(LEAST_CAPTIONED, LEAST_BOTH - found.whole)
    least_subject = LEAST_SUBJECT if _on_plain(a, b, found) else captioned
    if found.whole >= LEAST_WHOLE and found.subject >= least_subject and found.exact >= least_exact:
        return found.detail >= BLANK_DETAIL or inliers >= FEW_INLIERS or _same_colours(a, found)
    # With no detail to agree on, as in a flat or very blurred picture, colours alone can tell.
    disagreeing = found.detail * (1 - found.whole) * found.tints.size
    return found.detail < BLANK_DETAIL and disagreeing < 2 and _same_colours(a, found)


def _on_plain(a: Sketch, b: Sketch, found: Agreement) -> bool:
    return found.contrast < PLAIN_CONTRAST or max(a.area, b.area) < 0.5


def _same_colours(a: Sketch, found: Agreement) -> bool:
    return bool(found.tints.max() <= BLANK_TINT + 0.25 * a.grey.std())


def _alike_in_size(a: Sketch, b: Sketch) -> bool:
    return bool(np.allclose(sorted(a.box[2:]), sorted(b.box[2:]), rtol=0.1, atol=0.01))


def _as_scene(a: Sketch, b: Sketch, fit: Alignment) -> Evidence | None:
    def spread(kept: slice | Bools) -> tuple[float, float]:
        here, there = (
            cv2.contourArea(cv2.convexHull(places[kept])) / sketch.grey.size * sketch.area
            for places, sketch in ((fit.here, a), (fit.there, b))
        )
        return here, there

    if len(fit.here) < SCENE_INLIERS or min(spread(slice(None))) < SCENE_SPREAD:
        return None
    found, fits = cv2.findHomography(fit.here, fit.there, cv2.RANSAC, 3.0, maxIters=200)
    if found is None or fits.sum() < SCENE_INLIERS:
        return None
    cover = spread(fits.ravel() > 0)
    if min(cover) < SCENE_SPREAD:
        return None
    if _is_overlay(fit):
        shared = agree(a, b, fit.affine)
        if (shared.other_subject if _on_plain(a, b, shared) else shared.subject) < OVERLAY_SUBJECT:
            return None
    return Evidence("scene", int(fits.sum()), None, cover, fit.affine)


def _is_overlay(fit: Alignment) -> bool:
    """Could the matches lie on a watermark or a frame? Those are only ever moved and resized."""
    fits = np.ones(len(fit.here), dtype=bool)
    for here, there in zip(fit.here.T, fit.there.T, strict=True):
        order, half = np.argsort(here), len(here) // 2
        low, high = order[:half], order[-half:]
        scale = np.median((there[high] - there[low]) / (here[high] - here[low] + 1e-3))
        shifts = there - scale * here
        fits &= np.abs(shifts - np.median(shifts)) < 1
    return bool(fits.mean() >= 0.5)

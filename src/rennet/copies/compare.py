"""Compare two pictures: are they copies, a part and its whole, frames of a scene, or unrelated?

The thresholds were set on edited copies of sports and food photographs, and on bursts of grocery
shelves. docs/measurements.md reports on other photographs.
"""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from rennet.base.arrays import Bools, Floats
from rennet.copies.agreement import Agreement, agree, median, overlap
from rennet.copies.alignment import Alignment, align, square_maps
from rennet.copies.outlines import alike_in_layout
from rennet.copies.sketch import Sketch

# `compare` never returns "refused": `cut_chains` gives that kind to the links that it cuts.
Kind = Literal["copy", "part", "scene", "refused"]

# A fit is "straight" if it is within STRAIGHT radians of a quarter-turn. A crop or a resize is, and
# a second shot from a hand-held camera is not. Few matches measure the angle less well, so the
# limit is ROUGH / their number where that is larger.
STRAIGHT, ROUGH = 0.006, 0.5
# A tilted fit may stretch one direction at most this many times more than another. Rotating in an
# editor stretches nothing, but a new viewpoint does.
RIGID = 1.03
# Limits on the shares in `Agreement`. A tilted copy needs more exact agreement than a straight one,
# since it could otherwise be the next frame of a burst.
LEAST_WHOLE, MOST, NEARLY_ALL, LEAST_SUBJECT = 0.5, 0.75, 0.9, 0.6
LEAST_EXACT_STRAIGHT, LEAST_EXACT_TILTED = 0.12, 0.5
# A caption can hide part of the subject. So `subject` may be as low as LEAST_CAPTIONED, if
# `subject` and `whole` add up to LEAST_BOTH. That is not allowed on a plain backdrop (a contrast
# below PLAIN_CONTRAST), where a shared watermark can be most of the detail.
LEAST_CAPTIONED, LEAST_BOTH, PLAIN_CONTRAST = 0.35, 1.1, 8
# Two pages that agree on less of their writing are one form, filled in twice.
SAME_WRITING = 0.8
# A picture that covers less than this share of the other, as in a collage of four, is a `part`.
LEAST_COVER = 0.3

# With few matches and little detail, or with a small subject, two different things can agree by
# their outlines alone. Below these limits, colours must agree too, within SAME_TINT levels.
FEW_INLIERS, LITTLE_DETAIL, SMALL_AREA = 12, 0.5, 0.15
SAME_TINT = 24
# A picture with less detail than this is blank, and its colours must agree far more closely.
BLANK_DETAIL, BLANK_TINT = 0.1, 3

# A scene needs this many matches, spread over this share of both pictures. Matches on one printed
# label or logo seldom spread so far.
SCENE_INLIERS, SCENE_SPREAD = 8, 1 / 6
# Where the matches could lie on a watermark or a frame, a scene also needs this much `subject`.
OVERLAY_SUBJECT = 0.4


@dataclass(frozen=True)
class Evidence:
    """Why two pictures, a and b, were linked. `affine` maps the sketch of a to that of b.

    `agreement` is the share of detail that agrees, or None for a scene. `cover` is the share of
    each picture that the other covers or, for a scene, that the `inliers` span.
    """

    kind: Kind
    inliers: int
    agreement: float | None
    cover: tuple[float, float]
    affine: Floats


def compare(a: Sketch, b: Sketch, scenes: bool) -> Evidence | None:
    """Return the evidence that `a` and `b` are related, or None if they are not.

    It tests for a copy by keypoints, then for a copy edge to edge, and then, if `scenes` is set,
    for two frames of one scene.
    """
    fit = align(a, b)
    if fit and (evidence := _as_copy(a, b, fit.affine, fit.inliers)):
        return evidence
    if alike_in_layout(a.layout, b.layout):
        for affine in square_maps(a, b):
            if evidence := _as_copy(a, b, affine, 0):
                return evidence
    return _as_scene(a, b, fit) if scenes and fit and not fit.mirrored else None


def _as_copy(a: Sketch, b: Sketch, affine: Floats, inliers: int) -> Evidence | None:
    """Evidence of a copy or a part, if the pictures agree when aligned by `affine`."""
    (xx, xy), (yx, yy) = np.abs(affine[:2, :2]).tolist()
    skew = min(max(xy, yx), max(xx, yy)) / abs(np.linalg.det(affine)) ** 0.5
    straight = skew < max(STRAIGHT, ROUGH / max(inliers, FEW_INLIERS))
    if not straight and np.linalg.cond(affine[:2, :2]) > RIGID:
        return None
    cover = overlap(a, b, affine)
    if max(cover) < LEAST_WHOLE:
        return None
    # Measure over the area of each picture in turn, the better covered one first. If that one lies
    # almost wholly inside the other, the second try is not needed.
    views = [(a, b, affine), (b, a, np.linalg.inv(affine))][:: 1 if cover[0] >= cover[1] else -1]
    for view in views[: 1 if max(cover) > 0.95 else 2]:
        agreement = agree(*view)
        if _is_same_photograph(a, b, agreement, inliers, straight):
            whole = agreement.whole if agreement.detail >= BLANK_DETAIL else 1.0
            large = (
                min(cover) >= LEAST_COVER or min(cover) * _margin_factor(*view[:2]) >= LEAST_COVER
            )
            return Evidence("copy" if large else "part", inliers, whole, cover, affine)
    return None


def _margin_factor(inner: Sketch, outer: Sketch) -> float:
    """The factor by which `inner` grows if its trimmed margins count towards its cover.

    They count if a third of `outer` has their colour. That happens when a frame around `outer` kept
    the same margins from being trimmed.
    """
    like_margin = np.abs(outer.colours - np.array(inner.margin)).max(axis=2) <= SAME_TINT
    return 1 / inner.area if like_margin.mean() >= 1 / 3 else 1.0


def _is_same_photograph(
    a: Sketch, b: Sketch, agreement: Agreement, inliers: int, straight: bool
) -> bool:
    """Whether `agreement` is strong enough to call two aligned pictures copies."""
    if not len(agreement.tints) or agreement.writing < SAME_WRITING:
        return False
    small = max(a.area, b.area) < SMALL_AREA
    if small and np.abs(np.subtract(a.margin, b.margin)).max() > SAME_TINT / 2:
        return False
    featureless = inliers < FEW_INLIERS and (small or agreement.detail < LITTLE_DETAIL)
    if featureless and max(a.area, b.area) < 0.5 and not _alike_in_size(a, b):
        return False
    if (small or featureless) and np.quantile(agreement.tints, 0.75) > SAME_TINT:
        return False
    # A featureless picture needs less agreement, since it passed the checks of size and colour.
    well_aligned = straight and (
        inliers >= FEW_INLIERS or agreement.whole >= (MOST if featureless else NEARLY_ALL)
    )
    least_exact = LEAST_EXACT_STRAIGHT if well_aligned else LEAST_EXACT_TILTED
    least_if_captioned = max(LEAST_CAPTIONED, LEAST_BOTH - agreement.whole)
    least_subject = LEAST_SUBJECT if _has_plain_backdrop(a, b, agreement) else least_if_captioned
    if (
        agreement.whole >= LEAST_WHOLE
        and agreement.subject >= least_subject
        and agreement.exact >= least_exact
    ):
        return (
            agreement.detail >= BLANK_DETAIL
            or inliers >= FEW_INLIERS
            or _same_colours(a, agreement)
        )
    # A flat or very blurred picture has no detail to compare, so its colours decide.
    disagreeing = agreement.detail * (1 - agreement.whole) * agreement.tints.size
    return agreement.detail < BLANK_DETAIL and disagreeing < 2 and _same_colours(a, agreement)


def _has_plain_backdrop(a: Sketch, b: Sketch, agreement: Agreement) -> bool:
    return agreement.contrast < PLAIN_CONTRAST or max(a.area, b.area) < 0.5


def _same_colours(a: Sketch, agreement: Agreement) -> bool:
    return bool(agreement.tints.max() <= BLANK_TINT + 0.25 * a.grey.std())


def _alike_in_size(a: Sketch, b: Sketch) -> bool:
    return bool(np.allclose(sorted(a.box[2:]), sorted(b.box[2:]), rtol=0.1, atol=0.01))


def _as_scene(a: Sketch, b: Sketch, fit: Alignment) -> Evidence | None:
    """Evidence of one scene, if enough matches fit a homography and spread over both pictures."""

    def spread(kept: slice | Bools) -> tuple[float, float]:
        share_a, share_b = (
            cv2.contourArea(cv2.convexHull(places[kept])) / sketch.pixels * sketch.area
            for places, sketch in ((fit.points_a, a), (fit.points_b, b))
        )
        return share_a, share_b

    if len(fit.points_a) < SCENE_INLIERS or min(spread(slice(None))) < SCENE_SPREAD:
        return None
    homography, is_inlier = cv2.findHomography(
        fit.points_a, fit.points_b, cv2.RANSAC, 3.0, maxIters=200
    )
    if homography is None or is_inlier.sum() < SCENE_INLIERS:
        return None
    cover = spread(is_inlier.ravel() > 0)
    if min(cover) < SCENE_SPREAD:
        return None
    if _is_overlay(fit):
        agreement = agree(a, b, fit.affine)
        plain = _has_plain_backdrop(a, b, agreement)
        subject = agreement.other_subject if plain else agreement.subject
        if subject < OVERLAY_SUBJECT or agreement.writing < SAME_WRITING:
            return None
    return Evidence("scene", int(is_inlier.sum()), None, cover, fit.affine)


def _is_overlay(fit: Alignment) -> bool:
    """Whether the matches could lie on a watermark or a frame that both pictures carry.

    Such overlays are only ever shifted and resized. So this tests whether half of the matches fit
    one shift and scale along each axis, to within a pixel.
    """
    fits = np.ones(len(fit.points_a), dtype=bool)
    for along_a, along_b in zip(fit.points_a.T, fit.points_b.T, strict=True):
        order, half = np.argsort(along_a), len(along_a) // 2
        low, high = order[:half], order[-half:]
        scale = median((along_b[high] - along_b[low]) / (along_a[high] - along_a[low] + 1e-3))
        shifts = along_b - scale * along_a
        fits &= np.abs(shifts - median(shifts)) < 1
    return bool(fits.mean() >= 0.5)

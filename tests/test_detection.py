"""Each step of detection, on small drawn pictures."""

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from flocktrack import Frame, learn_scene
from flocktrack.detection.background import Background
from flocktrack.detection.blobs import find_blobs
from flocktrack.detection.covers import covered_cells
from flocktrack.detection.differences import difference_of
from flocktrack.detection.foliage import without_foliage
from flocktrack.detection.foreground import Region, Thresholds, find_foreground
from flocktrack.detection.ghosts import heal_ghosts, undo_mistakes
from flocktrack.detection.glow import learn_glow
from flocktrack.detection.guesses import Guesses
from flocktrack.detection.illumination import Light
from flocktrack.detection.ownership import is_crisp, ownership
from flocktrack.detection.pictures import Format, Picture, quantile
from flocktrack.detection.pose import CameraMotion
from flocktrack.detection.registering import register
from flocktrack.detection.repeats import Repeats
from flocktrack.detection.resting import Thing
from flocktrack.detection.segmenter import Segmenter
from flocktrack.detection.shadows import Shade, Tone
from flocktrack.detection.smoothing import smooth
from flocktrack.detection.stabilising import AT_REST, Stabiliser
from flocktrack.detection.subtraction import Subtraction
from flocktrack.detection.windows import windows
from flocktrack.records.frame import halved
from flocktrack.records.view import View

GRASS, WIDTH = (60, 140, 90), 12
LEVELS = Thresholds(weak=12, strong=24, width=WIDTH)


def lawn(colour=GRASS, shape=(90, 120)):
    return np.full((*shape, 3), colour, np.uint8)


def body(picture, centre, colour, axes=(12, 6)):
    return cv2.ellipse(picture.copy(), centre, axes, 0, 0, 360, colour, -1)


def blobs(seen, ground, spread=None, levels=LEVELS):
    height, width = ground.shape[:2]
    background = Background(ground, np.ones((height, width), np.float32) if spread is None else spread)
    region = Region((0, 0, width, height), seen)
    return find_blobs(region, find_foreground(region, background, levels, WIDTH), 15, np.ones((1, 1), np.float32), 1000)


def texture(seed, shape=(360, 480)):
    noise = np.random.default_rng(seed).normal(0, 1, shape).astype(np.float32)
    return np.uint8(120 + 120 * cv2.GaussianBlur(noise, (0, 0), 2).clip(-0.9, 0.9))


def test_a_body_as_bright_as_the_ground_is_found_by_its_colour():
    seen = body(lawn(), (60, 45), (70, 105, 155))
    assert np.ptp(cv2.cvtColor(seen, cv2.COLOR_BGR2GRAY)) <= 2
    (found,) = blobs(seen, lawn())
    assert found.pixels == pytest.approx(np.count_nonzero(seen[..., 2] == 155), rel=0.1)


def test_a_weak_difference_counts_only_beside_a_strong_one():
    faint = body(lawn(), (60, 45), np.add(GRASS, 18).tolist())
    assert not blobs(faint, lawn())
    (found,) = blobs(body(faint, (60, 45), np.add(GRASS, 45).tolist(), (4, 3)), lawn())
    assert found.box[2] - found.box[0] >= 22


@pytest.mark.parametrize("seed", range(5))
def test_swaying_weeds_are_no_body_but_ducklings_a_green_robot_and_a_small_dog_are(seed):
    leaves = cv2.resize(np.random.default_rng(seed).choice([0.5, 1.0, 1.6], (10, 14)), None, fx=4, fy=4)
    weeds, ducklings = lawn(), lawn()
    weeds[25:65, 30:86] = leaves[..., None] * GRASS
    for x in range(25, 100, 14):
        ducklings = body(ducklings, (x, 40 + x % 28), (70, 215, 230), (9, 9))
    robot = body(lawn(), (60, 45), (25, 80, 35), (16, 14))
    dog = body(body(lawn(), (60, 45), (10, 70, 25), (12, 6)), (64, 45), (200, 215, 205), (3, 3))  # in its shadow
    found = [blobs(seen, lawn()) for seen in (weeds, ducklings, robot, dog)]
    kept = [sum(b.pixels for b in without_foliage(each, lawn(), WIDTH)) / sum(b.pixels for b in each) for each in found]
    assert kept[0] < 1 / 3 and kept[1:] == [1, 1, 1]  # a clump that is dark all over passes for such a robot


def test_a_soft_patch_of_light_is_no_body():
    glow = cv2.GaussianBlur(cv2.circle(np.zeros((90, 120), np.float32), (60, 45), 25, 36, -1), (0, 0), 8)
    assert not blobs(np.uint8(lawn() + glow[..., None]), lawn())


@pytest.mark.parametrize("lamp", [(0, 0, 150), (150, 0, 0), (0, 60, 140)])
def test_the_glow_of_a_lamp_is_learnt_and_left_out_of_its_body(lamp):
    floor, (down, across) = lawn((100, 100, 100)), np.mgrid[:90, :120]
    glow = 1 / (1 + ((across - 74) ** 2 + (down - 45) ** 2) / 12**2)
    seen = body(np.uint8(floor + glow[..., None] * lamp), (60, 45), (20, 20, 20))
    (bare,) = blobs(body(floor, (60, 45), (20, 20, 20)), floor)
    assert blobs(seen, floor)[0].pixels > 2 * bare.pixels
    (found,) = blobs(seen, floor, levels=LEVELS._replace(glow=learn_glow([(seen, floor)] * 5)))
    assert found.pixels == pytest.approx(bare.pixels, rel=0.2)


@pytest.mark.parametrize("blur", [1, 5, 11, 17])
@pytest.mark.parametrize("coat", [(100, 100, 250), (250, 60, 60), (20, 40, 160)])
def test_a_vivid_coat_is_no_glow_however_blurred(coat, blur):
    floor = lawn((100, 100, 100))
    assert not learn_glow([(cv2.blur(body(floor, (60, 45), coat, (30, 14)), (blur, blur)), floor)] * 5)


@pytest.mark.parametrize("paler", [0.3, 0.45, 0.55])
def test_paler_coats_of_a_vivid_bodys_hue_are_not_the_tail_of_its_glow(paler):
    floor, vivid = lawn((100, 100, 100), (90, 200)), np.array((-70, 10, 130))
    seen = body(floor, (30, 45), (100 + vivid).tolist(), (16, 12))
    for centre in (80, 20), (120, 25), (160, 20), (90, 65), (130, 70), (170, 65):
        seen = body(seen, centre, (100 + paler * vivid).tolist(), (16, 9))
    assert not learn_glow([(cv2.blur(seen, (3, 3)), floor)] * 5)


def test_a_shadow_that_has_gone_does_not_stay_in_the_light():
    ground = lawn(shape=(90, 160))
    light = Light(4, cv2.blur(body(np.ones((90, 160, 3), np.float32), (80, 45), (0.5, 0.5, 0.5), (9, 6)), (3, 3)))
    assert light.followed(ground, ground, np.full((90, 160), 12, np.float32))[0].gains.min() > 0.95


def test_the_black_core_of_a_soft_shadow_has_no_edge_and_a_black_body_has():
    soft = cv2.GaussianBlur(body(lawn(), (60, 45), (5, 10, 6), (26, 20)), (0, 0), 9)
    (core,) = blobs(body(lawn(), (60, 45), (5, 10, 6)), lawn())
    assert is_crisp(core, lawn(), 17.0)
    assert not is_crisp(replace(core, region=core.region._replace(seen=soft)), lawn(), 17.0)


@pytest.mark.parametrize("colour", [(40, 60, 100), (200, 200, 200)], ids=["mud", "paint"])
def test_a_mark_on_the_ground_in_a_misjudged_light_has_no_edge_of_its_own(colour):
    ground = body(lawn(), (60, 45), colour)
    (mark,) = blobs(seen := body(lawn(), (60, 45), colour), lawn())
    assert is_crisp(mark, lawn(), 17.0) and not is_crisp(mark, ground // 2, 17.0) and not is_crisp(mark, seen, 17.0)


@pytest.mark.parametrize(
    ("stride", "guessed", "spared", "corrected"),
    [(22, True, 0, True), (22, False, 0, False), (2, True, 0, False), (22, True, 230, False)],
    ids=["mud", "on known ground", "among grazers", "of an animal's size"],
)
def test_a_still_blob_on_guessed_ground_is_ground_once_the_others_walk(stride, guessed, spared, corrected):
    def frame(step):
        picture = body(lawn(), (95, 75), (40, 60, 100))
        for y in 10, 30, 50:
            picture = body(picture, (20 + step * stride, y), (230, 230, 230))
        return picture

    view = View(np.full((90, 120), 255, np.uint8), np.ones((1, 1)), 1000, False)
    segmenter = Segmenter(Background(lawn(), np.ones((90, 120), np.float32)), LEVELS, view, 1)
    guesses = Guesses(body(np.zeros((90, 120), np.uint8), (95, 75), 255 * guessed), spared)
    assert [guesses.put_right(segmenter, blobs(frame(step), lawn())) for step in (0, 1)] == [False, corrected]
    assert len(blobs(frame(2), segmenter.background.ground)) == 4 - corrected


@pytest.mark.parametrize(("count", "limbs"), [(1, True), (3, False)], ids=["a person", "llamas"])
def test_long_legs_are_kept_on_one_body_but_not_on_a_flock(count, limbs):
    mask = np.zeros((90, 160), np.uint8)
    for x in range(25, 25 + 50 * count, 50):
        mask = body(mask, (x, 25), 255, (16, 10))
        mask[25:60, x - 2 : x + 2] = 255
    assert smooth(mask, mask, WIDTH)[50].any() == limbs


def test_a_camera_that_wobbles_and_then_drifts_keeps_the_view_in_which_it_was_calibrated():
    def shifted(x):
        return cv2.warpAffine(texture(0), np.float32([[1, 0, x], [0, 1, 0]]), (480, 360), borderMode=cv2.BORDER_REFLECT)

    wobble = [np.array([[1, 0, x], [0, 1, 0], [0, 0, 1.0]]) for x in (0, 3, -1, 4, 1)]
    camera = CameraMotion(Stabiliser(texture(0)), wobble, (360, 480))
    offsets = [(camera.locate(Frame(k, k / 10, shifted(2 + k / 2))), camera.offset)[1] for k in range(30)]
    assert abs(offsets[10]) > 3 and offsets[-1] == 0


@pytest.mark.parametrize("gain", [0.4, 0.8])
@pytest.mark.parametrize(("own_texture", "covered"), [(None, False), (1, True), (2, True)])
def test_a_dim_patch_is_a_cover_unless_the_grounds_texture_shows_in_it(own_texture, covered, gain):
    ground, gains = texture(0)[::4, ::4], np.ones((90, 120), np.float32)
    gains[20:60, 30:80] = gain
    seen = np.where(gains < 1, texture(own_texture or 0)[::4, ::4] * gains, ground).astype(np.uint8)
    assert (covered_cells(seen, ground, gains) is not None) == covered


@pytest.mark.parametrize(("spared", "kept"), [(0, 0), (230, 1), (40, 0)])
def test_what_was_painted_out_is_put_back_when_it_shows_unchanged_unless_it_is_an_animal(spared, kept):
    original = body(lawn(), (60, 45), (40, 60, 100))
    view = View(np.full((90, 120), 255, np.uint8), np.ones((1, 1)), 1000, False)
    segmenter = Segmenter(Background(lawn(), np.ones((90, 120), np.float32)), LEVELS, view, 1)
    assert len(undo_mistakes(segmenter, blobs(original, lawn()), original, spared)) == kept
    assert len(blobs(original, segmenter.background.ground)) == kept


@pytest.mark.parametrize(
    ("moments", "crossed", "stirs"), [((3, 4), True, False), ((3, 4), False, True), ((6, 7), True, True)]
)
def test_a_thing_that_seems_to_stir_only_while_others_cross_it_is_ground(moments, crossed, stirs):
    mud = (50, 70, 100)
    ground = body(lawn(), (60, 45), mud, (30, 20))
    shrunk = body(ground, (40, 45), GRASS, (7, 7))
    thing = Thing((0, 0, 120, 90), cv2.inRange(ground, mud, mud), ground, lawn(), 24, WIDTH)
    pictures = [shrunk if k in moments else ground for k in range(8)]
    assert (thing.uncovered([(each, cv2.inRange(each, mud, mud)) for each in pictures], crossed) is not None) == stirs


def test_restless_ground_needs_a_larger_difference():
    rng, ground = np.random.default_rng(0), lawn()
    pictures = [ground.copy() for _ in range(12)]
    for picture in pictures:
        picture[30:60, 10:50] += np.uint8(rng.choice([15, 30, 45]))
    spread = Background.of(ground, [*map(halved, pictures)]).spread
    seen = body(body(ground, (30, 45), (100, 180, 130)), (90, 45), (100, 180, 130))
    assert [blob.box[0] > 60 for blob in blobs(seen, ground, spread)] == [True]
    assert len(blobs(seen, ground)) == 2


def test_black_and_white_patches_make_one_body():
    seen = body(lawn(), (60, 45), (240, 240, 240))
    seen[:, 56:63][seen[:, 56:63, 0] == 240] = 15
    assert len(blobs(seen, lawn())) == 1


def test_smoothing_takes_off_a_streak_and_keeps_the_trunk():
    trunk = body(np.zeros((90, 120), np.uint8), (60, 45), 255)
    left = smooth(cv2.line(trunk.copy(), (50, 5), (70, 85), 255, 1), np.zeros_like(trunk), WIDTH)
    assert np.count_nonzero(left ^ trunk) < 0.1 * np.count_nonzero(trunk)


@pytest.mark.parametrize("depth", [0.4, 0.7, 1])
def test_shade_of_any_depth_is_removed_and_a_black_animal_is_not(depth):
    ratio = np.array([0.6, 0.45, 0.4])
    shadow = body(lawn(), (70, 50), (GRASS * (1 + depth * (ratio - 1))).tolist(), (20, 8))
    seen = body(shadow, (45, 45), (25, 25, 25))
    (found,) = blobs(seen, lawn(), levels=LEVELS._replace(shade=Shade(Tone(tuple(ratio), 8), None)))
    assert found.box == pytest.approx((33, 39, 58, 52), abs=1)
    assert blobs(seen, lawn())[0].box[2] > 85


DEEP_SHADE = Tone((0.39, 0.27, 0.22), 12)


@pytest.mark.parametrize("ratio", [(0.6, 0.5, 0.45), (0.39, 0.27, 0.22), (0.36, 0.22, 0.16)])
def test_sunlit_grass_is_no_body_where_the_background_was_learnt_in_shade(ratio):
    shaded = body(lawn(), (60, 45), np.multiply(GRASS, ratio).tolist(), (25, 10))
    assert not blobs(lawn(), shaded, levels=LEVELS._replace(shade=Shade(DEEP_SHADE, None)))


@pytest.mark.parametrize(("stays_green", "count"), [(True, 1), (False, 0)])
def test_a_coat_as_dark_as_deep_shade_is_found_if_the_shade_stays_green(stays_green, count):
    grass, shade = lawn((62, 122, 98)), Shade(DEEP_SHADE._replace(stays_green=stays_green), None)
    assert len(blobs(body(grass, (60, 45), (29, 28, 28)), grass, levels=LEVELS._replace(shade=shade))) == count


@pytest.mark.parametrize("level", [115, 130, 145])
def test_a_grey_coat_on_concrete_is_told_from_blue_shade_by_its_hue(level):
    concrete, ratio = lawn((180, 180, 180)), np.array([0.62, 0.54, 0.51])
    seen = body(body(concrete, (85, 45), (180 * ratio).tolist()), (35, 45), (level, level, level + 3))
    (found,) = blobs(seen, concrete, levels=LEVELS._replace(shade=Shade(None, Tone(tuple(ratio), 13))))
    assert found.box == pytest.approx((23, 39, 48, 52), abs=1)


@pytest.mark.parametrize("count", range(7))
def test_shade_is_judged_however_few_pixels_have_changed(count):
    seen, changed = lawn(), np.zeros((90, 120), np.uint8)
    seen[0, :count], changed[0, :count] = np.multiply(GRASS, 0.5), 255
    difference = difference_of(seen, lawn(), blur=False)
    assert np.array_equal(Shade(Tone((0.5,) * 3, 8), None).explains(difference, lawn(), 0, 0, changed)[0], changed)


def test_a_ghost_does_not_own_its_outline():
    there = body(lawn(), (60, 45), (240, 240, 240))
    assert ownership(blobs(there, lawn()), lawn()) > 0.9
    assert ownership(blobs(lawn(), there), there) < 0.1


def test_a_line_under_a_cloud_is_not_healed_as_a_ghost():
    ground = cv2.line(np.full((90, 120), 110, np.uint8), (30, 45), (90, 45), 200, 5)
    view = View(np.full((90, 120), 255, np.uint8), np.ones((1, 1)), 120, False)
    for seen, healed in (np.where(ground > 110, 165, 105), False), (np.full_like(ground, 110), True):
        segmenter = Segmenter(Background(ground.copy(), np.ones((90, 120), np.float32)), LEVELS, view, 1)
        assert not heal_ghosts(segmenter, blobs(np.uint8(seen), ground))
        assert (segmenter.background.ground[45, 60] == 110) == healed


def test_the_light_is_carried_in_under_a_body():
    ground = texture(0, (90, 160))
    gain = np.linspace(0.6, 1.1, 160, dtype=np.float32) * np.ones((90, 1), np.float32)
    light = Light.measure(body(np.uint8(ground * gain), (80, 45), 250, (5, 3)), ground, 4)
    assert np.abs(light.gains - gain)[5:-5, 5:-5].max() < 0.03


@pytest.mark.parametrize("seed", range(6))
def test_shift_turn_and_zoom_are_found_with_animals_in_view(seed):
    rng, ground = np.random.default_rng(seed), texture(seed)
    matrix = cv2.getRotationMatrix2D((240, 180), rng.uniform(-2, 2), rng.uniform(0.97, 1.03))
    matrix[:, 2] += rng.uniform(-15, 15, 2)
    seen = np.uint8(0.8 * cv2.warpAffine(ground, matrix, (480, 360), borderMode=cv2.BORDER_REFLECT))
    for centre in rng.integers(100, 300, (10, 2)).tolist():
        seen = body(seen, centre, 250)
    stabiliser = Stabiliser(ground)
    assert stabiliser.distance(stabiliser.locate(seen, AT_REST), np.vstack([matrix, (0, 0, 1)])) < 0.5
    assert stabiliser.locate(texture(seed + 100), AT_REST) is None


def test_a_drone_that_soon_leaves_its_first_view_behind_is_still_followed():
    ground = texture(0, (360, 1400))
    stabiliser, poses, _ = register([ground[:, x : x + 480] for x in (0, 6, 14, 200, 400, 600, 800)], None, True)
    assert stabiliser and poses[2][0, 2] == pytest.approx(-14, abs=0.5) and poses[-1] is None


def test_only_a_repeated_picture_is_a_repeat():
    repeats, verdicts = Repeats(), []
    for index, x in enumerate([40, 43, 43, 43, 46, 49, 49]):
        seen = body(lawn(), (x, 45), (240, 240, 240))
        frame = Frame.from_bgr(index, index / 25, seen)
        verdicts.append(repeats.is_repeat(frame))
        if not verdicts[-1]:
            repeats.watch(frame, blobs(seen, lawn()), 1)
    assert verdicts == [False, False, True, True, False, False, True]


@pytest.mark.parametrize("seed", range(10))
def test_windows_hold_every_box_and_never_overlap(seed):
    rng, covered = np.random.default_rng(seed), np.zeros((700, 900), int)
    boxes = [(x, y, x + 20, y + 15) for x, y in rng.integers(0, 680, (rng.integers(1, 30), 2)).tolist()]
    for left, top, right, bottom in windows(boxes, 6, (900, 700)):
        covered[top:bottom, left:right] += 1
    assert covered.max() == 1 and all(covered[top:bottom, left:right].all() for left, top, right, bottom in boxes)


@pytest.mark.parametrize("count", [1, 2, 5, 8])
def test_the_quantile_of_pictures_is_that_of_each_pixel(count):
    pictures = np.random.default_rng(count).integers(0, 256, (count, 37, 21), np.uint8)
    assert np.array_equal(quantile([*pictures], 0.7), np.sort(pictures, axis=0)[int(0.7 * count)])


@pytest.mark.parametrize(("shift", "in_place"), [(0, True), (9, False), (60, False)])
def test_the_ground_between_many_bodies_shows_whether_the_camera_has_moved(shift, in_place):
    ground = texture(0) // 3 + 60
    subtraction = Subtraction(learn_scene([Frame(k, k, ground) for k in range(3)]))
    seen = np.roll(ground, shift, 1)
    for centre in np.random.default_rng(0).integers(0, 480, (100, 2)).tolist():
        seen = body(seen, centre, 250)
    assert subtraction.is_in_place(Picture(Frame(3, 3, seen), Format(1, False))) == in_place


def test_a_large_faint_body_is_found_by_its_edge_and_a_small_one_is_not():
    faint = np.add(GRASS, 20).tolist()
    assert len(blobs(body(lawn(), (60, 45), faint, (16, 14)), lawn())) == 1
    assert not blobs(body(lawn(), (60, 45), faint), lawn())


@pytest.mark.parametrize("gains", [(0.33, 0.27, 0.25), (1.5, 1.6, 1.7)])
def test_grass_in_a_deeper_shade_or_a_brighter_sun_than_was_learnt_is_still_grass(gains):
    levels = LEVELS._replace(shade=Shade(Tone((0.7, 0.65, 0.6), 8), None))
    assert not blobs(body(lawn(), (60, 45), np.multiply(GRASS, gains).tolist()), lawn(), levels=levels)
    for coat in (25, 25, 25), (40, 60, 100), (230, 230, 230):
        assert len(blobs(body(lawn(), (60, 45), coat), lawn(), levels=levels)) == 1


def test_a_huddle_as_bright_as_rough_grass_does_not_tint_the_light():
    ground = lawn(shape=(90, 160))
    rough = np.uint8(ground * np.random.default_rng(0).uniform(0.75, 1.25, (90, 160, 1)))
    light = Light.measure(body(rough, (80, 45), (120, 116, 116), (14, 9)), ground, 4)
    assert np.abs(light.gains[45, 80] - 1).max() < 0.1

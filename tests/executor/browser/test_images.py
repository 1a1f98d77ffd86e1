import io
import os
from datetime import UTC, datetime

from PIL import Image

from executor.browser.config import ScreenshotConfig
from executor.browser.diff import compare
from executor.browser.images import thumbnail
from executor.browser.results import Screenshot
from executor.browser.store import ScreenshotFolder


def png(size=(200, 100), boxes=(), colour="black"):
    image, output = Image.new("RGB", size, "white"), io.BytesIO()
    for box in boxes:
        image.paste(colour, box)
    image.save(output, "PNG")
    return output.getvalue()


def shot(name, session="s1"):
    return Screenshot(
        name, session, "GET_DOM", f"{name}.png", "png", 1, 1, True, False, datetime.now(UTC), b"x"
    )


def test_changed_regions_are_exact_down_to_one_pixel():
    difference = compare(png(), png(boxes=[(10, 10, 40, 20), (199, 99, 200, 100)]))

    assert difference.changed_pixels == 301
    assert [tuple(dict(region).values()) for region in difference.regions] == [
        (10, 10, 30, 10),
        (199, 99, 1, 1),
    ]


def test_faint_noise_is_no_change_but_a_longer_page_is():
    assert compare(png(), png(boxes=[(0, 0, 50, 50)], colour="#fafafa")).ratio == 0
    longer = compare(png(), png((200, 200)))
    assert (longer.ratio, longer.size_changed) == (0.5, True)


def test_a_thumbnail_shows_the_top_of_a_tall_page():
    assert Image.open(io.BytesIO(thumbnail(png((1280, 5000))))).size == (560, 350)


def test_clean_up_goes_by_count_and_age_and_spares_other_files(tmp_path):
    folder = ScreenshotFolder(ScreenshotConfig(directory=tmp_path, cleanup={"maxCount": 2}))
    for name in "abc":
        folder.save(shot(name))
    os.utime(folder.save(shot("old", "s2")), (0, 0))
    folder.set_baseline("../home", b"kept")
    (tmp_path / "s1" / "notes.json").write_text("{}")

    assert folder.clean() == 2
    assert sorted(path.name for path in tmp_path.glob("*/*.png")) == ["b.png", "c.png"]
    assert folder.baseline("../home") == b"kept"
    assert (tmp_path / "s1" / "notes.json").exists()


def test_immediate_clean_up_runs_with_every_save(tmp_path):
    folder = ScreenshotFolder(
        ScreenshotConfig(directory=tmp_path, cleanup={"maxCount": 1, "schedule": "immediate"})
    )
    folder.save(shot("a"))
    folder.save(shot("b"))

    assert (folder.find("a"), folder.find("b").name) == (None, "b.png")


def test_a_name_template_without_a_unique_part_overwrites_nothing(start, tmp_path):
    browser = start(screenshots={"directory": tmp_path, "nameTemplate": "shot-{actionType}"})
    browser.ok("GET_DOM")
    browser.ok("GET_DOM")

    assert len(list(tmp_path.glob("*/shot-GET_DOM*.png"))) == 2

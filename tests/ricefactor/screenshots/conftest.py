import io
import uuid
from datetime import timedelta

import pytest
from django.utils import timezone
from PIL import Image, ImageDraw

from executor.browser.commands import parse_command
from executor.browser.results import CommandResponse, Screenshot, StepResult
from ricefactor.screenshots.files import Source, write_image


@pytest.fixture
def media(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "media"
    return settings.MEDIA_ROOT


@pytest.fixture
def shoot(agent, repo, media):
    """Stores a drawn image as a step's screenshot."""

    def shoot(text="", session="s1", action="GET_DOM", hours_ago=0, kept=False):
        image, data = Image.new("RGB", (400, 200), "white"), io.BytesIO()
        ImageDraw.Draw(image).text((20, 60), text, "black", font_size=36)
        image.save(data, "PNG")
        key, taken = f"{session}_{uuid.uuid4()}", timezone.now() - timedelta(hours=hours_ago)
        shot = Screenshot(
            key, session, action, f"{key}.png", "png", 400, 200, True, False, taken, data.getvalue()
        )
        response = CommandResponse(
            success=True, metadata={"url": "http://shop.test/", "title": "<i>Shop</i>"}
        )
        step = StepResult(parse_command({"action": "GET_DOM"}), response, shot)
        row = write_image(step, Source(agent, repo, "Checkout", "/sessions/"))
        row.kept = kept
        row.save()
        return row

    return shoot

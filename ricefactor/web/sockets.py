"""The base of every WebSocket: who may connect, and for how long."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from importlib import import_module
from typing import Any

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.conf import settings
from django.http import HttpRequest, parse_cookie

from ricefactor.accounts.models import User
from ricefactor.accounts.tokens import user_for_token
from ricefactor.lib.errors import Refusal
from ricefactor.web.admission import bearer_secret, headers_of, is_from_another_site
from ricefactor.web.signing_in import signed_in_user

_RECHECK_SECONDS = 5
_POLICY_VIOLATION = 4403
_SERVER_ERROR = 4500

logger = logging.getLogger(__name__)


class Feed(AsyncJsonWebsocketConsumer):
    """A socket that sends. It takes a token or a signed-in browser, and closes when access ends."""

    #: Feeds are woken through `ricefactor.messaging.wakeups`, so a viewer needs no channel of its own.
    channel_layer_alias = "none"
    _sender: asyncio.Task[None] | None = None

    def authorize(self, user: User) -> None:
        """Raise a `Refusal` unless the user may read this feed. Runs where the ORM can be used."""

    def messages(self) -> AsyncGenerator[dict[str, Any], None]:
        """What to send; the socket closes when it ends."""
        raise NotImplementedError

    async def connect(self) -> None:
        if not await self._allowed():
            await self.close(_POLICY_VIOLATION)
            return
        await self.accept()
        self._sender = asyncio.create_task(self._serve())

    async def receive(self, *frame: Any, **named: Any) -> None:
        """Whatever a client sends is ignored."""

    async def disconnect(self, code: int) -> None:
        if self._sender:
            self._sender.cancel()

    async def _serve(self) -> None:
        sending = asyncio.create_task(self._send_all())
        try:
            while not (await asyncio.wait([sending], timeout=_RECHECK_SECONDS))[0]:
                if not await self._allowed():
                    sending.cancel()
                    await self.close(_POLICY_VIOLATION)
                    return
            sending.result()
            await self.close(1000)
        except OSError:  # the viewer has gone
            pass
        except Exception:
            logger.exception("%s failed", type(self).__name__)
            await self.close(_SERVER_ERROR)
        finally:
            sending.cancel()

    async def _send_all(self) -> None:
        async with aclosing(self.messages()) as messages:
            async for message in messages:
                await self.send_json(message)

    @database_sync_to_async
    def _allowed(self) -> bool:
        user = _identify(headers_of(self.scope))
        if user is None:
            return False
        try:
            self.authorize(user)
        except Refusal:
            return False
        return True


def _identify(headers: dict[str, str]) -> User | None:
    if is_from_another_site(headers):  # Browsers send cookies along with another site's sockets.
        return None
    if secret := bearer_secret(headers):
        return user_for_token(secret)
    request = HttpRequest()
    session_key = parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME)
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    return signed_in_user(request)

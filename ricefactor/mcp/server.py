"""Serving the tools from this installation's database."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any

from mcp import MCPError, types
from mcp.server import Server

from executor.code import ExecutorError
from executor.text import storable
from ricefactor.lib.errors import Refusal
from ricefactor.mcp.caller import Caller
from ricefactor.mcp.database import using_database
from ricefactor.mcp.protocol import build_server
from ricefactor.mcp.replies import Reply
from ricefactor.mcp.tool import Tool
from ricefactor.mcp.tools import TOOLS
from ricefactor.web.admission import while_access_lasts

logger = logging.getLogger(__name__)
# Tools have a large thread pool of their own, because a waiting tool holds its thread.
_pool = ThreadPoolExecutor(max_workers=256, thread_name_prefix="mcp")


def tool_server(identify: Callable[[], Caller]) -> Server[Any]:
    """Build a server whose tools act as `identify()`. That runs before each call and may use the database."""

    async def list_tools() -> list[types.Tool]:
        return [tool.listing for tool in TOOLS.values()]

    async def call_tool(name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        if name not in TOOLS:
            message = f"There is no tool {storable(name, 80)}. The tools are {', '.join(TOOLS)}."
            raise MCPError(types.INVALID_PARAMS, message)
        return await asyncio.wrap_future(_pool.submit(_answer, TOOLS[name], identify, arguments))

    return build_server(list_tools, call_tool)


def _answer(tool: Tool, identify: Callable[[], Caller], arguments: dict[str, Any]) -> types.CallToolResult:
    try:
        waits = "wait" in tool.listing.input_schema["properties"]
        with using_database(), while_access_lasts(lambda: identify().user) if waits else nullcontext():
            return tool.call(identify(), arguments).to_result()
    except (Refusal, ExecutorError) as error:
        refusal = Refusal(error.code, str(error))
    except Exception:
        logger.exception("The tool %s crashed", tool.name)
        refusal = Refusal("INTERNAL_ERROR", "Rice Factor failed; its log has the cause. Tell the user.")
    return Reply.refusing(refusal).to_result()

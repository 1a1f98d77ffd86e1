"""Every tool, by name. None of them decides on a proposal."""

from ricefactor.mcp.tool import Tool
from ricefactor.mcp.tools import proposing, reading

TOOLS = {
    tool.name: tool
    for tool in (
        Tool(proposing.propose),
        Tool(reading.wait_for_decision, read_only=True),
        Tool(proposing.revise),
        Tool(proposing.comment),
        Tool(proposing.apply, destructive=True),
        Tool(reading.read_text, read_only=True),
        Tool(reading.list_work, read_only=True),
    )
}

"""Every tool, by name. None of them decides on a proposal."""

from ricefactor.mcp.tool import Tool
from ricefactor.mcp.tools import browsing, building, files, proposing, reading

TOOLS = {
    tool.name: tool
    for tool in (
        Tool(proposing.propose),
        Tool(reading.wait_for_decision, read_only=True),
        Tool(proposing.revise),
        Tool(proposing.comment),
        Tool(proposing.apply, destructive=True),
        Tool(proposing.withdraw, destructive=True),
        Tool(proposing.recheck),
        Tool(files.read_file, read_only=True),
        Tool(files.list_files, read_only=True),
        Tool(files.search_files, read_only=True),
        Tool(reading.read_text, read_only=True),
        Tool(reading.view_change, read_only=True),
        Tool(reading.list_work, read_only=True),
        Tool(browsing.browser_open, open_world=True),
        Tool(browsing.browser_command, destructive=True, open_world=True),
        Tool(browsing.browser_close),
        Tool(building.build_start),
        Tool(building.build_status, read_only=True),
    )
}

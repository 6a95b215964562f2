"""Orders lunch from the demo's agents with the official MCP client.

Usage: mcp_client.py http | mcp_client.py stdio REGISTRY_BINARY
"""

import asyncio
import json
import os
import sys
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent


async def order_lunch(client: Client) -> None:
    async def call(tool: str, **arguments: object) -> Any:
        # The client checks each result against the tool's output schema.
        result = await client.call_tool(tool, arguments)
        assert not result.is_error, result
        return result.structured_content

    tools = {tool.name for tool in (await client.list_tools()).tools}
    assert tools == {"search_agents", "get_agent", "delegate", "get_task", "cancel_task"}, tools

    best = (await call("search_agents", query="order lunch for a team"))["results"][0]
    assert best["untrusted"]["name"] == "Team Lunch", best
    assert "order-lunch" in json.dumps(await call("get_agent", agent=best["agent"]))

    task = await call("delegate", text="Order lunch for 6 people")
    assert (task["agent"], task["state"]) == (best["agent"], "input-required"), task
    assert "allerg" in task["untrusted"]["question"], task
    for answer, state in ("One is allergic to peanuts", "input-required"), ("yes", "completed"):
        task = await call("delegate", taskId=task["taskId"], text=answer)
        assert task["state"] == state, task
    output = (await call("get_task", taskId=task["taskId"]))["untrusted"]["output"]
    assert [part["data"]["people"] for part in output if "data" in part][-1] == 6, output

    task = await call("delegate", agent=best["agent"], text="팀 점심 5명 주문해 주세요")
    assert (await call("cancel_task", taskId=task["taskId"]))["state"] == "canceled"

    refusal = await client.call_tool("get_task", {"taskId": "no-such-task"})
    assert refusal.is_error and isinstance(refusal.content[0], TextContent), refusal


async def main() -> None:
    settings = {name: os.environ[name] for name in ("REGISTRY_SERVER", "REGISTRY_TOKEN")}
    headers = {"Authorization": f"Bearer {settings['REGISTRY_TOKEN']}"}
    async with httpx2.AsyncClient(headers=headers, timeout=None) as http:
        # "legacy" is the initialize handshake, which most assistants still use.
        for mode in "auto", "legacy":
            server = (
                streamable_http_client(settings["REGISTRY_SERVER"] + "/mcp", http_client=http)
                if sys.argv[1] == "http"
                else StdioServerParameters(command=sys.argv[2], args=["mcp"], env=settings)
            )
            async with Client(server, mode=mode) as client:
                await order_lunch(client)
                print("ordered lunch over MCP", client.protocol_version)


asyncio.run(main())

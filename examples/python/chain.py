"""Sends one agent's artifact to another. The registry picks both."""

import asyncio
import os

import httpx
from a2a.client import Client, ClientConfig, create_client
from a2a.helpers import get_artifact_text, new_message
from a2a.types import Artifact, Part, Role, SendMessageRequest, TaskState


async def delegate(registry: Client, request: str, *inputs: Part) -> Artifact:
    message = new_message([Part(text=request), *inputs], role=Role.ROLE_USER)
    result = await anext(registry.send_message(SendMessageRequest(message=message)))
    if result.task.status.state != TaskState.TASK_STATE_COMPLETED:
        raise SystemExit(f"{request!r} was not completed:\n{result}")
    return result.task.artifacts[0]


async def main() -> None:
    headers = {"Authorization": f"Bearer {os.environ['REGISTRY_TOKEN']}"}
    async with httpx.AsyncClient(headers=headers, timeout=None) as http:
        config = ClientConfig(httpx_client=http, streaming=False)
        registry = await create_client(os.environ["REGISTRY_SERVER"], config)
        findings = await delegate(registry, "Research signed agent cards")
        briefing = await delegate(registry, "Write a briefing from these findings", *findings.parts)
        print(get_artifact_text(briefing, delimiter=""))


asyncio.run(main())

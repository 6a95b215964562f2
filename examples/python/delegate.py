"""Lets the registry pick an agent for a request, and prints the result."""

import asyncio
import os

import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import new_text_message
from a2a.types import Role, SendMessageRequest
from google.protobuf.json_format import MessageToJson


async def main() -> None:
    headers = {"Authorization": f"Bearer {os.environ['REGISTRY_TOKEN']}"}
    async with httpx.AsyncClient(headers=headers, timeout=None) as http:
        config = ClientConfig(httpx_client=http, streaming=False)
        registry = await create_client(os.environ["REGISTRY_SERVER"], config)
        message = new_text_message("Research signed agent cards", role=Role.ROLE_USER)
        async for result in registry.send_message(SendMessageRequest(message=message)):
            print(MessageToJson(result))


asyncio.run(main())

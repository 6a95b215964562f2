import asyncio
from collections.abc import AsyncIterator

from a2a.server.apps import A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCard
from a2a.utils.signing import create_agent_card_signer
from starlette.applications import Starlette

from harness import KEY_ID, Json, Target, key, serve
from v03 import client
from v03.agent import Agent

app = Starlette()
handler = DefaultRequestHandler(Agent(), InMemoryTaskStore())
sign = create_agent_card_signer(key, {"kid": KEY_ID, "alg": "ES256", "jku": None, "typ": "JOSE"})


async def perform(method: str, to: Target, params: Json) -> AsyncIterator[Json]:
    if method == "Publish":
        # This SDK serves an endpoint only together with a card. The first one published answers.
        site = A2AStarletteApplication(sign(AgentCard.model_validate(params["card"])), handler)
        site.add_routes_to_app(app, agent_card_url=params["path"], rpc_url="/jsonrpc")
        yield {}
    else:
        async for result in client.perform(method, to, params):
            yield result


asyncio.run(serve(app, perform, client.error_kind))

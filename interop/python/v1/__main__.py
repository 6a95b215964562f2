import asyncio
from collections.abc import AsyncIterator

import grpc
from a2a.client.card_resolver import parse_agent_card
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, a2a_pb2_grpc
from a2a.utils.signing import create_agent_card_signer
from starlette.applications import Starlette

from harness import KEY_ID, Json, Target, key, serve
from v1 import client
from v1.agent import Agent


async def main() -> None:
    abilities = AgentCard(capabilities=AgentCapabilities(streaming=True))
    handler = DefaultRequestHandler(Agent(), InMemoryTaskStore(), abilities)
    app = Starlette(routes=create_jsonrpc_routes(handler, "/jsonrpc"))
    app.mount("/rest", Starlette(routes=create_rest_routes(handler)))
    grpc_server = grpc.aio.server()
    a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(handler), grpc_server)
    grpc_port = grpc_server.add_insecure_port("127.0.0.1:0")
    await grpc_server.start()
    sign = create_agent_card_signer(
        key, {"kid": KEY_ID, "alg": "ES256", "jku": None, "typ": "JOSE"}
    )

    async def perform(method: str, to: Target, params: Json) -> AsyncIterator[Json]:
        if method == "Publish":
            card = sign(parse_agent_card(params["card"]))
            app.routes.extend(create_agent_card_routes(card, card_url=params["path"]))
            yield {}
            return
        async for result in client.perform(method, to, params):
            yield result

    await serve(app, perform, lambda error: type(error).__name__, f"127.0.0.1:{grpc_port}")
    await grpc_server.stop(None)


asyncio.run(main())

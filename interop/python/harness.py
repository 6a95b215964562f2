"""What the two Python peers share: the protocol with the Go test, and a signing key."""

import asyncio
import json
import socket
import sys
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

import httpx
import uvicorn
from cryptography.hazmat.primitives.asymmetric import ec
from jwt import PyJWK
from jwt.algorithms import ECAlgorithm
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, StreamingResponse

Json = dict[str, Any]

KEY_ID = "python"
key = PyJWK(ECAlgorithm.to_jwk(ec.generate_private_key(ec.SECP256R1()), as_dict=True))
http = httpx.AsyncClient(timeout=None, trust_env=False)


@dataclass(frozen=True)
class Target:
    """Whom a client calls, and how."""

    url: str
    binding: str
    token: str
    keys: str

    @property
    def resolver_options(self) -> Json:
        return {"headers": {"Authorization": f"Bearer {self.token}"}}

    def find_key(self, kid: str | None, _jku: str | None) -> PyJWK:
        return next(PyJWK(jwk) for jwk in json.loads(self.keys)["keys"] if jwk["kid"] == kid)


Perform = Callable[[str, Target, Json], AsyncIterator[Json]]


async def serve(
    app: Starlette, perform: Perform, error_kind: Callable[[Exception], str], grpc_address: str = ""
) -> None:
    """Serves the agent's routes and the test's orders until standard input closes."""

    async def results(order: Json) -> AsyncIterator[str]:
        try:
            async for result in perform(order["method"], Target(**order["to"]), order["params"]):
                yield json.dumps({"result": result}) + "\n"
        except Exception as error:
            yield json.dumps({"error": {"kind": error_kind(error), "text": repr(error)}}) + "\n"

    async def obey(request: Request) -> StreamingResponse:
        return StreamingResponse(results(await request.json()))

    async def key_set(_: Request) -> JSONResponse:
        public = ECAlgorithm.to_jwk(key.key.public_key(), as_dict=True)
        return JSONResponse({"keys": [{**public, "kid": KEY_ID}]})

    app.add_route("/order", obey, methods=["POST"])
    app.add_route("/.well-known/jwks.json", key_set)
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # An idle connection must outlive the suite: one closed just as it is reused fails a send.
    config = uvicorn.Config(
        app, log_level="warning", timeout_keep_alive=3600, timeout_graceful_shutdown=1
    )
    server = uvicorn.Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    print(json.dumps({"url": url, "grpc": grpc_address}), flush=True)
    await asyncio.get_running_loop().run_in_executor(None, sys.stdin.read)
    server.should_exit = True
    await serving

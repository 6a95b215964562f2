"""Carries out the test's orders with the SDK's client."""

from collections.abc import AsyncIterator
from functools import cache

import grpc
from a2a import types
from a2a.client import (
    A2ACardResolver,
    AuthInterceptor,
    Client,
    ClientCallContext,
    ClientConfig,
    ClientFactory,
    CredentialService,
)
from a2a.utils.signing import create_signature_verifier
from google.protobuf.json_format import MessageToDict, ParseDict

from harness import Json, Target, http

# Each method of A2A, as the client's method and the type of its request.
STREAMS = {
    "SendMessage": ("send_message", types.SendMessageRequest),
    "SendStreamingMessage": ("send_message", types.SendMessageRequest),
    "SubscribeToTask": ("subscribe", types.SubscribeToTaskRequest),
}
CALLS = {
    "GetTask": ("get_task", types.GetTaskRequest),
    "ListTasks": ("list_tasks", types.ListTasksRequest),
    "CancelTask": ("cancel_task", types.CancelTaskRequest),
    "CreateTaskPushNotificationConfig": (
        "create_task_push_notification_config",
        types.TaskPushNotificationConfig,
    ),
    "GetTaskPushNotificationConfig": (
        "get_task_push_notification_config",
        types.GetTaskPushNotificationConfigRequest,
    ),
    "ListTaskPushNotificationConfigs": (
        "list_task_push_notification_configs",
        types.ListTaskPushNotificationConfigsRequest,
    ),
    "DeleteTaskPushNotificationConfig": (
        "delete_task_push_notification_config",
        types.DeleteTaskPushNotificationConfigRequest,
    ),
    "GetExtendedAgentCard": ("get_extended_agent_card", types.GetExtendedAgentCardRequest),
}


class Token(CredentialService):
    def __init__(self, token: str) -> None:
        self.token = token

    async def get_credentials(
        self, security_scheme_name: str, context: ClientCallContext | None
    ) -> str:
        return self.token


async def resolve(to: Target) -> types.AgentCard:
    return await A2ACardResolver(http, to.url).get_agent_card(
        http_kwargs=to.resolver_options,
        signature_verifier=create_signature_verifier(to.find_key, ["ES256"]),
    )


@cache
def channel(address: str) -> grpc.aio.Channel:
    return grpc.aio.insecure_channel(address)


cards: dict[Target, types.AgentCard] = {}


async def connect(to: Target, streaming: bool) -> Client:
    if to not in cards:
        cards[to] = await resolve(to)
    config = ClientConfig(
        streaming=streaming,
        httpx_client=http,
        grpc_channel_factory=channel,
        supported_protocol_bindings=[to.binding],
    )
    return ClientFactory(config).create(cards[to], [AuthInterceptor(Token(to.token))])


async def perform(method: str, to: Target, params: Json) -> AsyncIterator[Json]:
    if method == "Resolve":
        yield MessageToDict(await resolve(to))
        return
    client = await connect(to, streaming=method != "SendMessage")
    name, request_type = (STREAMS | CALLS)[method]
    pending = getattr(client, name)(ParseDict(params, request_type()))
    if method in STREAMS:
        async for event in pending:
            yield MessageToDict(event)
    else:
        result = await pending
        yield {} if result is None else MessageToDict(result)

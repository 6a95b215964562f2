"""Carries out the test's orders with the SDK's client."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from a2a import types
from a2a.client import (
    A2ACardResolver,
    AuthInterceptor,
    ClientCallContext,
    ClientConfig,
    ClientEvent,
    ClientFactory,
    CredentialService,
)
from a2a.client.errors import A2AClientJSONRPCError
from a2a.utils.signing import create_signature_verifier

from harness import Json, Target, http
from v03.translate import event_to_json, message_from, to_json


@dataclass
class Token(CredentialService):
    token: str

    async def get_credentials(
        self, security_scheme_name: str, context: ClientCallContext | None
    ) -> str:
        return self.token


cards: dict[Target, types.AgentCard] = {}


def error_kind(error: Exception) -> str:
    if isinstance(error, A2AClientJSONRPCError):
        return type(types.A2AError.model_validate(error.error.model_dump()).root).__name__
    return type(error).__name__


def latest(event: ClientEvent | types.Message) -> Json:
    """The SDK pairs each update with the task so far."""
    return event_to_json(event if isinstance(event, types.Message) else event[1] or event[0])


def push_config_to_json(config: types.TaskPushNotificationConfig) -> Json:
    return {"taskId": config.task_id, **to_json(config.push_notification_config)}


async def perform(method: str, to: Target, params: Json) -> AsyncIterator[Json]:
    verify = create_signature_verifier(to.find_key, ["ES256"])
    if to not in cards or method == "Resolve":
        resolver = A2ACardResolver(http, to.url)
        cards[to] = await resolver.get_agent_card(None, to.resolver_options, verify)
    if method == "Resolve":
        yield to_json(cards[to])
        return

    options = params.get("configuration", {})
    config = ClientConfig(
        streaming=method != "SendMessage",
        polling=options.get("returnImmediately", False),
        httpx_client=http,
    )
    if hook := options.get("taskPushNotificationConfig"):
        config.push_notification_configs = [types.PushNotificationConfig.model_validate(hook)]
    client = ClientFactory(config).create(cards[to], None, [AuthInterceptor(Token(to.token))])
    match method:
        case "SendMessage" | "SendStreamingMessage":
            async for event in client.send_message(message_from(params["message"])):
                yield latest(event)
        case "SubscribeToTask":
            async for event in client.resubscribe(types.TaskIdParams(**params)):
                yield latest(event)
        case "GetTask":
            yield to_json(await client.get_task(types.TaskQueryParams(**params)))
        case "CancelTask":
            yield to_json(await client.cancel_task(types.TaskIdParams(**params)))
        case "CreateTaskPushNotificationConfig":
            wanted = types.TaskPushNotificationConfig(
                task_id=params["taskId"],
                push_notification_config=types.PushNotificationConfig.model_validate(params),
            )
            yield push_config_to_json(await client.set_task_callback(wanted))
        case "GetTaskPushNotificationConfig":
            query = types.GetTaskPushNotificationConfigParams(
                id=params["taskId"], push_notification_config_id=params["id"]
            )
            yield push_config_to_json(await client.get_task_callback(query))
        case "GetExtendedAgentCard":
            yield to_json(await client.get_card(signature_verifier=verify))
        case _:
            raise NotImplementedError(method)

"""The test speaks A2A 1.0. This rewrites its messages for the SDK, and the SDK's results for it.

It shares no code with the registry's own translation, so that one checks the other.
"""

from typing import Any

from a2a.types import Message, Part
from pydantic import BaseModel

from harness import Json

FILE_FIELDS = {"raw": "bytes", "url": "uri", "filename": "name", "mediaType": "mimeType"}
EVENT_FIELDS = {
    "task": "task",
    "message": "message",
    "status-update": "statusUpdate",
    "artifact-update": "artifactUpdate",
}


def part_from(part: Json) -> Part:
    file = {old: part[new] for new, old in FILE_FIELDS.items() if new in part}
    rest = {name: value for name, value in part.items() if name not in FILE_FIELDS}
    return Part.model_validate({**rest, "file": file} if file else rest)


def message_from(message: Json) -> Message:
    parts = [part_from(part) for part in message["parts"]]
    return Message.model_validate({**message, "role": "user", "parts": parts})


def upgrade(name: str, value: Any) -> Any:
    if name in ("data", "metadata"):
        return value
    if name == "state":
        return "TASK_STATE_" + value.upper().replace("-", "_")
    if name == "role":
        return "ROLE_" + value.upper()
    if isinstance(value, list):
        return [upgrade("", item) for item in value]
    if isinstance(value, dict):
        file = value.get("file", {})
        fields = {k: upgrade(k, v) for k, v in value.items() if k not in ("kind", "file")}
        return fields | {new: file[old] for new, old in FILE_FIELDS.items() if old in file}
    return value


def to_json(model: BaseModel) -> Json:
    upgraded: Json = upgrade("", model.model_dump(mode="json", exclude_none=True))
    return upgraded


def event_to_json(event: BaseModel) -> Json:
    return {EVENT_FIELDS[dict(event)["kind"]]: to_json(event)}

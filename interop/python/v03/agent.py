"""The agent that README.md describes."""

from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.tasks import TaskUpdater
from a2a.types import TextPart
from a2a.utils import new_agent_parts_message, new_agent_text_message, new_task

from harness import http


class Agent(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        command, *parts = context.message.parts
        assert isinstance(command.root, TextPart)
        verb, _, gate = command.root.text.partition(" ")
        if verb == "reply":
            await event_queue.enqueue_event(new_agent_parts_message(parts, context.context_id))
            return
        if verb == "crash":
            raise RuntimeError(verb)
        stored = context.current_task
        if not stored:
            stored = new_task(context.message)
            await event_queue.enqueue_event(stored)
        task = TaskUpdater(event_queue, stored.id, stored.context_id)
        note = new_agent_text_message(verb, stored.context_id, stored.id)
        if verb == "ask":
            await task.requires_input(note, final=True)
        elif verb == "fail":
            await task.failed(note)
        else:
            await task.start_work()
            if gate:
                await http.get(gate)
            for i, part in enumerate(parts, 1):
                await task.add_artifact([part], "echo", append=i > 1, last_chunk=i == len(parts))
            await task.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.current_task
        stored = context.current_task
        note = new_agent_text_message("cancel", stored.context_id, stored.id)
        await TaskUpdater(event_queue, stored.id, stored.context_id).cancel(note)

"""The agent that README.md describes."""

from a2a.helpers import new_message, new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.tasks import TaskUpdater
from a2a.types import Part

from harness import http


def updater(context: RequestContext, queue: EventQueue) -> TaskUpdater:
    assert context.task_id and context.context_id
    return TaskUpdater(queue, context.task_id, context.context_id)


class Agent(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        command, *parts = context.message.parts
        verb, _, gate = command.text.partition(" ")
        if verb == "reply":
            await event_queue.enqueue_event(new_message(parts, context.context_id))
            return
        if verb == "crash":
            raise RuntimeError(verb)
        if not context.current_task:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = updater(context, event_queue)
        if verb in ("ask", "fail"):
            stop = task.requires_input if verb == "ask" else task.failed
            await stop(task.new_agent_message([Part(text=verb)]))
            return
        await task.start_work()
        if gate:
            await http.get(gate)
        for i, part in enumerate(parts):
            await task.add_artifact([part], "echo", append=i > 0, last_chunk=i == len(parts) - 1)
        await task.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        task = updater(context, event_queue)
        await task.cancel(task.new_agent_message([Part(text="cancel")]))

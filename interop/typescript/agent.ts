// The agent that ../README.md describes.
import { randomUUID } from "node:crypto";
import { Message, Part, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, type AgentExecutor, type ExecutionEventBus, type RequestContext } from "@a2a-js/sdk/server";

interface Ids {
  taskId: string;
  contextId: string;
}

function say(ids: Partial<Ids>, parts: Part[]): Message {
  return { ...Message.fromJSON({ ...ids, messageId: randomUUID(), role: "ROLE_AGENT" }), parts };
}

function setState(bus: ExecutionEventBus, ids: Ids, state: string, note?: Message): void {
  const status = { state: `TASK_STATE_${state}`, message: note && Message.toJSON(note), timestamp: new Date().toISOString() };
  bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ ...ids, status })));
}

export class Agent implements AgentExecutor {
  /** The context of each open task: the SDK does not pass it to cancelTask. */
  private readonly contexts = new Map<string, string>();

  async execute(request: RequestContext, bus: ExecutionEventBus): Promise<void> {
    const { taskId, contextId, userMessage } = request;
    const ids = { taskId, contextId };
    const [command, ...parts] = userMessage.parts;
    const [verb, gate] = command.content?.$case === "text" ? command.content.value.split(" ") : [];
    if (verb === "reply") {
      bus.publish(AgentEvent.message(say({ contextId }, parts)));
      return;
    }
    if (verb === "crash") throw new Error(verb);
    this.contexts.set(taskId, contextId);
    const submitted = Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_SUBMITTED" } });
    bus.publish(AgentEvent.task(request.task ?? { ...submitted, history: [userMessage] }));
    if (verb === "ask" || verb === "fail") {
      setState(bus, ids, verb === "ask" ? "INPUT_REQUIRED" : "FAILED", say(ids, [command]));
      return;
    }
    setState(bus, ids, "WORKING");
    if (gate) await fetch(gate);
    if (!this.contexts.delete(taskId)) return; // It was cancelled meanwhile.
    parts.forEach((part, i) => {
      const chunk = { ...ids, artifact: { artifactId: "echo" }, append: i > 0, lastChunk: i === parts.length - 1 };
      const update = TaskArtifactUpdateEvent.fromJSON(chunk);
      update.artifact?.parts.push(part);
      bus.publish(AgentEvent.artifactUpdate(update));
    });
    setState(bus, ids, "COMPLETED");
  }

  cancelTask(taskId: string, bus: ExecutionEventBus): Promise<void> {
    const ids = { taskId, contextId: this.contexts.get(taskId) ?? "" };
    setState(bus, ids, "CANCELED", say(ids, [Part.fromJSON({ text: "cancel" })]));
    this.contexts.delete(taskId);
    return Promise.resolve();
  }
}

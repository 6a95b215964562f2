// Lets the registry pick an agent for a request, and prints the result.
import { Message, SendMessageRequest, Task } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";

const { REGISTRY_SERVER = "", REGISTRY_TOKEN = "" } = process.env;
const registry = await new ClientFactory().createFromUrl(REGISTRY_SERVER);
const request = SendMessageRequest.fromJSON({
  message: { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text: "Research signed agent cards" }] },
});
const result = await registry.sendMessage(request, {
  serviceParameters: { Authorization: `Bearer ${REGISTRY_TOKEN}` },
});
console.log(JSON.stringify("messageId" in result ? Message.toJSON(result) : Task.toJSON(result), null, 2));

// Carries out the test's orders with the SDK's client.
import * as a2a from "@a2a-js/sdk";
import { type Client, ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";
import { GrpcTransportFactory } from "@a2a-js/sdk/client/grpc";
import type { JSONWebKeySet } from "jose";

/** Whom a client calls, and how. */
export interface Target {
  url: string;
  binding: string;
  token: string;
  keys: string;
}

const transports = [new JsonRpcTransportFactory(), new RestTransportFactory(), new GrpcTransportFactory()];
const clients = new Map<string, Client>();

function verifier(to: Target): a2a.AgentCardSignatureVerifier {
  return a2a.verifyAgentCardSignature((kid) => {
    const key = (JSON.parse(to.keys) as JSONWebKeySet).keys.find((jwk) => jwk.kid === kid);
    return key ? Promise.resolve(key) : Promise.reject(new Error(`no key ${kid}`));
  });
}

async function resolve(to: Target): Promise<a2a.AgentCard> {
  const fetchImpl: typeof fetch = (url, init) => {
    const headers = new Headers(init?.headers);
    headers.set("Authorization", `Bearer ${to.token}`);
    return fetch(url, { ...init, headers });
  };
  // Without the slash, the resolver drops the last segment of the path.
  const card = await new DefaultAgentCardResolver({ fetchImpl }).resolve(`${to.url}/`);
  await verifier(to)(card);
  return card;
}

async function connect(to: Target): Promise<Client> {
  const factory = new ClientFactory({ transports: transports.filter((t) => t.protocolName === to.binding) });
  const client = clients.get(JSON.stringify(to)) ?? (await factory.createFromAgentCard(await resolve(to)));
  clients.set(JSON.stringify(to), client);
  return client;
}

export async function* perform(method: string, to: Target, params: unknown): AsyncGenerator {
  if (method === "Resolve") {
    yield { name: (await resolve(to)).name };
    return;
  }
  const client = await connect(to);
  const options = { serviceParameters: { Authorization: `Bearer ${to.token}` } };
  switch (method) {
    case "SendMessage": {
      const result = await client.sendMessage(a2a.SendMessageRequest.fromJSON(params), options);
      yield "messageId" in result ? { message: a2a.Message.toJSON(result) } : { task: a2a.Task.toJSON(result) };
      break;
    }
    case "SendStreamingMessage":
      for await (const event of client.sendMessageStream(a2a.SendMessageRequest.fromJSON(params), options)) {
        yield a2a.StreamResponse.toJSON(event);
      }
      break;
    case "SubscribeToTask":
      for await (const event of client.resubscribeTask(a2a.SubscribeToTaskRequest.fromJSON(params), options)) {
        yield a2a.StreamResponse.toJSON(event);
      }
      break;
    case "GetTask":
      yield a2a.Task.toJSON(await client.getTask(a2a.GetTaskRequest.fromJSON(params), options));
      break;
    case "ListTasks":
      yield a2a.ListTasksResponse.toJSON(await client.listTasks(a2a.ListTasksRequest.fromJSON(params), options));
      break;
    case "CancelTask":
      yield a2a.Task.toJSON(await client.cancelTask(a2a.CancelTaskRequest.fromJSON(params), options));
      break;
    case "CreateTaskPushNotificationConfig": {
      const request = a2a.TaskPushNotificationConfig.fromJSON(params);
      yield a2a.TaskPushNotificationConfig.toJSON(await client.createTaskPushNotificationConfig(request, options));
      break;
    }
    case "GetTaskPushNotificationConfig": {
      const request = a2a.GetTaskPushNotificationConfigRequest.fromJSON(params);
      yield a2a.TaskPushNotificationConfig.toJSON(await client.getTaskPushNotificationConfig(request, options));
      break;
    }
    case "ListTaskPushNotificationConfigs": {
      const request = a2a.ListTaskPushNotificationConfigsRequest.fromJSON(params);
      yield a2a.ListTaskPushNotificationConfigsResponse.toJSON(await client.listTaskPushNotificationConfig(request, options));
      break;
    }
    case "DeleteTaskPushNotificationConfig":
      await client.deleteTaskPushNotificationConfig(a2a.DeleteTaskPushNotificationConfigRequest.fromJSON(params), options);
      yield {};
      break;
    case "GetExtendedAgentCard":
      yield { name: (await client.getAgentCard(options, verifier(to))).name };
      break;
    default:
      throw new Error(`unknown method ${method}`);
  }
}

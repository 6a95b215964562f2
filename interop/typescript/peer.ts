// Serves the agent's routes and the test's orders until standard input closes.
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { promisify } from "node:util";
import { AgentCard, generateAgentCardSignature } from "@a2a-js/sdk";
import { A2AError } from "@a2a-js/sdk/errors";
import { DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, restHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import { A2AService, grpcService } from "@a2a-js/sdk/server/grpc";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import express from "express";
import { exportJWK, generateKeyPair } from "jose";
import { Agent } from "./agent.js";
import { perform, type Target } from "./client.js";

interface Order {
  method: string;
  to: Target;
  params: unknown;
}

// The SDK reports each signature that does not match on standard output, which is the test's.
console.debug = (): void => undefined;

const kid = "javascript";
const { privateKey, publicKey } = await generateKeyPair("ES256");
const sign = generateAgentCardSignature(privateKey, { alg: "ES256", kid, typ: "JOSE" });

const abilities = AgentCard.fromJSON({
  capabilities: { streaming: true },
  supportedInterfaces: ["JSONRPC", "HTTP+JSON", "GRPC"].map((protocolBinding) => ({ protocolBinding, protocolVersion: "1.0" })),
});
const requestHandler = new DefaultRequestHandler(abilities, new InMemoryTaskStore(), new Agent());
const binding = { requestHandler, userBuilder: UserBuilder.noAuthentication };

const app = express();
app.use("/jsonrpc", jsonRpcHandler(binding));
app.use("/rest", restHandler(binding));
app.get("/.well-known/jwks.json", async (_, response) => {
  response.json({ keys: [{ ...(await exportJWK(publicKey)), kid }] });
});

async function* publish(params: unknown): AsyncGenerator {
  const { path, card } = params as { path: string; card: unknown };
  const signed = await sign(AgentCard.fromJSON(card));
  app.use(path, agentCardHandler({ agentCardProvider: () => Promise.resolve(signed) }));
  yield {};
}

app.post("/order", express.json(), async (request, response) => {
  const { method, to, params } = request.body as Order;
  try {
    for await (const result of method === "Publish" ? publish(params) : perform(method, to, params)) {
      response.write(`${JSON.stringify({ result })}\n`);
    }
  } catch (error) {
    const kind = error instanceof A2AError ? error.reason : "";
    response.write(`${JSON.stringify({ error: { kind, text: String(error) } })}\n`);
  }
  response.end();
});

const grpcServer = new Server();
grpcServer.addService(A2AService, grpcService(binding));
const grpcPort = await promisify(grpcServer.bindAsync.bind(grpcServer))("127.0.0.1:0", ServerCredentials.createInsecure());
const server = app.listen(0, "127.0.0.1");
server.keepAliveTimeout = 0; // A connection closed just as it is reused would fail a send.
await once(server, "listening");
const { port } = server.address() as AddressInfo;
console.log(JSON.stringify({ url: `http://127.0.0.1:${String(port)}`, grpc: `127.0.0.1:${String(grpcPort)}` }));

await once(process.stdin.resume(), "end");
process.exit();

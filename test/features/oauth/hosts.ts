import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { expect, onTestFinished } from "vitest";
import { startUpstream } from "../../support/upstream.ts";

const INFO = { name: "test", version: "1.0.0" };

export const HOST_KINDS = {
  "sdk 1.x": [() => new Client(INFO), StreamableHTTPClientTransport, (params) => params.get("code")],
  "client 2.x": [() => new v2.Client(INFO), v2.StreamableHTTPClientTransport, (params) => params],
  "client 2.x, negotiating": [
    () => new v2.Client(INFO, { versionNegotiation: { mode: "auto" } }),
    v2.StreamableHTTPClientTransport,
    (params) => params,
  ],
};

/**
 * An official MCP client that is given nothing but a URL. `inBrowser` gets the authorization URL, and acts
 * as the person. `more` adds to the client's OAuth provider.
 */
export async function connectOfficialHost(kind, url, inBrowser, more = {}) {
  const [newClient, Transport, answerOf] = HOST_KINDS[kind];
  const callback = await startUpstream((_, response) => response.end("Back at the host."));
  onTestFinished(callback.close);
  const redirectUrl = `${callback.url}/callback`;
  const kept = {};
  const keep = (name) => (value) => void Object.assign(kept, { [name]: value });
  const authProvider = {
    redirectUrl,
    clientMetadata: { client_name: "Test Editor", redirect_uris: [redirectUrl] },
    state: () => "the host's state",
    clientInformation: () => kept.client,
    saveClientInformation: keep("client"),
    tokens: () => kept.tokens,
    saveTokens: keep("tokens"),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: keep("verifier"),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: keep("discovery"),
    redirectToAuthorization: keep("authorization"),
    ...more,
  };
  const transport = () => new Transport(new URL(url), { authProvider });
  const first = transport();
  await expect(newClient().connect(first)).rejects.toThrow(/Unauthorized/i);
  await inBrowser(kept.authorization.href);
  await expect.poll(() => callback.received.length).toBeGreaterThan(0);
  const answer = new URL(callback.received[0].url, callback.url).searchParams;
  expect(answer.get("state")).toBe("the host's state");
  await first.finishAuth(answerOf(answer));
  const client = newClient();
  await client.connect(transport());
  onTestFinished(() => client.close());
  const lookup = async () =>
    (await client.callTool({ name: "lookup", arguments: { customer: "c_1" } })).content[0].text;
  return { client, kept, lookup };
}

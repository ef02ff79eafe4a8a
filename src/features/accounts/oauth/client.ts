import { Buffer } from "node:buffer";
import { type ClientAuth, ClientSecretPost, dynamicClientRegistrationRequest, None } from "oauth4webapi";
import * as z from "zod";
import type { UserCredential } from "../../../kernel/model/policy/schema/credential.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import type { Env } from "../../../kernel/runtime/env.ts";
import { readSecret } from "../../../kernel/upstream/secret.ts";
import { accountRedirectUri } from "../links.ts";
import type { Authority, UpstreamAuthServer } from "./discovery.ts";
import { BOUNDED, jsonOrNull, UpstreamAuthFault } from "./transport.ts";

const METHODS = ["none", "client_secret_basic", "client_secret_post"] as const;

/** The gateway, as an upstream's authorization server knows it. */
export interface GatewayClient {
  client_id: string;
  method: (typeof METHODS)[number];
  /** The policy names a secret, and a registration gives one. */
  secretName?: string;
  secret?: string;
}

export function clientInPolicy(
  { client_id, client_auth, secret }: UserCredential,
  { token_endpoint_auth_methods_supported: offered }: UpstreamAuthServer,
): GatewayClient | null {
  if (!client_id) return null;
  if (!secret) return { client_id, method: "none" };
  const isBasic = client_auth === "basic" && (offered?.includes("client_secret_basic") ?? true);
  return { client_id, method: isBasic ? "client_secret_basic" : "client_secret_post", secretName: secret };
}

export function clientAuthOf(
  env: Env,
  { client_id, method, secretName, ...client }: GatewayClient,
): ClientAuth {
  const secret = secretName ? readSecret(env, secretName) : client.secret;
  if (isRefusal(secret)) throw new UpstreamAuthFault(secret.detail);
  if (!secret || method === "none") return None();
  if (method === "client_secret_post") return ClientSecretPost(secret);
  // The library's own also escapes "-", "_" and ".", which many servers do not undo.
  const pair = Buffer.from([client_id, secret].map(encodeURIComponent).join(":"));
  return (_server, _client, _body, headers) =>
    headers.set("authorization", `Basic ${pair.toString("base64")}`);
}

/** For a registration, and for a client ID metadata document. */
export function gatewayClientMetadata(origin: string, upstream: string): Record<string, string | string[]> {
  return {
    client_name: `Countersign at ${new URL(origin).host}`,
    application_type: origin.startsWith("https:") ? "web" : "native",
    redirect_uris: [accountRedirectUri(origin, upstream)],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
    token_endpoint_auth_method: "none",
  };
}

const registeredSchema = z.object({
  client_id: z.string().min(1),
  client_secret: z.string().nullish(),
  token_endpoint_auth_method: z.enum(METHODS).nullish(),
});

/** RFC 7591. A public client where the server allows one, since a registered secret may expire. */
export async function registerGateway(
  { server, scope }: Authority,
  origin: string,
  upstream: string,
): Promise<GatewayClient> {
  const { host } = new URL(server.issuer);
  const advice = "An admin can register the gateway there, and give its client_id in the policy.";
  if (!server.registration_endpoint)
    throw new UpstreamAuthFault(`${host} does not register clients. ${advice}`);
  const offered = server.token_endpoint_auth_methods_supported ?? ["client_secret_basic"];
  const method = METHODS.find((one) => offered.includes(one)) ?? "none";
  const metadata = { ...gatewayClientMetadata(origin, upstream), token_endpoint_auth_method: method };
  let response = await dynamicClientRegistrationRequest(
    server,
    { ...metadata, ...(scope && { scope }) },
    BOUNDED,
  );
  // Keycloak refuses `openid` here, and lets a client that names no scope ask for any.
  if (scope && [400, 403].includes(response.status))
    response = await dynamicClientRegistrationRequest(server, metadata, BOUNDED);
  const registered = registeredSchema.safeParse(await jsonOrNull(response)).data;
  if (!response.ok || !registered)
    throw new UpstreamAuthFault(
      `${host} answered ${response.status}, and did not register the gateway. ${advice}`,
    );
  return {
    client_id: registered.client_id,
    method: registered.token_endpoint_auth_method ?? method,
    secret: registered.client_secret ?? undefined,
  };
}

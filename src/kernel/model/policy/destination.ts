import { BINDING_URL, PRESETS } from "./presets/index.ts";
import type { Credential } from "./schema/credential.ts";
import type { UpstreamDocument } from "./schema/policy.ts";
import type { HttpOperationDocument, HttpUpstreamDocument } from "./schema/upstream.ts";
import type { Upstream } from "./upstream.ts";
import type { Report } from "./yaml-file.ts";

/** One place that an upstream's calls go to. */
export interface Destination {
  /** Without a trailing slash. */
  baseUrl: string;
  networkScope: string[];
  takesCredential: boolean;
}

export function destinationAt(address: string, takesCredential: boolean): Destination {
  const url = new URL(address);
  const port = url.port || (url.protocol === "https:" ? 443 : 80);
  const networkScope = address === BINDING_URL ? [] : [`${url.hostname}:${port}`];
  return { baseUrl: (url.origin + url.pathname).replace(/\/+$/, ""), networkScope, takesCredential };
}

/** What the policy says of a matched HTTP operation, by its full name. */
export function httpOperation(
  { name, settings }: Upstream,
  operation: string,
): HttpOperationDocument | undefined {
  return settings.protocol === "http" ? settings.operations[operation.slice(name.length + 1)] : undefined;
}

export function destinationOf(upstream: Upstream, operation: string): Destination {
  return upstream.hosts.get(httpOperation(upstream, operation)?.host ?? "") ?? upstream;
}

/** The names under which the gateway puts a credential into a request, so that no agent can. */
export function credentialNames(settings: UpstreamDocument, type: "header" | "query"): string[] {
  return [
    settings.credential,
    ...(settings.credentials ?? []),
    ...Object.values(settings.agent_credentials),
  ].flatMap((credential: Credential | undefined) => (credential?.type === type ? credential.name : []));
}

/** Everything that decides where a call goes and as whom. */
export function identityOf(settings: UpstreamDocument): object {
  const { url, credential, credentials, agent_credentials } = settings;
  const basics = {
    url: new URL(url).href,
    credential,
    ...(credentials && { credentials }),
    agent_credentials,
  };
  if (settings.protocol !== "http") return basics;
  const { adapter, binding, from, hosts, operations } = settings;
  const elsewhere = Object.values(operations).flatMap(({ match, host }) => (host ? `${host} ${match}` : []));
  return { ...basics, adapter, binding, from, hosts, elsewhere: elsewhere.sort() };
}

/** Reports the keys that an adapter needs and lacks, or has no use for. */
export function checkAdapter(settings: HttpUpstreamDocument, report: Report): void {
  const { adapter } = settings;
  const isLocal = adapter === "file" || adapter === "email";
  const unused = {
    binding: adapter === "http" && settings.binding,
    from: adapter !== "email" && settings.from,
    hosts: adapter !== "http" && Object.keys(settings.hosts).length > 0,
    url: isLocal && settings.url !== BINDING_URL,
    preset: isLocal && settings.preset,
    graphql: isLocal && settings.graphql,
    credential: isLocal && (settings.credential || settings.credentials),
    agent_credentials: isLocal && Object.keys(settings.agent_credentials).length > 0,
  };
  for (const [key, isGiven] of Object.entries(unused)) {
    if (isGiven) report([key], `has no effect with the ${adapter} adapter`);
  }
  if (settings.look_ups && !PRESETS[settings.preset ?? ""]?.look_ups)
    report(["look_ups"], "needs a preset that has look-ups");
  if (adapter === "service" && !settings.binding) report(["binding"], "is required with the service adapter");
  if (adapter === "email" && !settings.from) report(["from"], "is required with the email adapter");
  for (const [key, { host }] of Object.entries(settings.operations)) {
    if (host && !Object.hasOwn(settings.hosts, host))
      report(["operations", key, "host"], `"${host}" is not one of the upstream's hosts`);
  }
}

/** Only an MCP server's endpoints can be discovered, and only a discovered server can register the gateway. */
export function checkUserCredentials(settings: UpstreamDocument, report: Report): void {
  const check = (credential: Credential | undefined, ...at: string[]): void => {
    if (credential?.type !== "oauth_user") return;
    const { authorize_url, token_url, secret } = credential;
    if (settings.protocol !== "mcp" || authorize_url || token_url) {
      for (const key of ["authorize_url", "token_url", "client_id"] as const)
        if (!credential[key])
          report([...at, key], "is required, unless an MCP server's endpoints are discovered");
    } else if (secret && !credential.client_id) report([...at, "secret"], "needs client_id");
  };
  check(settings.credential, "credential");
  for (const [agent, credential] of Object.entries(settings.agent_credentials))
    check(credential, "agent_credentials", agent);
}

import { Document } from "yaml";
import type { Json, JsonObject } from "../../../kernel/model/json/value.ts";
import { treatmentOf } from "../../../kernel/model/policy/headers.ts";
import { loadPolicy } from "../../../kernel/model/policy/load.ts";
import { parseRoute, RouteTable } from "../../../kernel/model/policy/routes.ts";
import { secureUrl } from "../../../kernel/model/policy/schema/common.ts";
import { quoted } from "../../../kernel/model/text.ts";
import { Failure, wrongUse } from "../failure.ts";
import { policyKeys } from "../policy-file.ts";
import { listOf, OpenApiDocument, textOf } from "./document.ts";
import { draftOperation, endpointsOf, type OpenApiEndpoint } from "./operation.ts";
import { draftTool } from "./tool.ts";

export interface OpenApiDraftOptions {
  name: string;
  gateway: string;
  url?: string;
  secret?: string;
  tag?: string[];
  /** The folder whose files the description may refer to. */
  root?: string;
  tools?: boolean;
}

export interface OpenApiDraft {
  policy: string;
  operations: number;
  /** What was left out or could not be read. */
  notes: string[];
}

/** The first server's URL, with the defaults of its variables. */
function serverUrl(document: OpenApiDocument, servers: Json | undefined): string {
  const { url, variables } = document.object(listOf(servers)[0]);
  return textOf(url).replace(/\{([^}]*)\}/g, (whole, name: string) =>
    String(document.object(document.object(variables)[name]).default ?? whole),
  );
}

function credentialOf(document: OpenApiDocument, secret: string): JsonObject | undefined {
  const schemes = document.object(document.object(document.root.components).securitySchemes);
  const [preferred = ""] = Object.keys(document.object(listOf(document.root.security)[0]));
  const scheme = document.object(schemes[preferred] ?? Object.values(schemes)[0]);
  if (scheme.type === undefined) return undefined;
  if (scheme.type === "apiKey" && (scheme.in === "header" || scheme.in === "query"))
    return { type: scheme.in, name: textOf(scheme.name), secret };
  const { tokenUrl } = document.object(document.object(scheme.flows).clientCredentials);
  if (secureUrl.safeParse(tokenUrl).success)
    return {
      type: "oauth_client_credentials",
      token_url: textOf(tokenUrl),
      client_id: "YOUR_CLIENT_ID",
      secret,
    };
  return { type: textOf(scheme.scheme).toLowerCase() === "basic" ? "basic" : "bearer", secret };
}

function uniqueName({ method, path, operation }: OpenApiEndpoint, taken: Map<string, unknown>): string {
  const written = textOf(operation.operationId).replaceAll("/", ".");
  const words = /[A-Za-z]/.test(written) ? written : `${method.toLowerCase()} ${path}`;
  const base = words
    .replace(/[^\w.-]+/g, "_")
    .replace(/^[\W_]+|_+$/g, "")
    .slice(0, 120);
  let name = base;
  for (let count = 2; taken.has(name); count++) name = `${base}_${count}`;
  return name;
}

/** A header that the document declares may change what a call does, so approvals must cover it. */
function boundHeaders(endpoints: OpenApiEndpoint[]): string[] {
  const names = endpoints
    .flatMap(({ parameters }) => parameters.filter((parameter) => parameter.in === "header"))
    .map(({ name }) => textOf(name).toLowerCase())
    .filter((name) => /^[\w-]+$/.test(name) && treatmentOf(name, { bind: [], pass: [], drop: [] }) === null);
  return [...new Set(names)].sort();
}

function draftOperations(
  document: OpenApiDocument,
  endpoints: OpenApiEndpoint[],
  notes: string[],
  /** Set if operations are to be tools: the headers that only a client can send. */
  bound: string[] | null,
): Map<string, JsonObject> {
  const operations = new Map<string, JsonObject>();
  const routes = new RouteTable<string>();
  const home = serverUrl(document, document.root.servers);
  for (const endpoint of endpoints) {
    const name = uniqueName(endpoint, operations);
    const operation = draftOperation(document, endpoint);
    const route = parseRoute(textOf(operation.match), name);
    const server = serverUrl(document, endpoint.operation.servers);
    const leaveOut = (why: string): number =>
      notes.push(`Left out ${endpoint.method} ${quoted(endpoint.path)}: ${why}.`);
    if (typeof route === "string") leaveOut(`a match ${route}`);
    // The credential goes to another host only where a person has said so.
    else if (server && server !== home)
      leaveOut(`it is served by ${quoted(server)}; add that under "hosts" to use it`);
    else {
      const twin = routes.add(route);
      if (twin) leaveOut(`it matches the same requests as ${twin.value}`);
      else {
        const tool = bound && draftTool(document, endpoint, bound);
        if (typeof tool === "string") notes.push(`${name} is not a tool: ${tool}.`);
        operations.set(name, typeof tool === "string" ? operation : { ...operation, ...tool });
      }
    }
  }
  return operations;
}

function policyText(gateway: string, name: string, upstream: object): string {
  const yaml = new Document({ gateway, upstreams: { [name]: upstream } }, { aliasDuplicateObjects: false });
  yaml.commentBefore = [
    " A draft: read it before you activate it. Types, targets and amounts are guessed from",
    " methods and names. It allows nothing until you add rules, such as:",
    " ",
    " rules:",
    `   - { id: reads, operations: ["${name}.*"], types: [read], decision: ALLOW }`,
  ].join("\n");
  return yaml.toString({ lineWidth: 0 });
}

/** A policy with one upstream and no rules. It has been loaded, so it is known to be valid. */
export function draftFromOpenApi(
  path: string,
  { name, gateway, tag: tags, ...options }: OpenApiDraftOptions,
): OpenApiDraft {
  const document = new OpenApiDocument(path, options.root);
  const url = options.url ?? serverUrl(document, document.root.servers);
  if (!secureUrl.safeParse(url).success)
    throw wrongUse(
      `${url ? `${quoted(url)} is not an https URL` : `${path} names no server`}. Give one with --url.`,
    );
  const endpoints = endpointsOf(document).filter(
    ({ operation }) => !tags || listOf(operation.tags).some((tag) => tags.includes(textOf(tag))),
  );
  const { problems: unfollowed } = document.files;
  if (endpoints.length === 0)
    throw new Failure(
      [`${path} has no operations${tags ? " with that tag" : ""}.`, ...unfollowed].join("\n"),
    );

  const notes: string[] = [];
  const secret = options.secret ?? `UPSTREAM_${name.toUpperCase().replaceAll("-", "_")}`;
  const credential = credentialOf(document, secret) ?? (options.secret && { type: "bearer", secret });
  const bind = boundHeaders(endpoints);
  const injected =
    credential && credential.type === "header" && "name" in credential
      ? textOf(credential.name).toLowerCase()
      : null;
  const operations = draftOperations(
    document,
    endpoints,
    notes,
    options.tools ? bind.filter((one) => one !== injected) : null,
  );
  if (!credential)
    notes.push(`${path} names no security scheme. For a bearer token, pass --secret ${secret}.`);
  notes.push(...unfollowed);
  const policy = policyText(gateway, name, {
    url,
    credential,
    ...(bind.length > 0 && { headers: { bind } }),
    operations,
  });

  const loaded = loadPolicy(policy, policyKeys);
  if (!Array.isArray(loaded)) return { policy, operations: operations.size, notes };
  const problems = loaded.slice(0, 10).map(({ message }) => message);
  throw new Failure(
    ["The draft would not load. Check the options, or import less with --tag.", ...problems].join("\n"),
  );
}

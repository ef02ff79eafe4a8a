import { canonicalJson } from "../json/canonical.ts";
import { DAY } from "../time.ts";
import {
  checkAdapter,
  checkUserCredentials,
  type Destination,
  destinationAt,
  identityOf,
} from "./destination.ts";
import { headerListProblem } from "./headers.ts";
import { compileAt, compileOperation, type Operation, undeclaredOperation } from "./operation.ts";
import { matchesAny } from "./pattern.ts";
import { parseRoute, RouteTable } from "./routes.ts";
import type { OperationDocument } from "./schema/operation.ts";
import type { UpstreamDocument } from "./schema/policy.ts";
import type { HttpUpstreamDocument } from "./schema/upstream.ts";
import type { Report } from "./yaml-file.ts";

export interface Upstream extends Destination {
  name: string;
  /** The name of the gateway whose policy declares it. */
  gateway: string;
  settings: UpstreamDocument;
  /** The query in its URL, without the `?`. */
  fixedQuery: string;
  /** By the operation that a route leads to: all of that route's, if any has an `only`. */
  variants: Map<Operation, Operation[]>;
  /** Where some of its operations go in place of `baseUrl`. */
  hosts: Map<string, Destination>;
  /** Where calls go and as whom. When it changes, earlier grants are void. */
  identity: string;
  /** The declared operations, by their name within the upstream. */
  operations: Map<string, Operation>;
  routes: RouteTable<Operation>;
  /** Any name that starts with one of these is an operation, declared or not. */
  openPrefixes: string[];
  /** Describes a request that matches no operation. */
  unmatched: Operation;
  /** What the GraphQL endpoint's route leads to. Its root fields are judged, never this. */
  graphql: Operation | null;
}

/** For how long the upstream answers a repeat of these operations' key with the first result. 0 if it does not. */
export function dedupeWindow(
  { name, operations, settings }: Upstream,
  subjects: { operation: string }[],
): number {
  const windows = subjects.map(
    ({ operation }) => operations.get(operation.slice(name.length + 1))?.idempotent ?? settings.idempotent,
  );
  return Math.min(...windows.map((window) => (window === true ? DAY : window || 0)));
}

/** The type of a root field that does not state one. */
export function graphqlType(key: string): string {
  return key.startsWith("query.") ? "read" : "write";
}

/** The type that `graphql.types` gives a mutation. What restricts a plain write still restricts it. */
function typeByName({ settings }: Upstream, key: string): { type: string; formerly?: { type: string } } {
  const types =
    (settings.protocol === "http" && key.startsWith("mutation.") && settings.graphql?.types) || {};
  const type = Object.keys(types).find((one) => matchesAny(types[one] ?? [], key.slice("mutation.".length)));
  return type ? { type, formerly: { type: "write" } } : { type: graphqlType(key) };
}

function declare(
  upstream: Upstream,
  key: string,
  { document, pathNames }: { document: OperationDocument; pathNames: string[] | null },
  report: Report,
): Operation {
  const upstreamSensitivity = upstream.settings.sensitivity;
  const name = `${upstream.name}.${key}`;
  const operation = compileOperation({ name, document, upstreamSensitivity, pathNames }, report);
  upstream.operations.set(key, operation);
  return operation;
}

function addGraphql(
  upstream: Upstream,
  graphql: NonNullable<HttpUpstreamDocument["graphql"]>,
  report: Report,
): void {
  const { name, settings } = upstream;
  upstream.graphql = undeclaredOperation(`${name}.(graphql)`, settings.sensitivity);
  upstream.openPrefixes.push(`${name}.query.`, `${name}.mutation.`);
  // Named methods too, since a route with one would win over `*` and take documents past their rules.
  for (const method of ["*", "GET", "POST"]) {
    const route = parseRoute(`${method} ${graphql.path}`, upstream.graphql);
    if (typeof route === "string") report(["graphql", "path"], route);
    else upstream.routes.add(route);
  }
  for (const [key, { type, ...rest }] of Object.entries(graphql.operations)) {
    const within: Report = (location, message) =>
      report(["graphql", "operations", key, ...location], message);
    declare(
      upstream,
      key,
      { document: { ...(type ? { type } : typeByName(upstream, key)), ...rest }, pathNames: [] },
      within,
    );
  }
}

function addHttp(upstream: Upstream, settings: HttpUpstreamDocument, report: Report): void {
  checkAdapter(settings, report);
  for (const [name, { url, credential }] of Object.entries(settings.hosts))
    upstream.hosts.set(name, destinationAt(url, credential));
  if (settings.graphql) addGraphql(upstream, settings.graphql, report);
  for (const [key, document] of Object.entries(settings.operations)) {
    const within: Report = (location, message) => report(["operations", key, ...location], message);
    if (settings.graphql && /^(query|mutation)\./.test(key))
      within([], "is a GraphQL field's name: declare it under graphql.operations");
    const route = parseRoute(document.match, null);
    if (typeof route === "string") {
      within(["match"], route);
      continue;
    }
    if (document.tool && (route.method === "*" || document.opaque_body))
      within(["tool"], "needs a match with one method, and a body of JSON or a form");
    const pathNames = route.segments.flatMap((segment) => segment.names);
    const operation = declare(upstream, key, { document, pathNames }, within);
    operation.only = compileAt(
      document.only,
      { method: null, path: pathNames, query: null, headers: null, body: null },
      ["only"],
      within,
    );
    const twin = upstream.routes.add({ ...route, value: operation });
    const variants = twin ? (upstream.variants.get(twin.value) ?? [twin.value]) : [];
    const tie = document.only ? undefined : variants.find(({ only }) => !only);
    if (twin && (tie || twin.value === upstream.graphql))
      within(
        ["match"],
        `matches the same requests as ${(tie ?? twin.value).name}, and a tie has no winner. Tell them apart with "only"`,
      );
    else if (twin && twin.segments.flatMap(({ names }) => names).join() !== pathNames.join())
      within(["match"], `must name its parameters as ${twin.value.name} does, whose route it shares`);
    else if (twin || document.only) upstream.variants.set(twin?.value ?? operation, [...variants, operation]);
  }
  for (const variants of upstream.variants.values())
    for (const one of variants) one.selectors = variants.map(({ only }) => only);
}

/** A GraphQL field's operation, declared or not. */
export function graphqlOperation(upstream: Upstream, key: string): Operation {
  const declared = upstream.operations.get(key);
  if (declared) return declared;
  const { type, formerly } = typeByName(upstream, key);
  const operation = undeclaredOperation(`${upstream.name}.${key}`, upstream.settings.sensitivity, type);
  return { ...operation, formerly: formerly && { ...formerly, operation: operation.name } };
}

/** `report` takes locations within the upstream. Only one that is called needs its gateway's name. */
export function compileUpstream(
  name: string,
  settings: UpstreamDocument,
  report: Report,
  gateway = "",
): Upstream {
  const upstream: Upstream = {
    name,
    gateway,
    settings,
    ...destinationAt(settings.url, true),
    fixedQuery: new URL(settings.url).search.slice(1),
    variants: new Map(),
    hosts: new Map(),
    identity: canonicalJson(identityOf(settings)),
    operations: new Map(),
    routes: new RouteTable(),
    openPrefixes: settings.protocol === "mcp" ? [`${name}.`] : [],
    unmatched: { ...undeclaredOperation(`${name}.(unmatched)`, settings.sensitivity), known: false },
    graphql: null,
  };

  for (const treatment of ["bind", "pass", "drop"] as const) {
    for (const [index, header] of settings.headers[treatment].entries()) {
      const problem = headerListProblem(treatment, header);
      if (problem) report(["headers", treatment, index], problem);
    }
  }

  if (settings.credential && settings.credentials)
    report(["credentials"], "give credential or credentials, not both");
  const places = (settings.credentials ?? []).map((one) =>
    "name" in one ? `${one.type} ${one.name}` : "header authorization",
  );
  if (new Set(places).size < places.length) report(["credentials"], "has two that go in the same place");
  if (settings.credentials?.some(({ type }) => type === "oauth_user" || type === "aws_sigv4"))
    report(["credentials"], "cannot hold oauth_user or aws_sigv4: give that as credential");
  checkUserCredentials(settings, report);
  if (settings.protocol === "http") addHttp(upstream, settings, report);
  else {
    for (const [key, document] of Object.entries(settings.operations)) {
      const within: Report = (location, message) => report(["operations", key, ...location], message);
      declare(upstream, key, { document, pathNames: null }, within);
    }
  }
  return upstream;
}

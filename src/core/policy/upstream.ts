import { canonicalJson } from "../json/canonical.ts";
import { headerListProblem } from "./headers.ts";
import { compileOperation, type Operation, undeclaredOperation } from "./operation.ts";
import { parseRoute, RouteTable } from "./routes.ts";
import type { UpstreamDocument } from "./schema/policy.ts";
import type { Report } from "./yaml-file.ts";

export interface Upstream {
  name: string;
  settings: UpstreamDocument;
  /** Without a trailing slash. */
  baseUrl: string;
  networkScope: string[];
  /** Where calls go and as whom. When it changes, earlier grants are void. */
  identity: string;
  /** The declared operations, by their name within the upstream. */
  operations: Map<string, Operation>;
  routes: RouteTable<Operation>;
  /** Any name that starts with one of these is an operation, declared or not. */
  openPrefixes: string[];
  /** Describes a request that matches no operation. */
  unmatched: Operation;
}

/** `report` takes locations within the upstream. */
export function compileUpstream(name: string, settings: UpstreamDocument, report: Report): Upstream {
  const url = new URL(settings.url);
  const upstream: Upstream = {
    name,
    settings,
    baseUrl: url.href.replace(/\/+$/, ""),
    networkScope: [`${url.hostname}:${url.port || (url.protocol === "https:" ? 443 : 80)}`],
    identity: canonicalJson({ url: url.href, credential: settings.credential }),
    operations: new Map(),
    routes: new RouteTable(),
    openPrefixes: settings.protocol === "mcp" ? [`${name}.`] : [],
    unmatched: { ...undeclaredOperation(`${name}.(unmatched)`, settings.sensitivity), known: false },
  };

  for (const treatment of ["bind", "pass", "drop"] as const) {
    for (const [index, header] of settings.headers[treatment].entries()) {
      const problem = headerListProblem(treatment, header);
      if (problem) report(["headers", treatment, index], problem);
    }
  }

  for (const [key, document] of Object.entries(settings.operations)) {
    const within: Report = (location, message) => report(["operations", key, ...location], message);
    const route =
      settings.protocol === "http" ? parseRoute(settings.operations[key]?.match ?? "", null) : null;
    if (typeof route === "string") {
      within(["match"], route);
      continue;
    }
    const pathNames = route?.segments.flatMap((segment) => segment.names) ?? null;
    const operation = compileOperation(
      { name: `${name}.${key}`, document, upstreamSensitivity: settings.sensitivity, pathNames },
      within,
    );
    upstream.operations.set(key, operation);
    const twin = route && upstream.routes.add({ ...route, value: operation });
    if (twin) within(["match"], `matches the same requests as ${twin.value.name}, and a tie has no winner`);
  }
  return upstream;
}

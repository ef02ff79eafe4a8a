import { type Coverage, covers } from "../kill.ts";
import { type Operation, undeclaredOperation } from "./operation.ts";
import type { Policy } from "./policy.ts";
import { parseRoute, type Route } from "./routes.ts";
import { defaultTypeOf } from "./schema/mcp.ts";
import { graphqlOperation, type Upstream } from "./upstream.ts";

/** A request as far as routing reads it. `key` is an MCP tool's or a GraphQL field's name. */
interface Probe {
  method: string;
  segments: string[];
  key?: string;
  /** Which of its route's operations it is taken for, among these values of `only`. */
  variant?: { among: string; index: number };
}

/** Stands for any value of a parameter, and any name that no policy declares. */
const ANYTHING = "\u2026";

export function routesOf({ settings }: Upstream): Route<string>[] {
  if (settings.protocol !== "http") return [];
  return Object.entries(settings.operations)
    .map(([key, { match }]) => parseRoute(match, key))
    .filter((route) => typeof route !== "string");
}

/** What tells services apart, whatever a policy calls them. */
export function serviceAddress({ name, baseUrl, settings }: Upstream): string {
  if (settings.protocol !== "http" || settings.adapter === "http") return baseUrl;
  return `${settings.adapter}:${settings.binding ?? settings.from ?? name}${new URL(baseUrl).pathname.replace(/\/$/, "")}`;
}

/** The segments that turn a path below one upstream into the same place below another, or null if none is. */
function rebase(from: Upstream, to: Upstream, segments: string[]): string[] | null {
  if (from.name === to.name && serviceAddress(from).split("/")[2] !== serviceAddress(to).split("/")[2])
    return segments;
  const whole = [...serviceAddress(from).split("/"), ...segments];
  const base = serviceAddress(to).split("/");
  return base.every((part, index) => part === whole[index]) ? whole.slice(base.length) : null;
}

function sampleOf({ segments }: Route<unknown>): string[] {
  return segments.map(({ literals }) => literals.join(ANYTHING));
}

/** A path that both would match, if they overlap at all: at each place, the one that says more. */
function blend(a: string[], b: string[]): string[] {
  return Array.from({ length: Math.max(a.length, b.length) }, (_, index) => {
    const [x = "", y = ""] = [a[index], b[index]];
    return x.replaceAll(ANYTHING, "").length >= y.replaceAll(ANYTHING, "").length && x !== "" ? x : y;
  });
}

function conditionsOf(variants: Operation[]): string {
  return JSON.stringify(variants.map(({ only }) => only?.source));
}

/** A probe once for each operation that its route has. */
function* withVariants(upstream: Upstream, given: Iterable<Probe>): Generator<Probe> {
  for (const probe of given) {
    const operation = upstream.routes.match(probe.method, probe.segments.length > 0 ? probe.segments : [""])
      ?.route.value;
    const variants = operation && upstream.variants.get(operation);
    if (variants)
      for (const index of variants.keys())
        yield { ...probe, variant: { among: conditionsOf(variants), index } };
    else yield probe;
  }
}

/** The operation that an upstream takes a request for. Null if it blocks it as unmatched. */
function operationFor(
  upstream: Upstream,
  { method, segments, key, variant }: Probe,
  prefer?: (one: Operation) => boolean,
): Operation | null {
  const { name, operations, settings } = upstream;
  const named = (one: string, type: string): Operation =>
    operations.get(one) ?? undeclaredOperation(`${name}.${one}`, 0, type);
  if (settings.protocol === "mcp")
    return segments.join("") === "" ? named(key ?? ANYTHING, defaultTypeOf(key ?? "")) : null;
  const operation = upstream.routes.match(method, segments.length > 0 ? segments : [""])?.route.value;
  if (operation && operation === upstream.graphql)
    return graphqlOperation(upstream, key ?? `mutation.${ANYTHING}`);
  const variants = operation && upstream.variants.get(operation);
  // Once a route's conditions have changed, any of its operations could take the request.
  if (variants)
    return (
      (variant?.among === conditionsOf(variants)
        ? variants[variant.index]
        : variants.find((one) => prefer?.(one))) ?? operation
    );
  return operation ?? (settings.mode === "observe" ? upstream.unmatched : null);
}

/** Requests that between them show every way in which two upstreams can read the same request. */
function* probes(
  old: Upstream,
  now: Upstream,
  isStopped: (probe: Probe) => boolean,
  scope: string,
): Generator<Probe> {
  const keys = [
    ...old.operations.keys(),
    ...now.operations.keys(),
    scope.slice(scope.indexOf(".") + 1),
    undefined,
  ];
  const endpoint = old.settings.protocol === "http" ? old.settings.graphql?.path.slice(1).split("/") : [];
  for (const method of ["POST", "GET"])
    if (endpoint) for (const key of keys) yield { method, segments: endpoint, key };
  const methodsOf = (method: string): string[] =>
    method === "*" ? ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] : [method];
  const before = new Set(
    serviceAddress(old) === serviceAddress(now) ? routesOf(old).map((route) => JSON.stringify(route)) : [],
  );
  // A route that was there before and wins now, because another has gone, is found by that other's own sample.
  const others = routesOf(now)
    .filter((route) => !before.has(JSON.stringify(route)))
    .map((route) => ({ method: route.method, segments: rebase(now, old, sampleOf(route)) ?? [] }));
  for (const other of others) for (const method of methodsOf(other.method)) yield { ...other, method };
  // What no route matches, which observe mode forwards.
  for (const method of methodsOf("*")) yield { method, segments: [ANYTHING] };
  const deepest = Math.max(0, ...routesOf(now).map(({ segments }) => segments.length));
  for (const route of routesOf(old)) {
    const segments = sampleOf(route);
    // A rest matches at every depth, and a new route may cover only some of them.
    for (let depth = 0; route.segments.at(-1)?.rest && depth <= deepest + 1; depth++)
      for (const method of methodsOf(route.method))
        yield { method, segments: [...segments.slice(0, -1), ...Array<string>(depth).fill(ANYTHING)] };
    for (const method of methodsOf(route.method)) {
      if (!isStopped({ method, segments })) continue;
      yield { method, segments };
      for (const other of others) yield { method, segments: blend(segments, other.segments) };
    }
  }
}

/** An upstream once for each address that its calls can go to. */
function placesOf(upstream: Upstream): Upstream[] {
  return [upstream, ...[...upstream.hosts.values()].map(({ baseUrl }) => ({ ...upstream, baseUrl }))];
}

/** Says how a request that a kill stops under one policy would get past it under another, or null if none would. */
export function escapeFrom(kill: Coverage, before: Policy, after: Policy): string | null {
  const agent = kill.scope.replace(/^agent:/, "");
  const stops = ({ name }: Upstream, operation: Operation | null): boolean =>
    operation !== null &&
    covers(kill, {
      agent,
      upstream: name,
      subjects: [{ operation: operation.name, type: operation.type, formerly: operation.formerly }],
    });
  for (const old of [...before.upstreams.values()].flatMap(placesOf)) {
    const isStopped = (probe: Probe): boolean =>
      stops(
        old,
        operationFor(old, probe, (one) => stops(old, one)),
      );
    for (const now of [...after.upstreams.values()].flatMap(placesOf)) {
      const twin = before.upstreams.get(now.name);
      for (const probe of withVariants(old, probes(old, now, isStopped, kill.scope))) {
        const passes = (upstream: Upstream): Operation | null => {
          const segments = rebase(old, upstream, probe.segments);
          const operation =
            segments && operationFor(upstream, { ...probe, segments }, (one) => !stops(upstream, one));
          return stops(upstream, operation) ? null : operation;
        };
        const operation = isStopped(probe) && passes(now);
        // Another upstream that reached the same service already was never the kill's to stop.
        if (!operation || (twin && twin.name !== old.name && placesOf(twin).some(passes))) continue;
        return `a call that it stops as ${operationFor(old, probe)?.name} would pass as ${operation.name} (${operation.type})`;
      }
    }
  }
  return null;
}

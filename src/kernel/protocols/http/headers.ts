import type { UpstreamRequest } from "../../model/action/action.ts";
import { credentialNames } from "../../model/policy/destination.ts";
import { KEY_HEADERS, treatmentOf } from "../../model/policy/headers.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { type Refusal, refuse } from "../../model/refusal.ts";
import { quoted } from "../../model/text.ts";
import { SECOND } from "../../model/time.ts";
import { API_KEY_PREFIX } from "../../model/token/api-key.ts";

const MAX_WAIT = 45 * SECOND;

const WAIT = /^\s*wait\s*=\s*"?(\d+)"?\s*$/i;

/** How long `Prefer: wait=N` asks to be held, in milliseconds. */
export function preferredWait(headers: Headers): number {
  const seconds = (headers.get("prefer")?.split(",") ?? []).map((one) => Number(WAIT.exec(one)?.[1] ?? 0));
  return Math.min(MAX_WAIT, Math.max(0, ...seconds) * SECOND);
}

function withoutWait(prefer: string): string {
  const others = prefer.split(",").filter((preference) => !WAIT.test(preference));
  return others.join(",").trim();
}

function unlisted({ name: upstream, settings }: Upstream, name: string): Refusal {
  // An MCP call's digest covers no headers, so its upstream cannot bind one.
  const [treatment, others] =
    settings.protocol === "mcp"
      ? ["pass", "or drop; no rule or approver sees it"]
      : ["bind", "pass or drop, if it cannot change the action"];
  const line = `headers: { ${treatment}: [${name}] }`;
  return refuse(
    "bad_request",
    `The policy does not say what to do with the header ${quoted(name)}, and dropping it could change the action. ` +
      `Leave it out, or have an admin add "${line}" under upstreams.${upstream} (${others}).`,
  );
}

/** Sorts a request's headers into the bound and the passed, and drops the rest. */
export function sortHeaders(
  upstream: Upstream,
  headers: Headers,
): Pick<UpstreamRequest, "bound" | "passed"> | Refusal {
  const { settings } = upstream;
  const sorted: Pick<UpstreamRequest, "bound" | "passed"> = { bound: {}, passed: {} };
  const hopByHop = (headers.get("connection") ?? "").toLowerCase().split(/\s*,\s*/);
  const credentials = credentialNames(settings, "header");
  for (const [name, sent] of headers) {
    const value = name === "prefer" ? withoutWait(sent) : sent;
    const isKey =
      (KEY_HEADERS.includes(name) || name === settings.key_in?.header) && value.startsWith(API_KEY_PREFIX);
    if (isKey || credentials.includes(name) || (name === "prefer" && value === "")) continue;
    const treatment = treatmentOf(name, settings.headers);
    if (treatment === "bind" && hopByHop.includes(name)) {
      return refuse(
        "ambiguous_request",
        `The Connection header names "${name}", which is part of the action.`,
      );
    }
    if (treatment === "drop" || hopByHop.includes(name)) continue;
    if (treatment === null) return unlisted(upstream, name);
    sorted[treatment === "bind" ? "bound" : "passed"][name] = value;
  }
  return sorted;
}

import type { GatewayConnection } from "./connection.ts";
import { CountersignError } from "./refusal-error.ts";
import type { ClientOptions } from "./types.ts";
import { fetchAction, pollAction, pollReply } from "./waiting.ts";

const REDIRECTS = [301, 302, 303, 307, 308];

/** The key goes to the gateway and nowhere else, whatever host an SDK has built in. */
function routed(connection: GatewayConnection, { upstreams = {} }: ClientOptions, url: string): string {
  const { origin } = new URL(url);
  if (origin === connection.origin) return url;
  for (const [written, upstream] of Object.entries(upstreams)) {
    const base = new URL(written).href.replace(/\/+$/, "");
    const rest = url.slice(base.length);
    if (url.startsWith(base) && /^([/?]|$)/.test(rest)) return connection.baseUrl(upstream) + rest;
  }
  throw new TypeError(`NOT EXECUTED: ${origin} is not the gateway. Map it to an upstream under "upstreams".`);
}

function pendingAction({ headers }: Response): string | null {
  return headers.get("countersign-refusal") === "approval_pending" ? headers.get("countersign-action") : null;
}

/** The answer to a call that waits for people. `repeat` sends it under its action. */
async function answerOnceDecided(
  connection: GatewayConnection,
  id: string,
  signal: AbortSignal,
  repeat: () => Promise<Response>,
): Promise<Response> {
  const deadline = Date.now() + connection.timeout;
  for (;;) {
    const { run, status } = await pollAction(connection, id, { timeout: deadline - Date.now(), signal });
    // A repeat that overtook the gateway's own run could get a 429, and report a failure of a call that then runs.
    if (run && (status === "approved" || status === "executed")) {
      try {
        return await pollReply(connection, id, { timeout: deadline - Date.now(), signal });
      } catch (error) {
        // The repeat gets the refusal in its SDK's dialect, or recovers a lost reply.
        if (!(error instanceof CountersignError)) throw error;
      }
    }
    const reply = await repeat();
    // It waits again if its approval was withdrawn in between.
    if (!pendingAction(reply) || Date.now() >= deadline) return reply;
    await reply.body?.cancel();
  }
}

export async function waitingFetch(
  connection: GatewayConnection,
  options: ClientOptions,
  input: string | URL | Request,
  init?: RequestInit,
): Promise<Response> {
  const asked = new Request(typeof input === "string" ? new URL(input, connection.origin) : input, init);
  const url = routed(connection, options, asked.url);
  const { method, signal, redirect } = asked;
  const headers = new Headers(asked.headers);
  // fetch counts the bytes itself, and some versions of undici refuse a request that gives the length too.
  headers.delete("content-length");
  if (options.run && !headers.has("countersign-run")) headers.set("countersign-run", options.run);
  // Read once, so that the repeat has the same bytes even if the body was a stream.
  const body = asked.body && (await asked.arrayBuffer());
  const first = await connection.send(new Request(url, { method, headers, body, signal, redirect }));
  const id = pendingAction(first);
  if (!id) return first;

  await first.body?.cancel();
  await options.onPending?.(await fetchAction(connection, id, { signal }));
  // Naming the action keeps the repeat from opening a new one, whatever became of it.
  const named = new Headers(headers);
  named.set("countersign-action", id);
  const reply = await answerOnceDecided(connection, id, signal, () =>
    connection.send(new Request(url, { method, headers: named, body, signal, redirect: "manual" })),
  );
  const location = redirect === "follow" && REDIRECTS.includes(reply.status) && reply.headers.get("location");
  if (!location) return reply;

  // The next request is a call of its own, which must not claim that action.
  await reply.body?.cancel();
  const next = new URL(location, url);
  const again = reply.status >= 307 || (reply.status < 303 && method !== "POST") ? { method, body } : null;
  if (!again) headers.delete("content-type");
  if (next.origin === connection.origin)
    return waitingFetch(connection, options, next, { ...again, headers, signal });
  for (const name of ["authorization", "x-api-key"]) headers.delete(name);
  return fetch(next, { ...again, headers, signal });
}

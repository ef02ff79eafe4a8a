import { type Refusal, refuse } from "../model/refusal.ts";
import type { Outbound } from "./adapter.ts";

/** Each kind of binding that an adapter can use, by the method that the adapter needs of it. */
interface Bindings {
  fetch: Fetcher;
  send: SendEmail;
  list: R2Bucket;
}

const KINDS = { fetch: "service", send: "send_email", list: "R2" };

function offers<Method extends keyof Bindings>(value: unknown, method: Method): value is Bindings[Method] {
  return Object(value) === value && typeof Reflect.get(Object(value), method) === "function";
}

/** The binding that the upstream names, if any. It is wrapped, since an RPC stub seems to have every member, `refused` too. */
export function bindingOf<Method extends keyof Bindings>(
  { context: { env }, upstream: { settings } }: Outbound,
  method: Method,
): { binding: Bindings[Method] | null } | Refusal {
  const name = settings.protocol === "http" && settings.binding;
  if (!name) return { binding: null };
  const binding: unknown = Reflect.get(env, name);
  return offers(binding, method)
    ? { binding }
    : refuse("unavailable", `The gateway has no ${KINDS[method]} binding named ${name}.`);
}

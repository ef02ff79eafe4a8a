import type { CallerContext } from "../../../kernel/context.ts";
import { MINUTE } from "../../../kernel/model/time.ts";
import { logFault } from "../../../kernel/runtime/log.ts";
import { NOTE_KEY_USES } from "./index-writes.ts";

const MAX_REMEMBERED = 10_000;

/** When this isolate last wrote each key's use, so that one who polls costs a query a minute. */
const written = new Map<string, number>();

/** An agent's uses come from its receipts. Most requests of people and verifiers are reads, which have none. */
export function noteKeyUse({ caller, key, env, requestedAt, waitUntil }: CallerContext): void {
  if (caller.kind === "agent" || !key || requestedAt < (written.get(key.id) ?? 0) + MINUTE) return;
  if (written.size >= MAX_REMEMBERED) written.clear();
  written.set(key.id, requestedAt);
  const uses = JSON.stringify([[key.id, requestedAt]]);
  const write = async () => env.DB.prepare(NOTE_KEY_USES).bind(uses).run();
  waitUntil(write().catch((error) => logFault("key_use", error)));
}

import { type Client, Refused, route } from "../../../app/cli/client.ts";
import { fetchJwks } from "../../../app/cli/jwks.ts";
import { hashJson } from "../../../kernel/model/hash.ts";
import { parseJsonBytes } from "../../../kernel/model/json/parse.ts";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import type { TrustedKeys } from "../../../kernel/model/token/signing.ts";
import { checkAuthenticity } from "../model/authenticity.ts";
import type { AuthenticityTask, CallEvidence, EvidencePage, Task } from "../model/evidence.ts";
import { readPayload } from "../model/payload.ts";
import type { AuthenticityResult, IntegrityResult } from "../model/verdict.ts";
import { independentHash } from "./independent-hash.ts";
import { judgeProse, type ProseReviewer } from "./prose-reviewer.ts";

export interface PhaseContext {
  client: Client;
  /** The gateway's keys, if they are pinned. Otherwise it is asked for them with each task. */
  keys?: TrustedKeys;
  reviewer?: ProseReviewer;
}

async function* evidenceOf(client: Client, workId: string): AsyncGenerator<CallEvidence> {
  let cursor: string | undefined;
  do {
    const page = await client.get<EvidencePage>(route`/work/${workId}/evidence`, { cursor });
    yield* page.items;
    cursor = page.next ?? undefined;
  } while (cursor);
}

async function lookUp(client: Client, workId: string, receiptId: string): Promise<Receipt | null> {
  // A claim's text goes into a path, where ".." would name another route.
  if (!/^\w+$/.test(receiptId)) return null;
  return client.get<Receipt>(route`/work/${workId}/receipts/${receiptId}`).catch((error) => {
    if (error instanceof Refused && error.code === "not_found") return null;
    throw error;
  });
}

async function authenticity(
  context: PhaseContext,
  task: AuthenticityTask,
  bytes: Uint8Array,
): Promise<AuthenticityResult> {
  const { client, reviewer } = context;
  const json = parseJsonBytes(bytes, "The payload");
  // Hashed again, since the bytes could have changed after phase 1.
  const computed_hash = isRefusal(json) ? null : hashJson(json.value);
  const read = isRefusal(json) ? { problem: "The payload is not JSON." } : readPayload(json.value);
  if ("problem" in read) {
    const failures = {
      count: 1,
      first: [{ code: "malformed_payload", message: "The payload is not well formed." }],
    };
    return {
      phase: 2,
      computed_hash,
      receipts_checked: 0,
      failures,
      flags: { count: 0, first: [] },
      prose: null,
    };
  }
  const { calls, receipts, failures, flags } = await checkAuthenticity({
    task,
    payload: read.payload,
    keys: context.keys ?? (await fetchJwks(client)),
    evidence: evidenceOf(client, task.work_id),
    lookUp: (receiptId) => lookUp(client, task.work_id, receiptId),
  });
  // Nothing that a reviewer says could change a failed check, so it is not asked.
  const prose = reviewer && failures.count === 0 ? await judgeProse(reviewer, read.payload, calls) : null;
  return { phase: 2, computed_hash, receipts_checked: receipts, failures, flags, prose };
}

export async function runPhase(
  context: PhaseContext,
  task: Task,
): Promise<IntegrityResult | AuthenticityResult> {
  const stored = await context.client.fetch(route`/gate/v1/work/${task.work_id}/payload`);
  const bytes = new Uint8Array(await stored.arrayBuffer());
  return task.phase === 1
    ? { phase: 1, computed_hash: await independentHash(bytes) }
    : authenticity(context, task, bytes);
}

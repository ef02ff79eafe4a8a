import { randomBytes } from "node:crypto";
import { ask, type CallerContext } from "../../kernel/context.ts";
import { hashBytes, hashJson } from "../../kernel/model/hash.ts";
import { newHomedId } from "../../kernel/model/ids.ts";
import { parseJson } from "../../kernel/model/json/parse.ts";
import { isJsonObject, type Json } from "../../kernel/model/json/value.ts";
import { isRefusal, type Refusal } from "../../kernel/model/refusal.ts";
import { logFault } from "../../kernel/runtime/log.ts";
import { type Payload, payloadSource, readPayload } from "./model/payload.ts";
import { findWork } from "./reads.ts";
import { dropPayload, noteItems, saveSubmittedPayload } from "./shard/submissions.ts";
import type { Submitted } from "./shard/submit.ts";
import type { Work } from "./shard/works.ts";

/** The seed itself is in this reply and nowhere else. */
export async function startWork(context: CallerContext): Promise<{ work: Work; seed: string } | Refusal> {
  const { id: agent, shard } = context.caller;
  const seed = randomBytes(32).toString("hex");
  const facts = {
    id: newHomedId("work", shard),
    agent,
    session: context.session?.id,
    seedHash: hashBytes(seed),
  };
  const work = await ask(context, shard, "startWork", facts);
  return isRefusal(work) ? work : { work, seed };
}

interface Format {
  problem: string | null;
  payload: Payload | null;
  payloadHash: string | null;
}

/** The part of phase 0 that needs no state. */
function checkFormat(submission: Json): Format {
  const { payload: given, payload_hash: claimed } = isJsonObject(submission) ? submission : {};
  const payloadHash = typeof claimed === "string" && /^sha256:[0-9a-f]{64}$/.test(claimed) ? claimed : null;
  const failed = (problem: string): Format => ({ problem, payload: null, payloadHash });
  const read = readPayload(given);
  if ("problem" in read) return failed(read.problem);
  if (!payloadHash)
    return failed("The payload_hash is missing, or is not sha256: and 64 lower-case hex digits.");
  const computed = hashJson(given);
  if (computed !== payloadHash)
    return failed(`The payload_hash does not match. The payload's canonical JSON has the hash ${computed}.`);
  return { problem: null, payload: read.payload, payloadHash };
}

/** Phase 0. `text` is the request's body. One that is not JSON is no submission, and leaves the work open. */
export async function submitWork(
  context: CallerContext,
  workId: string,
  text: string,
  idempotencyKey: string | null,
): Promise<Submitted | Refusal> {
  const json = parseJson(text || "{}", "The body");
  if (isRefusal(json)) return json;
  const work = await findWork(context, workId);
  if (isRefusal(work)) return work;
  const { id: agent, shard } = context.caller;
  const { problem, payload, payloadHash } = checkFormat(json.value);
  const seedHash = payload && hashBytes(payload.continuity_seed);

  // Stored before the shard hears of it, so that no verifier is sent for bytes that are not there yet.
  const [database, key] = [context.env.DB, { workId, submission: context.id }];
  const willPass = payload && work.phases.length === 0 && seedHash === work.seedHash;
  if (willPass) await saveSubmittedPayload(database, key, payloadSource(text));
  const recycled = willPass ? await noteItems(database, { agent, workId }, payload) : { count: 0, first: [] };

  const facts = {
    id: context.id,
    payloadHash,
    recycled,
    isEmpty: payload?.claims.length === 0,
    idempotencyKey: idempotencyKey && hashBytes(idempotencyKey),
  };
  const submitted = await ask(context, shard, "submitWork", { workId, agent, facts, problem, seedHash });
  if (willPass && (isRefusal(submitted) || submitted.work.submission?.id !== context.id))
    await dropPayload(database, key);
  if (!isRefusal(submitted) && submitted.work.attestation) {
    // The submission has been recorded, so this must not make it look as if it had not. An alarm job retries.
    await ask(context, shard, "publishWorkRecords", null).catch((error) => logFault("work.record", error));
  }
  return submitted;
}

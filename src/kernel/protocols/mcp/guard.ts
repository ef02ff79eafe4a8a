import type { CallerContext } from "../../context.ts";
import { guardOf, jsonOf, type ReplyGuard, withheldReply } from "../../facts/reply-guard.ts";
import { HIDDEN, hideMembers } from "../../model/json/paths.ts";
import { isJsonObject, type Json, type JsonObject, keepMembers } from "../../model/json/value.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { refuse } from "../../model/refusal.ts";
import { toolError } from "./refusal-reply.ts";
import { sealJson, unsealJson } from "./seal.ts";

/** The members of a result that hold what a tool, a resource or a prompt gives. */
const LISTS = ["content", "contents", "messages"];

function blocksOf(result: JsonObject): Json[] {
  return LISTS.flatMap((name) => result[name] ?? []);
}

/** A result's `structuredContent`, else its text as JSON. Undefined if it has neither. */
export function jsonOfResult(result: JsonObject): Json | undefined {
  if (result.structuredContent !== undefined) return result.structuredContent;
  const texts = blocksOf(result).flatMap((block) =>
    isJsonObject(block) && typeof block.text === "string" ? block.text : [],
  );
  return jsonOf(texts.join(""));
}

type Hiding = (value: Json) => Json;

/** Undefined if it holds anything but JSON text, since that could show what is hidden. */
function hiddenBlock(block: Json, hidden: Hiding): Json | undefined {
  if (!isJsonObject(block)) return undefined;
  const { _meta, ...kept } = block;
  const nested = ["resource", "content"].find((name) => name in kept);
  if (nested) {
    const inner = hiddenBlock(kept[nested] ?? null, hidden);
    return inner === undefined ? undefined : { ...kept, [nested]: inner };
  }
  const json = typeof kept.text === "string" ? jsonOf(kept.text) : undefined;
  return json === undefined ? undefined : { ...kept, text: JSON.stringify(hidden(json)) };
}

/**
 * SDKs give a value that is not an object as `{result: value}`, and as text without that wrapper. A path may
 * have been written for either form, so it applies to both.
 */
function hiddenResult(result: JsonObject, paths: string[][]): JsonObject | null {
  const { structuredContent: given } = result;
  const wrapped = isJsonObject(given) && Object.keys(given).length === 1 ? given.result : undefined;
  const inner = paths.flatMap(([first, ...rest]) =>
    wrapped !== undefined && first === "result" ? [rest] : [],
  );
  const hidden: Hiding = (value) =>
    inner.some((path) => path.length === 0) ? HIDDEN : hideMembers(value, [...paths, ...inner]);
  const shown = keepMembers(result, (key) =>
    ["resultType", "isError", "ttlMs", "cacheScope", "description"].includes(key),
  );
  if (wrapped !== undefined) {
    const json = typeof wrapped === "string" ? jsonOf(wrapped) : undefined;
    shown.structuredContent = { result: json === undefined ? hidden(wrapped) : JSON.stringify(hidden(json)) };
  } else if (given !== undefined) shown.structuredContent = hidden(given);
  for (const name of LISTS.filter((one) => one in result)) {
    const blocks = [result[name] ?? []].flat().map((block) => hiddenBlock(block, hidden));
    if (blocks.includes(undefined)) return null;
    shown[name] = blocks.filter((block) => block !== undefined);
  }
  return shown;
}

/** A message or a task, with the members hidden in its error's data. */
export function withHiddenError(guard: ReplyGuard | null, holder: JsonObject): JsonObject {
  const { error } = holder;
  return guard?.hides && isJsonObject(error) && error.data !== undefined
    ? { ...holder, error: { ...error, data: hideMembers(error.data, guard.hide) } }
    : holder;
}

/** A final result as its agent may see it. One that cannot be read for what is hidden becomes a notice. */
export function withHidden({ hides, hide }: ReplyGuard, result: JsonObject, origin: string): JsonObject {
  const shown = hides ? hiddenResult(result, hide) : result;
  if (shown) return shown;
  const failure = refuse(
    "forbidden",
    "The tool reported an error. Its text is withheld: the policy hides some members of its results, and this one is not JSON.",
    { lead: "FAILED" },
  );
  return toolError(
    result.isError === true ? failure : withheldReply("not all of it is JSON"),
    origin,
    "resultType" in result,
  );
}

/** Teaches what a final result teaches, and then gives what the agent may see of it. */
export async function guardResult(
  guard: ReplyGuard | null,
  receiptId: string,
  result: JsonObject,
  origin: string,
): Promise<JsonObject> {
  if (!guard) return result;
  await guard.teach(receiptId, result.isError === true ? "nothing" : { reply: jsonOfResult(result) });
  return withHidden(guard, result, origin);
}

/** The call that a result answers, where it comes on another request than the call's own. */
export interface EarlierCall {
  receiptId: string;
  operation: string;
  type: string;
}

/** The call's request is no longer at hand, so `remember` fails where it reads that. */
export function earlierGuard(context: CallerContext, { operation, type }: EarlierCall): ReplyGuard | null {
  const facts = {
    method: "tools/call",
    path: {},
    query: {},
    headers: {},
    body: null,
    unreadable: "the result came apart from its call",
  };
  return guardOf(context, [
    { operation, type, target: null, amount: null, known: true, sensitivity: 0, summary: null, facts },
  ]);
}

const GUARDED_ID = "countersign:";

/**
 * In a session a result can come on a resumed stream, or on another call that reuses the id. So a guarded call
 * goes out under an id that says which call it is, and that no client can make.
 */
export function guardedId(
  context: CallerContext,
  upstream: Upstream,
  call: EarlierCall & { id: Json },
): string {
  return GUARDED_ID + sealJson(context, upstream, "call", call);
}

/** Undefined for a client's own id, and null for one that was made for another caller. */
export function openGuardedId(
  context: CallerContext,
  upstream: Upstream,
  id: Json | undefined,
): (EarlierCall & { id: Json }) | null | undefined {
  return typeof id === "string" && id.startsWith(GUARDED_ID)
    ? unsealJson(context, upstream, "call", id.slice(GUARDED_ID.length))
    : undefined;
}

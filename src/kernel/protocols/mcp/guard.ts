import { jsonOf, type ReplyGuard, withheldReply } from "../../facts/reply-guard.ts";
import { hideMembers } from "../../model/json/paths.ts";
import { isJsonObject, type Json, type JsonObject, keepMembers } from "../../model/json/value.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { refuse } from "../../model/refusal.ts";
import { toolError } from "./refusal-reply.ts";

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

/** Undefined if it holds anything but JSON text, since that could show what is hidden. */
function hiddenBlock(block: Json, paths: string[][]): Json | undefined {
  if (!isJsonObject(block)) return undefined;
  const { _meta, ...kept } = block;
  const nested = ["resource", "content"].find((name) => name in kept);
  if (nested) {
    const inner = hiddenBlock(kept[nested] ?? null, paths);
    return inner === undefined ? undefined : { ...kept, [nested]: inner };
  }
  const json = typeof kept.text === "string" ? jsonOf(kept.text) : undefined;
  return json === undefined ? undefined : { ...kept, text: JSON.stringify(hideMembers(json, paths)) };
}

function hiddenResult(result: JsonObject, paths: string[][]): JsonObject | null {
  const shown = keepMembers(result, (key) =>
    ["resultType", "isError", "ttlMs", "cacheScope", "description"].includes(key),
  );
  if (result.structuredContent !== undefined)
    shown.structuredContent = hideMembers(result.structuredContent, paths);
  for (const name of LISTS.filter((one) => one in result)) {
    const blocks = [result[name] ?? []].flat().map((block) => hiddenBlock(block, paths));
    if (blocks.includes(undefined)) return null;
    shown[name] = blocks.filter((block) => block !== undefined);
  }
  return shown;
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

/** Whether any of a server's results need the call that they answer, which a resumed stream does not say. */
export function hasGuardedTools({ operations }: Upstream): boolean {
  return [...operations.values()].some(({ hide, remember }) => hide.length + remember.size > 0);
}

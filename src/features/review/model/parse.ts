import { Buffer } from "node:buffer";
import { fieldValue } from "../../../kernel/model/action/fields.ts";
import { MAX_REVIEWERS } from "../../../kernel/model/independence.ts";
import { memberSources } from "../../../kernel/model/json/members.ts";
import { MAX_JSON_DEPTH, parseJson } from "../../../kernel/model/json/parse.ts";
import { isJsonObject, type JsonObject } from "../../../kernel/model/json/value.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { placeOf } from "./differences.ts";
import { MAX_EVENTS, MAX_EVIDENCE } from "./packet.ts";

export const MAX_PACKET_BYTES = 8 * 1024 * 1024;

/** A request's body may itself be as deep as any JSON, and lies up to six levels down. */
const MAX_PACKET_DEPTH = MAX_JSON_DEPTH + 6;

const MAX_ITEMS = { evidence: MAX_EVIDENCE, reviewers: MAX_REVIEWERS, "monitoring.events": MAX_EVENTS };

/** The top-level member in which a cut text ends. */
function memberAt(head: string): string | null {
  let last = "";
  for (const { key } of memberSources(head)) last = key;
  const name = parseJson(last, "The key");
  return isRefusal(name) ? null : String(name.value);
}

/** Refuses only what cannot be reviewed at all. `what` names the input, as in "The packet". */
export function parsePacket(text: string, what: string): { packet: JsonObject } | Refusal {
  if (Buffer.byteLength(text) > MAX_PACKET_BYTES) {
    const member = memberAt(
      Buffer.from(text.slice(0, MAX_PACKET_BYTES)).toString("utf8", 0, MAX_PACKET_BYTES),
    );
    const place = member === null ? "" : `, which it reaches in ${placeOf([member])}`;
    return refuse("too_large", `${what} is larger than the limit of ${MAX_PACKET_BYTES} bytes${place}.`);
  }
  const json = parseJson(text, what, { depth: MAX_PACKET_DEPTH });
  if (isRefusal(json)) return json;
  const packet = json.value;
  if (!isJsonObject(packet)) return refuse("bad_request", `${what} must be a JSON object at its top level.`);
  for (const [place, most] of Object.entries(MAX_ITEMS)) {
    const list = fieldValue(packet, place);
    if (Array.isArray(list) && list.length > most)
      return refuse("too_large", `${what} has ${list.length} items in ${place}, and the limit is ${most}.`);
  }
  return { packet };
}

import { numberText } from "../../model/json/number.ts";
import { isJsonObject, type Json, type JsonObject } from "../../model/json/value.ts";
import {
  CAPABILITIES_KEY,
  decodeHeader,
  isStateless,
  nameOf,
  VERSION_HEADER,
  VERSION_KEY,
} from "../../model/mcp.ts";
import type { Refusal } from "../../model/refusal.ts";
import { quoted } from "../../model/text.ts";
import { protocolFault } from "./faults.ts";
import type { ClientRequest } from "./message.ts";

function mismatch(header: string, what: string): Refusal {
  const detail = `The header ${quoted(header)} must repeat ${what}.`;
  return protocolFault("headerMismatch", detail, { code: "ambiguous_request" });
}

function holds(value: Json | undefined, text: string): boolean {
  if (isJsonObject(value)) return Object.values(value).some((member) => holds(member, text));
  if (typeof value === "number" || JSON.isRawJSON(value)) return numberText(value) === text;
  return (typeof value === "string" || typeof value === "boolean") && String(value) === text;
}

function revisionFault({ _meta }: JsonObject, revision: string | null): Refusal | null {
  const meta = isJsonObject(_meta) ? _meta : {};
  if (!isStateless(revision) && meta[VERSION_KEY] === undefined) return null;
  if (typeof meta[VERSION_KEY] !== "string" || !isJsonObject(meta[CAPABILITIES_KEY]))
    return protocolFault("invalidParams", `params._meta must hold ${VERSION_KEY} and ${CAPABILITIES_KEY}.`);
  return meta[VERSION_KEY] === revision ? null : mismatch(VERSION_HEADER, "the revision in params._meta");
}

/** The body is what is judged. Something behind the gateway may go by the headers, so they must say the same. */
export function mirrorFault({ id, method, params = {} }: ClientRequest, headers: Headers): Refusal | null {
  const revision = headers.get(VERSION_HEADER);
  const fault = id === undefined ? null : revisionFault(params, revision);
  if (fault) return fault;
  const isRequired = id !== undefined && isStateless(revision);
  const [sentMethod, sentName] = [headers.get("mcp-method"), headers.get("mcp-name")];
  if (sentMethod === null ? isRequired : sentMethod !== method) return mismatch("mcp-method", "the method");
  const name = nameOf(method, params);
  if (sentName === null ? isRequired && name !== undefined : decodeHeader(sentName) !== name)
    return mismatch("mcp-name", "the name in the body");
  for (const [header, value] of headers) {
    if (!header.startsWith("mcp-param-")) continue;
    const text = decodeHeader(value);
    if (text === null || !holds(params.arguments, text))
      return mismatch(header, "one of the call's arguments");
  }
  return null;
}

import { Buffer } from "node:buffer";
import { credentialNames } from "../../model/policy/destination.ts";
import { KEY_HEADERS } from "../../model/policy/headers.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { type Refusal, refuse } from "../../model/refusal.ts";
import { quoted, visible } from "../../model/text.ts";
import { API_KEY_PREFIX } from "../../model/token/api-key.ts";
import { withoutPairs } from "./agent-credentials.ts";

const KEY_BEARER = /^Bearer (cs_[\w.-]+)$/;
/** A workload's own token. */
const JWT_BEARER = /^bearer +(ey[\w-]+\.[\w-]+\.[\w-]+) *$/i;

function fromAuthorization(value: string): string[] {
  const aws = /^AWS4-[\w-]+ +Credential=([^/]+)\//.exec(value.trim())?.[1];
  if (aws || value.trim().startsWith(API_KEY_PREFIX)) return [aws ?? value];
  const [, scheme = "", credentials = ""] = /^(?:([\w-]+) +)?(\S+)$/.exec(value.trim()) ?? [];
  if (/^basic$/i.test(scheme) && !credentials.startsWith(API_KEY_PREFIX))
    return Buffer.from(credentials, "base64").toString().split(":");
  // Bearer, token, Bot, ApiKey, `Token token=…` or `key=…`.
  return [credentials.replace(/^\w+="?|"$/g, "")];
}

/** The caller's key, wherever its SDK put it. */
export function presentedKey(headers: Headers): string | Refusal {
  const [authorization, apiKey] = [headers.get("authorization") ?? "", headers.get("x-api-key")];
  const usual = apiKey === null && KEY_BEARER.exec(authorization)?.[1];
  if (usual) return usual;
  const offered = [...authorization.split(",").flatMap(fromAuthorization), ...(apiKey?.split(",") ?? [])];
  const [key, other] = new Set(
    offered.map((one) => one.trim()).filter((one) => one.startsWith(API_KEY_PREFIX)),
  );
  if (other) return refuse("unknown_caller", "The request carries two different Countersign keys. Send one.");
  return (
    key ??
    JWT_BEARER.exec(authorization)?.[1] ??
    refuse(
      "unknown_caller",
      `The request carries no Countersign key. Send "Authorization: Bearer ${API_KEY_PREFIX}…".`,
    )
  );
}

/** A place other than the usual ones where a request has its key. */
export type KeyPlace = { header: string } | { query: string };

/** For a request with no key in the usual places: moves one from any other header or query parameter to there. */
export function moveKey(
  sent: Headers,
  query: string,
): { headers: Headers; query: string; place: KeyPlace } | null {
  const isKey = ([, value]: [string, string]): boolean => /^([\w-]+ +)?cs_\w+$/.test(value);
  const [header, parameter] = [[...sent].find(isKey), [...new URLSearchParams(query)].find(isKey)];
  const [name, value] = header ?? parameter ?? [];
  if (!name || !value) return null;
  const headers = new Headers(sent);
  if (header) headers.delete(name);
  headers.set("authorization", `Bearer ${value.slice(value.indexOf(API_KEY_PREFIX))}`);
  return header
    ? { headers, query, place: { header: name } }
    : { headers, query: withoutPairs(query, [name]), place: { query: name } };
}

/** A key in a URL ends up in logs, and one in an unknown header may have been meant for the service. */
export function keyPlaceFault({ name, settings }: Upstream, place: KeyPlace): Refusal | null {
  const [kind, where] =
    "header" in place ? (["header", place.header] as const) : (["query", place.query] as const);
  const known = [...credentialNames(settings, kind), ...(kind === "header" ? KEY_HEADERS : [])];
  if (known.includes(where) || settings.key_in?.[kind] === where) return null;
  return refuse(
    "bad_request",
    `The key is in the ${kind === "header" ? "header" : "query parameter"} ${quoted(where)}. Send it in Authorization, or have an admin add "key_in: { ${kind}: ${visible(where)} }" under upstreams.${name}.`,
  );
}

import { Buffer } from "node:buffer";
import * as z from "zod";
import { validate } from "../../app/validate.ts";
import { hashJson } from "../../kernel/model/hash.ts";
import { parseJsonBytes } from "../../kernel/model/json/parse.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { quoted } from "../../kernel/model/text.ts";
import { SECOND } from "../../kernel/model/time.ts";
import { clientMetadataSchema, hostName, type OAuthClient } from "./clients.ts";

const MAX_DOCUMENT_BYTES = 16 * 1024;
const FETCH_WITHIN = 5 * SECOND;

/** A name with a dot, whose last label is neither a number nor kept for private networks. */
const PUBLIC_NAME = /\.(?!(?:localhost|local|internal|arpa)$)[a-z][a-z0-9-]*$/;

const documentSchema = clientMetadataSchema.extend({
  client_id: z.string(),
  token_endpoint_auth_method: z.string().default("none"),
  token_endpoint_auth_methods_supported: z.array(z.string()).default([]),
  client_secret: z.never({ error: "may not be published" }).optional(),
});

/** Null unless the id is an HTTPS URL at a public name, with a path, and in its one normal spelling. */
export function documentUrl(clientId: string): URL | null {
  const url = clientId.length <= 500 ? URL.parse(clientId) : null;
  if (url?.protocol !== "https:" || url.pathname === "/" || !PUBLIC_NAME.test(url.hostname)) return null;
  return clientId === url.origin + url.pathname + url.search ? url : null;
}

/** The body, or why there is none. */
async function download(url: URL): Promise<Uint8Array | string> {
  const response = await fetch(url, {
    headers: { Accept: "application/json", "User-Agent": "countersign" },
    redirect: "manual",
    signal: AbortSignal.timeout(FETCH_WITHIN),
  });
  if (response.status !== 200) {
    await response.body?.cancel();
    return `its server answered ${response.status}`;
  }
  let bytes = Buffer.alloc(0);
  for await (const chunk of response.body ?? []) {
    if (bytes.byteLength + chunk.byteLength > MAX_DOCUMENT_BYTES)
      return `it is larger than ${MAX_DOCUMENT_BYTES} bytes`;
    bytes = Buffer.concat([bytes, chunk]);
  }
  return bytes;
}

/** A client ID metadata document. It is fetched only for a signed-in person, never for a stranger. */
export async function documentClient(url: URL): Promise<OAuthClient | Refusal> {
  const unusable = (cause: string): Refusal =>
    refuse("bad_request", `The host's metadata at ${quoted(url.href)} cannot be used: ${cause}.`);
  const bytes = await download(url).catch(() => "it could not be fetched");
  if (typeof bytes === "string") return unusable(bytes);
  const json = parseJsonBytes(bytes, "It");
  if (isRefusal(json)) return unusable("it is not JSON");
  const read = validate(documentSchema, json.value);
  if (!("value" in read)) return unusable(read.problems);
  const document = read.value;
  if (document.client_id !== url.href) return unusable("its client_id is not its own URL");
  if (
    ![document.token_endpoint_auth_method, ...document.token_endpoint_auth_methods_supported].includes("none")
  )
    return unusable('its token_endpoint_auth_method is not "none"');
  const host = { id: hashJson(url.href), name: hostName(document.client_name || url.host) };
  return { host, redirects: document.redirect_uris, site: url.host };
}

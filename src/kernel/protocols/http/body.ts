import type { UpstreamRequest } from "../../model/action/action.ts";
import { collectFields, type Doubts, parseForm } from "../../model/action/form.ts";
import { parseJson, parseJsonBytes } from "../../model/json/parse.ts";
import type { Json } from "../../model/json/value.ts";
import { isRefusal, type Refusal, refuse } from "../../model/refusal.ts";
import { decodeUtf8, quoted } from "../../model/text.ts";
import { DECODERS } from "./encoding.ts";
import { partValue, readMultipart } from "./multipart.ts";

export interface ParsedBody {
  value: Json;
  /** Why there is no value. A rule that reads the body is then an error. */
  unreadable: string | null;
}

export const unreadable = (why: string): ParsedBody => ({ value: null, unreadable: why });

export function decompress(
  bytes: Uint8Array,
  contentEncoding: string | null | undefined,
  limit: number,
): Uint8Array | ParsedBody | Refusal {
  const encoding = contentEncoding?.toLowerCase() || "identity";
  if (encoding === "identity") return bytes;
  const decompressor = DECODERS.get(encoding)?.whole;
  if (!decompressor) return unreadable(`its Content-Encoding is ${quoted(encoding)}`);
  try {
    return decompressor(bytes, { maxOutputLength: limit });
  } catch (error) {
    return error instanceof RangeError
      ? refuse("too_large", `Decompressed, the body is larger than the limit of ${limit} bytes.`)
      : refuse("bad_request", `The body is not valid ${encoding}.`);
  }
}

function readForm(bytes: Uint8Array, doubts: Doubts): ParsedBody | Refusal {
  let text: string;
  try {
    text = decodeUtf8(bytes);
  } catch {
    return unreadable("it is not valid UTF-8");
  }
  // What `curl -d '{…}'` sends. Some servers read it as JSON all the same.
  if (/^\s*[{[]/.test(text)) {
    return unreadable('it looks like JSON but is labelled as a form; send "Content-Type: application/json"');
  }
  const form = parseForm(text, "The body", doubts);
  return isRefusal(form) ? form : { ...form, unreadable: null };
}

/** Parses a body for the rules. The bytes that are forwarded stay as they came. */
export function parseBody(request: UpstreamRequest, limit: number, doubts: Doubts): ParsedBody | Refusal {
  const { body, bound } = request;
  if (body.byteLength === 0) return { value: {}, unreadable: null };
  const multipart = readMultipart(request);
  if (isRefusal(multipart)) return multipart;
  if (multipart) {
    const fields = multipart.parts.map((part): [string, Json] => [part.name, partValue(part)]);
    const form = collectFields(fields, "The body", doubts);
    return isRefusal(form) ? form : { ...form, unreadable: null };
  }
  const [type = "", ...parameters] = (bound["content-type"] ?? "").toLowerCase().split(/\s*;\s*/);
  if (type === "") return unreadable("it has no Content-Type");
  if (bound["content-type"]?.replace(/"[^"]*"/g, "").includes(",")) {
    return refuse("ambiguous_request", "The request has more than one Content-Type.");
  }
  const isJson = /^(application|text)\/(([\w.+-]+\+)?json|x-amz-json-1\.[01])$/.test(type);
  if (!isJson && type !== "application/x-www-form-urlencoded")
    return unreadable(`its type is ${quoted(type)}`);
  const charset = parameters.find(
    (one) => /^charset\s*=/.test(one) && !/=\s*"?(utf-?8|us-ascii)"?$/.test(one),
  );
  if (charset) return unreadable(`it has ${quoted(charset)}, and only UTF-8 is read`);

  const bytes = decompress(body, bound["content-encoding"], limit);
  if (!(bytes instanceof Uint8Array)) return bytes;
  if (!isJson) return readForm(bytes, doubts);
  const json = parseJsonBytes(bytes, "The body");
  return isRefusal(json) ? json : { ...json, unreadable: null };
}

/** As bulk APIs take it, and as some clients label it: one JSON text on each of several lines. */
export function isJsonLines({ body, bound }: UpstreamRequest, limit: number): boolean {
  const bytes = decompress(body, bound["content-encoding"], limit);
  if (!(bytes instanceof Uint8Array) || !/json/i.test(bound["content-type"] ?? "")) return false;
  const lines = new TextDecoder()
    .decode(bytes)
    .split("\n")
    .filter((line) => line.trim() !== "");
  return lines.length > 1 && lines.every((line) => !isRefusal(parseJson(line, "A line")));
}

import { Buffer, isAscii, isUtf8 } from "node:buffer";
import type { UpstreamRequest } from "../../model/action/action.ts";
import { MAX_FORM_FIELDS } from "../../model/action/form.ts";
import { hashBytes } from "../../model/hash.ts";
import type { Json } from "../../model/json/value.ts";
import { isRefusal, type Refusal, refuse } from "../../model/refusal.ts";
import { quoted } from "../../model/text.ts";

export const MULTIPART = "multipart/form-data";
const MAX_PART_HEAD = 8192;

/** These all read ASCII as UTF-8 does. */
const LIKE_ASCII = String.raw`(?:us-)?ascii|iso-?8859[-_]\d+|latin-?1|(?:windows-|cp)125\d`;
const ONE_BYTE_CHARSET = new RegExp(`^(${LIKE_ASCII})$`, "i");
const CHARSET = String.raw`(?:;\s*charset="?(?:utf-8|(${LIKE_ASCII}))"?\s*)?`;
const TYPE = new RegExp(
  String.raw`^multipart/form-data\s*${CHARSET};\s*boundary=("?)([\w'()+,./:=?-]{1,70})\2\s*${CHARSET}$`,
  "i",
);
const VALUE = String.raw`("[^"\\]*"|[\w.-]+)`;
const DISPOSITION = new RegExp(
  String.raw`^form-data; ?name=${VALUE}(?:; ?filename=${VALUE}(?:; ?filename\*=utf-8''[\w.%-]+)?)?$`,
  "i",
);
/** A lenient server would take a `name=` inside the file's name for the part's, so that has no `=`. */
const FILENAME_FIRST = /^form-data(; ?filename="[^"\\=]*")(; ?name="[^"\\]*")$/i;
/** Any other header could tell a server to decode or name the part in a way that the rules did not. */
const HEADER =
  /^(content-disposition|content-type|content-length|content-transfer-encoding|content-id|content-description|content-language|content-md5|mime-version): *([^\r\n]*)$/i;

export interface Part {
  name: string;
  filename: string | null;
  type: string | null;
  /** Its headers and content, without any boundary. */
  bytes: Buffer;
  content: Buffer;
}

export interface Multipart {
  boundary: string;
  parts: Part[];
  /** What stands before the first boundary and after the last. Servers ignore it. */
  preamble: Buffer;
  epilogue: Buffer;
}

const unclear = (problem: string): Refusal => refuse("ambiguous_request", `The multipart body ${problem}.`);
const unquote = (value: string): string => value.replace(/^"|"$/g, "");

function readPart(bytes: Buffer): Part | Refusal {
  const end = bytes.subarray(0, MAX_PART_HEAD).indexOf("\r\n\r\n");
  if (end === -1 || !isUtf8(bytes.subarray(0, end)))
    return unclear("has a part whose headers cannot be read");
  const headers = new Map<string, string>();
  for (const line of bytes.toString("utf8", 0, end).split("\r\n")) {
    const [, name, value = ""] = HEADER.exec(line) ?? [];
    if (!name || headers.has(name.toLowerCase())) return unclear(`has the part header ${quoted(line)}`);
    headers.set(name.toLowerCase(), value);
  }
  const content = bytes.subarray(end + 4);
  const disposition = headers.get("content-disposition") ?? "";
  const [, name, filename] = DISPOSITION.exec(disposition.replace(FILENAME_FIRST, "form-data$2$1")) ?? [];
  if (name === undefined) return unclear(`has a part with the Content-Disposition ${quoted(disposition)}`);
  if (!/^(binary|[78]bit)$/i.test(headers.get("content-transfer-encoding") ?? "binary"))
    return unclear("has a part with a Content-Transfer-Encoding");
  if (Number(headers.get("content-length") ?? content.length) !== content.length)
    return unclear("has a part whose Content-Length is wrong");
  const type = headers.get("content-type") ?? null;
  const charset = /charset\s*=\s*"?([^";\s]*)/i.exec(type ?? "")?.[1] ?? "utf-8";
  const isPlain =
    /^(utf-?8|us-ascii)$/i.test(charset) || (ONE_BYTE_CHARSET.test(charset) && isAscii(content));
  const setsCharset = unquote(name) === "_charset_" && !/^utf-?8$/i.test(content.toString());
  if (
    setsCharset ||
    (filename === undefined &&
      (!isPlain || /^multipart\//i.test(type ?? "") || (type?.match(/charset/gi)?.length ?? 0) > 1))
  )
    return unclear("has a field that is not plain UTF-8");
  return {
    name: unquote(name),
    filename: filename === undefined ? null : unquote(filename),
    type,
    bytes,
    content,
  };
}

/** A lenient server takes text with headers for a part, even outside the boundaries. */
function isComment(text: Buffer): boolean {
  return text.length <= MAX_PART_HEAD && !/content-|name\s*=|--/i.test(text.toString("latin1"));
}

function split(body: Buffer, boundary: string): Multipart | Refusal {
  const mark = `--${boundary}`;
  const start = body.indexOf(mark);
  const preamble = body.subarray(0, Math.max(start, 0));
  if (start === -1 || (start > 0 && !preamble.toString("latin1").endsWith("\r\n")) || !isComment(preamble))
    return unclear("does not start with its boundary");
  const parts: Part[] = [];
  for (let at = start + mark.length; parts.length <= MAX_FORM_FIELDS; ) {
    if (/^--(\r\n)?$/.test(body.toString("latin1", at, at + 4))) {
      const epilogue = body.subarray(at + 4);
      return epilogue.includes(mark) || !isComment(epilogue)
        ? unclear("goes on after its closing boundary")
        : { boundary, parts, preamble, epilogue };
    }
    // Found wherever it stands, since lenient servers split on it without a CRLF too.
    const next = body.indexOf(mark, at);
    if (next === -1) return unclear("does not end with its closing boundary");
    if (body.toString("latin1", at, at + 2) + body.toString("latin1", next - 2, next) !== "\r\n\r\n")
      return unclear("has its boundary elsewhere than on a line of its own, between two CRLFs");
    const part = readPart(body.subarray(at + 2, next - 2));
    if (isRefusal(part)) return part;
    parts.push(part);
    at = next + mark.length;
  }
  return refuse("too_large", `The body has more than ${MAX_FORM_FIELDS} parts.`);
}

function hasOnlyAsciiText({ filename, bytes, content }: Part): boolean {
  return isAscii(filename === null ? bytes : bytes.subarray(0, bytes.length - content.length));
}

/** The parts of a form that has exactly one reading. Null for any other kind of body. */
export function readMultipart({ bound, body }: UpstreamRequest): Multipart | Refusal | null {
  const type = bound["content-type"] ?? "";
  if (!type.toLowerCase().startsWith(MULTIPART) || bound["content-encoding"] || body.byteLength === 0)
    return null;
  const [, charsetBefore, , boundary, charsetAfter] = TYPE.exec(type) ?? [];
  if (!boundary) return unclear("needs one boundary in its Content-Type, and nothing else");
  const form = split(Buffer.from(body.buffer, body.byteOffset, body.byteLength), boundary);
  // Apache's HttpClient names such a charset for the whole form.
  if (isRefusal(form) || !(charsetBefore ?? charsetAfter) || form.parts.every(hasOnlyAsciiText)) return form;
  return unclear("has a name or a field that is not plain UTF-8");
}

export function writeMultipart({ boundary, parts }: Multipart): Uint8Array {
  const pieces = parts.flatMap(({ bytes }) => [Buffer.from(`--${boundary}\r\n`), bytes, Buffer.from("\r\n")]);
  return new Uint8Array(Buffer.concat([...pieces, Buffer.from(`--${boundary}--\r\n`)]));
}

/** A field's text, or what can be said of a file. */
export function partValue({ filename, type, content }: Part): Json {
  if (filename === null && isUtf8(content)) return content.toString();
  return { filename, type, size: content.length, sha256: hashBytes(content) };
}

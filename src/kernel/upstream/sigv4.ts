import { createHmac, hash } from "node:crypto";
import { timestamp } from "../model/time.ts";

export interface AwsSigner {
  keyId: string;
  secret: string;
  sessionToken: string | null;
  region: string;
  service: string;
}

interface Unsigned {
  method: string;
  url: URL;
  headers: Record<string, string>;
  body: Uint8Array;
}

const hmac = (key: string | Buffer, text: string): Buffer => createHmac("sha256", key).update(text).digest();

function uriEncode(text: string): string {
  return encodeURIComponent(text).replace(
    /[!'()*]/g,
    (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

/** The headers that make a request one of Signature Version 4. */
export function sigv4Headers(
  { keyId, secret, sessionToken, region, service }: AwsSigner,
  { method, url, headers, body }: Unsigned,
  now: number,
): Record<string, string> {
  const time = timestamp(now).replace(/[-:]|\.\d+/g, "");
  const payload = hash("sha256", body);
  const added = {
    "x-amz-date": time,
    "x-amz-content-sha256": payload,
    ...(sessionToken && { "x-amz-security-token": sessionToken }),
  };
  const signed = Object.entries({ ...headers, ...added, host: url.host })
    .filter(([name]) => /^(host|content-(type|md5)|x-amz-.*)$/.test(name))
    .sort(([a], [b]) => (a < b ? -1 : 1));
  const names = signed.map(([name]) => name).join(";");
  // S3 alone encodes a path once, and every other service encodes it again.
  const path = url.pathname
    .split("/")
    .map((segment) => uriEncode(service === "s3" ? decodeURIComponent(segment) : segment))
    .join("/");
  // The separator sorts before every character of an encoded name.
  const query = [...url.searchParams]
    .map((pair) => pair.map(uriEncode).join("\0"))
    .sort()
    .join("&")
    .replaceAll("\0", "=");
  const lines = signed.map(([name, value]) => `${name}:${value.trim().replace(/\s+/g, " ")}\n`).join("");
  const scope = [time.slice(0, 8), region, service, "aws4_request"];
  const request = hash("sha256", [method, path, query, lines, names, payload].join("\n"));
  const key = scope.reduce<string | Buffer>(hmac, `AWS4${secret}`);
  const signature = hmac(key, ["AWS4-HMAC-SHA256", time, scope.join("/"), request].join("\n")).toString(
    "hex",
  );
  return {
    ...added,
    authorization: `AWS4-HMAC-SHA256 Credential=${keyId}/${scope.join("/")}, SignedHeaders=${names}, Signature=${signature}`,
  };
}

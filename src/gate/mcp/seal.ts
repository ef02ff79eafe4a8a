import { Buffer } from "node:buffer";
import { createHmac, timingSafeEqual } from "node:crypto";
import type { Upstream } from "../../core/policy/upstream.ts";
import { keyringOf } from "../../state/keyring.ts";
import type { Visit } from "../visit.ts";

type Purpose = "session" | "state";

function macOf(
  secret: string,
  { caller }: Visit,
  upstream: Upstream,
  purpose: Purpose,
  text: string,
): string {
  const bound = JSON.stringify([`mcp ${purpose}`, caller.id, upstream.name, upstream.baseUrl, text]);
  return createHmac("sha256", secret).update(bound).digest("base64url");
}

/** Text that a client holds for the gateway. It can be read, but not changed or used by another agent or upstream. */
export function seal(visit: Visit, upstream: Upstream, purpose: Purpose, text: string): string {
  return `${text}.${macOf(keyringOf(visit.env).macKey, visit, upstream, purpose, text)}`;
}

export function unseal(visit: Visit, upstream: Upstream, purpose: Purpose, sealed: string): string | null {
  const [, text, presented = ""] = /^(.*)\.([\w-]{43})$/s.exec(sealed) ?? [];
  if (text === undefined) return null;
  const isAuthentic = keyringOf(visit.env).macKeys.some((secret) =>
    timingSafeEqual(Buffer.from(macOf(secret, visit, upstream, purpose, text)), Buffer.from(presented)),
  );
  return isAuthentic ? text : null;
}

import { Buffer } from "node:buffer";
import { createHmac, timingSafeEqual } from "node:crypto";
import type { CallerContext } from "../../context.ts";
import type { Upstream } from "../../model/policy/upstream.ts";

type Purpose = "session" | "state" | "task";

function macOf(
  secret: string,
  { caller, session }: CallerContext,
  upstream: Upstream,
  purpose: Purpose,
  text: string,
): string {
  const bound = JSON.stringify([
    `mcp ${purpose}`,
    caller.id,
    upstream.name,
    upstream.baseUrl,
    text,
    ...(session ? [session.id] : []),
  ]);
  return createHmac("sha256", secret).update(bound).digest("base64url");
}

/** Text that a client holds for the gateway. It can be read, but not changed or used by another agent or upstream. */
export function seal(context: CallerContext, upstream: Upstream, purpose: Purpose, text: string): string {
  return `${text}.${macOf(context.keyring().macKey, context, upstream, purpose, text)}`;
}

export function unseal(
  context: CallerContext,
  upstream: Upstream,
  purpose: Purpose,
  sealed: string,
): string | null {
  const [, text, presented = ""] = /^(.*)\.([\w-]{43})$/s.exec(sealed) ?? [];
  if (text === undefined) return null;
  const isAuthentic = context
    .keyring()
    .macKeys.some((secret) =>
      timingSafeEqual(Buffer.from(macOf(secret, context, upstream, purpose, text)), Buffer.from(presented)),
    );
  return isAuthentic ? text : null;
}

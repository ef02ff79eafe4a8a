import { Buffer } from "node:buffer";
import { createCipheriv, createHmac, timingSafeEqual } from "node:crypto";
import type { CallerContext } from "../../context.ts";
import { parseOwnJson } from "../../model/json/parse.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { usesOwnAccount } from "../../upstream/credentials.ts";

type Purpose = "session" | "state" | "task" | "call" | "cookie";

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
    // What was opened as one owner does not go on as the next.
    ...(usesOwnAccount(upstream, caller.id) ? [{ owner: caller.owner }] : []),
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

export function sealJson(
  context: CallerContext,
  upstream: Upstream,
  purpose: Purpose,
  value: object,
): string {
  return seal(context, upstream, purpose, Buffer.from(JSON.stringify(value)).toString("base64url"));
}

export function unsealJson<Value>(
  context: CallerContext,
  upstream: Upstream,
  purpose: Purpose,
  sealed: string,
): Value | null {
  const text = unseal(context, upstream, purpose, sealed);
  return text === null ? null : parseOwnJson<Value>(Buffer.from(text, "base64url").toString());
}

/** An MCP session as its server knows it, with the cookies that a balancer set for it. */
export interface UpstreamSession {
  id: string;
  cookie?: string;
}

const WITH_COOKIE = "cookie:";

/** The cookies to send from now on: those that were sent, and those that the reply sets. */
export function cookiesAfter(sent: string | undefined, reply: Headers): string | undefined {
  const pairs = [
    ...(sent?.split("; ") ?? []),
    ...reply.getSetCookie().map((line) => line.replace(/;.*/s, "").trim()),
  ];
  const byName = new Map(
    pairs.filter((pair) => pair.includes("=")).map((pair) => [pair.slice(0, pair.indexOf("=")), pair]),
  );
  return [...byName.values()].join("; ") || undefined;
}

/** Its key stream comes from the MAC of the text, so equal sessions get equal ids and no two share a stream. */
function crypt(secret: string, mac: string, bytes: Buffer): Buffer {
  const key = createHmac("sha256", secret).update(`mcp cookie ${mac}`).digest();
  const cipher = createCipheriv("aes-256-ctr", key, Buffer.alloc(16));
  return Buffer.concat([cipher.update(bytes), cipher.final()]);
}

/** The session id that a client holds. A cookie in it is encrypted, since it may be a credential. */
export function sealSession(context: CallerContext, upstream: Upstream, session: UpstreamSession): string {
  if (!session.cookie) return seal(context, upstream, "session", session.id);
  const { macKey } = context.keyring();
  const text = JSON.stringify(session);
  const mac = macOf(macKey, context, upstream, "cookie", text);
  return `${WITH_COOKIE}${crypt(macKey, mac, Buffer.from(text)).toString("base64url")}.${mac}`;
}

export function unsealSession(
  context: CallerContext,
  upstream: Upstream,
  sealed: string,
): UpstreamSession | null {
  const id = unseal(context, upstream, "session", sealed);
  if (id !== null) return { id };
  const [encrypted = "", mac = ""] = sealed.slice(WITH_COOKIE.length).split(".");
  for (const secret of context.keyring().macKeys) {
    const text = crypt(secret, mac, Buffer.from(encrypted, "base64url")).toString();
    if (unseal(context, upstream, "cookie", `${text}.${mac}`) !== null) return JSON.parse(text);
  }
  return null;
}

import { generateKeyPairSync, hash, randomUUID } from "node:crypto";
import type { IncomingMessage, RequestListener } from "node:http";
import { text } from "node:stream/consumers";
import { html } from "hono/html";
import { SignJWT } from "jose";
import { LOOPBACK_HOST } from "../../../kernel/model/policy/schema/common.ts";

export const PROVIDER_PATH = "/idp";

const CLIENT_ID = "countersign";
const GROUPS_BY_ACCOUNT = new Map([
  ["support-engineer", ["support-team"]],
  ["accountant", ["finance-team"]],
  ["visitor", []],
]);

/** What the sample's policy needs for the provider at `origin`. */
export function sampleSignIn(origin: string): string {
  return `
sign_in:
  oidc: { issuer: ${origin}${PROVIDER_PATH}, client_id: ${CLIENT_ID} }
  roles: { support-team: [support], finance-team: [finance, approver] }
  agents: { for_roles: [support] }
`;
}

type Reply = [status: number, headers: Record<string, string>, body: string];

const json = (body: object, status = 200): Reply => [
  status,
  { "Content-Type": "application/json" },
  JSON.stringify(body),
];

async function chooser(): Promise<Reply> {
  const buttons = [...GROUPS_BY_ACCOUNT].map(
    ([name, groups]) =>
      html`<p><button name="account" value="${name}">${name}</button> in ${groups[0] ?? "no group"}</p>`,
  );
  const page = await html`<!doctype html><html lang="en"><meta charset="utf-8">
    <meta name="viewport" content="width=device-width"><title>Sample identity provider</title>
    <body style="font: 1rem/1.5 system-ui; max-width: 26rem; margin: 4rem auto; padding: 1rem"><main>
    <h1>Sample identity provider</h1><p>It stands in for your company's, and asks for no password. Sign in as:</p>
    <form method="post">${buttons}</form></main></body></html>`;
  return [200, { "Content-Type": "text/html" }, page.toString()];
}

/** An OIDC provider that lets anyone on this machine be one of three sample accounts. */
export function sampleProvider(): RequestListener {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const codes = new Map<string, { account: string; asked: URLSearchParams }>();

  async function authorize(request: IncomingMessage, asked: URLSearchParams): Promise<Reply> {
    const back = URL.parse(asked.get("redirect_uri") ?? "");
    if (!back || !LOOPBACK_HOST.test(back.hostname))
      return json({ error: "invalid_request", error_description: "Open the sample at localhost." }, 400);
    const account = new URLSearchParams(await text(request)).get("account") ?? "";
    if (!GROUPS_BY_ACCOUNT.has(account)) return chooser();
    const code = randomUUID();
    codes.set(code, { account, asked });
    back.search = new URLSearchParams({ code, state: asked.get("state") ?? "" }).toString();
    return [303, { Location: back.href }, ""];
  }

  async function token(request: IncomingMessage, issuer: string): Promise<Reply> {
    const { code = "", code_verifier = "" } = Object.fromEntries(new URLSearchParams(await text(request)));
    const grant = codes.get(code);
    codes.delete(code);
    if (!grant || hash("sha256", code_verifier, "base64url") !== grant.asked.get("code_challenge"))
      return json({ error: "invalid_grant" }, 400);
    const { account, asked } = grant;
    const person = { sub: account, email: `${account}@sample.example`, email_verified: true };
    const claims = { ...person, groups: GROUPS_BY_ACCOUNT.get(account), nonce: asked.get("nonce") };
    const id_token = await new SignJWT({ ...claims, iss: issuer, aud: CLIENT_ID })
      .setProtectedHeader({ alg: "ES256" })
      .setIssuedAt()
      .setExpirationTime("5m")
      .sign(privateKey);
    return json({ id_token, access_token: randomUUID(), token_type: "Bearer" });
  }

  async function answer(request: IncomingMessage): Promise<Reply> {
    const issuer = `http://127.0.0.1:${request.socket.localPort}${PROVIDER_PATH}`;
    const { pathname, searchParams } = new URL(request.url ?? "", issuer);
    switch (pathname.slice(PROVIDER_PATH.length)) {
      case "/.well-known/openid-configuration":
        return json({
          issuer,
          authorization_endpoint: `${issuer}/authorize`,
          token_endpoint: `${issuer}/token`,
          jwks_uri: `${issuer}/jwks`,
          id_token_signing_alg_values_supported: ["ES256"],
        });
      case "/jwks":
        return json({ keys: [publicKey.export({ format: "jwk" })] });
      case "/authorize":
        return authorize(request, searchParams);
      case "/token":
        return token(request, issuer);
      default:
        return json({ error: "not_found" }, 404);
    }
  }

  return async (request, response) => {
    const [status, headers, body] = await answer(request).catch(() =>
      json({ error: "invalid_request" }, 400),
    );
    response.writeHead(status, headers).end(body);
  };
}

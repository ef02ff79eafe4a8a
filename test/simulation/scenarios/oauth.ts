import { hash } from "node:crypto";
import { sealOAuth } from "../../../src/features/oauth/tokens.ts";
import { hashBytes } from "../../../src/kernel/model/hash.ts";
import { anyOf } from "../users.ts";
import { keyring, ORIGIN } from "../world.ts";

const VERIFIER = "v".repeat(43);

/** What registration and the consent page give a host. Both are sealed, and neither is stored. */
function consent({ history, now }) {
  const seal = (kind, ticket) =>
    sealOAuth({ keyring: () => keyring }, kind, { ...ticket, expiresAt: now() + 60_000 });
  const client_id = seal("client", { name: "Host", redirects: [] });
  const code = seal("code", {
    id: `code_${history.calls.length}`,
    person: "engineer",
    host: { id: "host", name: "Host" },
    client: hashBytes(client_id),
    challenge: hash("sha256", VERIFIER, "base64url"),
    resource: ORIGIN,
  });
  return { client_id, code };
}

/** A host redeems its code twice, refreshes its token, and goes on calling while its connection is ended. */
export async function oauthToken(users) {
  const { scheduler, world, history, draft, send, api, pause, scatter, stopped } = users;
  const calls = [1, 2, 3, 4].map(() => draft({ upstream: "tools", name: "plain" }));
  const { client_id, code } = consent(users);
  async function post(endpoint, form, tries = 3) {
    const body = String(new URLSearchParams({ client_id, ...form }));
    const { status, json } = await world.send("", "POST", `/gate/oauth/${endpoint}`, body);
    if ((status === 0 || status === 503) && tries > 1) return post(endpoint, form, tries - 1);
    return status === 200 ? json : null;
  }

  const redeem = () => post("token", { grant_type: "authorization_code", code, code_verifier: VERIFIER });
  const [tokens, second] = (await scatter(40, [redeem, redeem])).filter(Boolean);
  history.checks.push(() => (second ? ["at most once: a code was redeemed twice"] : []));
  if (!tokens) return;
  const refresh = () => post("token", { grant_type: "refresh_token", refresh_token: tokens.refresh_token });
  const use = async (call) => {
    const { access_token } = (scheduler.chance(0.3) && (await refresh())) || tokens;
    await send(call, { as: access_token });
  };
  await use(calls[0]);

  const [kind, end] = scheduler.pick(
    Object.entries({
      "revoke a token": () => post("revoke", { token: tokens.refresh_token }),
      "deactivate a host's person": () => api("admin", "DELETE", "/principals/engineer"),
      "take a person's role": () => api("admin", "PATCH", "/principals/engineer", { roles: [] }),
    }),
  );
  // Whoever is answered first must be right, even if the other request made the change.
  const ending = () => end().then((isEnded) => (isEnded ? stopped(kind, anyOf(...calls)) : Promise.reject()));
  await Promise.any([ending(), pause(200).then(ending)]).catch(() => {});
  await Promise.all([5, 50, 3000].map((within, at) => pause(within).then(() => use(calls[at + 1]))));
}

// `oidc-provider`, with its answers reshaped into those that hosted providers are known to give.
import { decodeJwt, decodeProtectedHeader, SignJWT } from "jose";
import { beforeAll, expect, test } from "vitest";
import { useCompany } from "./company.ts";

const world = useCompany();
beforeAll(() => world.gateway.retime(1000));

const groups = ["engineering"];
let count = 0;

/** Signs in with the address of a registered person. `userInfo` is its claims, or the status that it fails with. */
async function signInWith(idToken, userInfo) {
  const email = `known-${count++}@acme.example`;
  const registered = await world.gateway.person([], { email });
  const account = world.idp.account({});
  world.idp.alter = async (context) => {
    const { path, body } = context;
    if (path === "/token")
      body.id_token = await new SignJWT({ ...decodeJwt(body.id_token), email, ...idToken })
        .setProtectedHeader(decodeProtectedHeader(body.id_token))
        .sign(world.idp.privateKey);
    if (path !== "/me") return;
    if (typeof userInfo === "object") return void Object.assign(body, { email, ...userInfo });
    context.status = userInfo;
    context.set("www-authenticate", 'Bearer error="invalid_token"');
  };
  const { person } = await world.signIn(account);
  if (!person) return "refused";
  expect(person.roles).toEqual(["support"]);
  return person.id === registered.id ? "linked" : "new";
}

test.each([
  ["Okta, whose ID token has the address without its proof", "linked", { groups }, { email_verified: true }],
  ["Okta, with an address that is not verified", "new", { groups }, { email_verified: false }],
  ["Entra, which has no email_verified", "new", { groups }, {}],
  ["Entra, with xms_edov", "linked", { groups, xms_edov: true }, {}],
  ["Entra, with xms_edov false", "new", { groups, xms_edov: false }, {}],
  ["a provider whose two proofs differ", "new", { groups, xms_edov: true, email_verified: false }, {}],
  ["Entra, with too many groups", "refused", { _claim_names: { groups: "src1" } }, {}],
  ["AD FS, whose UserInfo turns its own token down", "new", { groups, email: undefined }, 401],
  ["the same, with no groups in the ID token", "refused", {}, 401],
  ["a provider whose UserInfo is down, and might have linked", "refused", { groups }, 503],
])("%s: %s", async (_, outcome, idToken, userInfo) => {
  expect(await signInWith(idToken, userInfo)).toBe(outcome);
});

test.each([
  ["Google", "hd", "acme.example", { hd: "acme.example" }],
  ["Keycloak", "groups", "/staff/engineering", { groups: ["/staff/engineering"] }],
  ["Auth0", "https://acme.example/roles", "engineering", { "https://acme.example/roles": groups }],
])("%s's groups are read from %s", async (_, groups_claim, group, claims) => {
  await world.usePolicy({ oidc: { groups_claim }, roles: { [group]: ["support"] } });
  expect(await signInWith({ ...claims, email_verified: true }, 500)).toBe("linked");
});

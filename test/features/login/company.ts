import { afterAll, afterEach, beforeAll, onTestFinished } from "vitest";
import { SHOP_SECRET, serveShop, shopPolicy } from "../../kernel/protocols/mcp/support/shop.ts";
import { startGateway } from "../../support/gateway.ts";
import { IDP_SECRET, signInThrough, startIdentityProvider } from "../../support/identity-provider.ts";

const ROLES = {
  engineering: ["support"],
  "finance-team": ["finance", "approver"],
  admins: ["admin"],
  soc: ["security"],
};

/** A gateway with an MCP server behind it, whose people sign in with `oidc-provider`. */
export function useCompany() {
  const world = {
    policy({ oidc, roles = ROLES, more = "" } = {}) {
      const provider = {
        issuer: world.idp.issuer,
        client_id: "countersign",
        secret: "UPSTREAM_IDP",
        ...oidc,
      };
      const block = { oidc: provider, roles, agents: { for_roles: ["support"], reauthenticate: "7d" } };
      return `${shopPolicy(world.shop.url)}sign_in: ${JSON.stringify(block)}\n${more}`;
    },
    /** For the rest of this test. */
    async usePolicy(changes) {
      // A person's request brings the isolate up to date.
      const activate = (text) => world.gateway.setPolicy(text).then(world.principals);
      onTestFinished(() => activate(world.policy()));
      await activate(typeof changes === "string" ? changes : world.policy(changes));
    },
    principals: async () => (await world.gateway.admin.must("GET", "/principals?limit=1000")).items,
    principal: async (id) => (await world.principals()).find((one) => one.id === id),
    /** The gateway's reply, with the `person` whom the console then shows, if it lets them in. */
    async signIn(account) {
      const reply = await signInThrough(world.gateway, account);
      const home = await reply.ui?.get("/connections");
      const id = /class="account".*?principals\/([^"]+)"/s.exec(home?.text)?.[1];
      return Object.assign(reply, { home, person: id && (await world.principal(decodeURIComponent(id))) });
    },
  };
  beforeAll(async () => {
    world.shop = await serveShop();
    world.gateway = await startGateway({
      vars: { UPSTREAM_SHOP: SHOP_SECRET, UPSTREAM_IDP: IDP_SECRET, UPSTREAM_WRONG: "x" },
    });
    world.idp = await startIdentityProvider(world.gateway);
    await world.gateway.setPolicy(world.policy());
  });
  afterEach(() => {
    world.idp.alter = null;
    world.shop.ran = [];
  });
  afterAll(async () => {
    await world.gateway?.stop();
    world.idp?.close();
    world.shop?.close();
  });
  return world;
}

export const verified = (email, groups = ["engineering"]) => ({ email, email_verified: true, groups });

import { afterAll, beforeAll, beforeEach, expect } from "vitest";
import { startGateway } from "../../support/gateway.ts";
import { signIn } from "../../support/passkey.ts";
import { startUpstream } from "../../support/upstream.ts";
import { connectAt } from "./browsing.ts";
import { CLIENT_SECRET, startProvider } from "./provider.ts";

export const read = (agent, upstream = "tracker") => agent.send(`/proxy/${upstream}/issues`);
export const close = (agent, number = 1) => agent.send(`/proxy/tracker/issues/${number}/close`, { json: {} });
export const linkIn = (reply) => reply.json.error.connect_url;

/** A tracker that takes only the provider's live tokens, behind a gateway. `calls` has what it carried out, and as whom. */
export function useTracker() {
  const world = {
    calls: [],
    policy({ name = "tracker", url = world.upstream.url, more = "", ...changed } = {}) {
      const credential = {
        type: "oauth_user",
        authorize_url: `${world.provider.url}/auth`,
        token_url: `${world.provider.url}/token`,
        client_id: "gateway",
        secret: "UPSTREAM_TRACKER",
        scope: "openid issues",
        ...changed,
      };
      const operations = `
    operations:
      list: { match: GET /issues, type: read }
      close: { match: "POST /issues/{id}/close", type: write }
      label:
        match: "POST /issues/{id}/label"
        type: write
        facts: { all: { call: ${name}.list } }`;
      return `
gateway: acme
upstreams:
  ${name}:
    url: ${url}
    credential: ${JSON.stringify(credential)}${operations}
  plain:
    url: ${world.upstream.url}/plain
    credential: ${JSON.stringify({ ...credential, scope: "issues" })}
    operations: { list: { match: GET /issues, type: read }, close: { match: POST /close, type: write } }
rules:
  - { id: reads, operations: ["*.list"], decision: ALLOW }
  - { id: labels, operations: ["*.label"], when: facts.all.login != "", decision: ALLOW }
  - { id: closing, operations: ["*.close"], decision: REQUIRE_APPROVAL, approvers: { role: approver }, standing: { calls: 9, for: 1h } }
${more}`;
    },
    /** A signed-in person with an agent. At the upstream they are `<id>-login`. */
    async newPerson() {
      const person = await world.gateway.person([]);
      const agent = await world.gateway.agent([], { owner: person.id });
      return Object.assign(person, {
        agent,
        login: `${person.id}-login`,
        browser: await signIn(world.gateway, person),
      });
    },
    async connect(person, { agent = person.agent, login = person.login, upstream = "tracker" } = {}) {
      world.provider.loginAs = login;
      const link = `/gate/console/accounts/connect?agent=${agent.id}&upstream=${upstream}`;
      expect((await connectAt(person.browser, link)).status).toBe(303);
      return (await person.must("GET", "/accounts")).items.find((account) => account.upstream === upstream);
    },
    vault: () => world.gateway.runSql("control", "SELECT * FROM account_vault"),
    grants: async () => (await world.vault()).filter(({ id }) => id.startsWith("tokens_")).length,
  };
  beforeAll(async () => {
    world.provider = await startProvider();
    world.upstream = await startUpstream(async ({ url, headers }, response) => {
      const login = (await world.provider.check(headers.authorization))?.accountId;
      if (login) world.calls.push(`${login} ${url}`);
      response.writeHead(login ? 200 : 401, { "content-type": "application/json" });
      response.end(JSON.stringify({ login, echo: headers.authorization }));
    });
    world.gateway = await startGateway({ policy: world.policy(), vars: { UPSTREAM_TRACKER: CLIENT_SECRET } });
    world.approver = await world.gateway.person(["approver"]);
  });
  beforeEach(async () => {
    await world.gateway.setPolicy(world.policy());
    world.upstream.reset();
    world.calls.length = 0;
    world.provider.beforeToken = null;
    world.alice = await world.newPerson();
  });
  afterAll(async () => {
    await world.gateway?.stop();
    world.upstream?.close();
    world.provider?.close();
  });
  return world;
}

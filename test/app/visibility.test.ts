import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { createApi } from "../../src/app/api/app.ts";
import { createConsole } from "../../src/app/console/app.ts";
import * as listed from "../../src/app/features.ts";
import { startWork } from "../features/work/support.ts";
import { countersign } from "../support/cli.ts";
import { startGateway } from "../support/gateway.ts";
import { signIn } from "../support/passkey.ts";
import { PAY_SECRET, paymentsPolicy, refund } from "../support/payments-policy.ts";
import { startUpstream } from "../support/upstream.ts";

// The routes come from the routers themselves, so one that is added later is walked too.
const features = Object.values(listed);
const API = createApi(features).routes.map(({ method, path }) => ({ method, path }));
const PAGES = (await createConsole(features)).routes
  .filter(({ method, path }) => method !== "ALL" && !/^\/(assets\/|sign-out)/.test(path))
  .map(({ method, path }) => ({ method, path: path === "/" ? "" : path, isPage: true }));
const ROUTES = [...API, ...PAGES];

/** They count the gateway's entries and messages, and name no call. */
const TOTALS = ["/gate/v1/index", "/gate/v1/receivers"];

const policy = (url, visibility = "involved") =>
  paymentsPolicy(url, {
    rules: `
  - { id: closing, operations: [pay.close], decision: REQUIRE_APPROVAL, approvers: { owner: only } }`,
    more: `visibility: ${visibility}
sessions: { roles: [support] }
budgets:
  - { id: each, operations: [pay.refund], calls: 100, per: 24h }
  - { id: charges, operations: [pay.refund], calls: 100, per: 24h, by: target, shared: true }`,
  })
    .replace("max_executions: 3", "standing: { calls: 5, for: 8h }")
    .replace("type: read, target: path.id", "type: read, target: path.id, remember: { seen: '[path.id]' }");

const PATIENT = { timeout: 60_000 };
const world = { ids: [] };
const WORDS = [
  "ch_secret",
  "secret-reason",
  "secret-comment",
  "secret-work",
  "secret-account",
  "secret-read",
];
const actionIn = (reply) => reply.json.error.action_id;

async function viewer(roles) {
  const person = await world.gateway.person(roles);
  return Object.assign(person, { browser: await signIn(world.gateway, person) });
}

async function indexed() {
  const lag = async () =>
    (await world.gateway.admin.must("GET", "/index")).items.filter(({ size, indexed }) => size !== indexed);
  await vi.waitFor(async () => expect(await lag()).toEqual([]), PATIENT);
}

/** One of everything that an agent leaves behind, and a call that stays in flight. */
async function leaveTraces({ agent, finance, upstream, gateway, ids }) {
  const headers = { "countersign-reason": "secret-reason" };
  const pay = (amount, charge = "ch_secret") => refund(agent, amount, { charge, headers });
  const work = await startWork(agent);
  const [allowed, waiting, toGrant, toDeny] = [
    await pay(11),
    await pay(9001, "ch_secret2"),
    await pay(9002),
    await pay(9003, "ch_secret3"),
  ];
  const { action_hash } = await finance.action(actionIn(toGrant));
  const approval = await finance.api("POST", `/actions/${actionIn(toGrant)}/approve`, {
    action_hash,
    comment: "secret-comment",
    standing: { calls: 5, for: "1h" },
  });
  await finance.deny(actionIn(toDeny), "secret-comment");
  const ran = await pay(9002);
  const read = await agent.send("/proxy/pay/v1/charges/secret-read");
  const closing = await agent.send("/proxy/pay/v1/accounts/secret-account", { method: "DELETE" });
  const blocked = await agent.send("/proxy/pay/secret-account");
  await work.submit([], { description: "secret-work" });
  const session = await agent.must("POST", "/sessions", { context: { customer: "secret-account" } });
  upstream.respond = (_, response) => response.destroy();
  const unknown = await pay(12);
  upstream.respond = () => {};
  const before = upstream.received.length;
  pay(13).catch(() => {});
  await vi.waitUntil(() => upstream.received.length > before, PATIENT);

  const [grant] = (await gateway.admin.must("GET", "/grants")).items;
  Object.assign(world, { allowed, waiting, ran, closing, grant, action_hash });
  const receipts = [allowed, waiting, approval, ran, read, blocked, unknown].map(
    ({ receiptId }) => receiptId,
  );
  ids.push(...receipts, ...[waiting, toGrant, toDeny, closing].map(actionIn), grant.id, work.id, session.id);
}

/** Every address of a route: each id in its parameters, and in the filters that lists take. */
function addressesOf({ path }, ids) {
  const agents = [world.agent.id, world.outsider.agent.id];
  if (path.includes(":")) return [...ids, ...agents].map((id) => path.replace(/:\w+/g, id));
  const filters = ["view=all", "status=pending", "outcome=unknown", "operation=pay.*", "target=ch_secret"];
  const queries = [...filters, `agent=${world.agent.id}`, `scope=agent:${world.agent.id}`];
  return [
    path,
    ...[
      ...queries,
      ...ids
        .filter((id) => id.startsWith("act_"))
        .slice(0, 1)
        .flatMap((id) => [`action=${id}`, `id=${id}`]),
    ].map((query) => `${path}?${query}`),
  ];
}

function ask(person, { method, isPage }, address, id) {
  if (isPage) return method === "GET" ? person.browser.get(address) : person.browser.post(address, { id });
  const body = /approve|deny/.test(address) ? { action_hash: world.action_hash } : {};
  return person.send(address, { method, json: method === "POST" ? body : undefined });
}

async function walk(person, routes, ids) {
  const replies = new Map();
  for (const route of routes) {
    const addresses =
      route.method === "GET" || route.path.includes(":") ? addressesOf(route, ids) : [route.path];
    const answers = await Promise.all(addresses.map((address) => ask(person, route, address, ids[0])));
    for (const [index, reply] of answers.entries()) replies.set(`${route.method} ${addresses[index]}`, reply);
  }
  return replies;
}

const READS = ROUTES.filter(({ method }) => method === "GET");

/** The secrets in each reply, less those that the request itself named. */
function secretsIn(replies) {
  return [...replies].flatMap(([request, { text }]) =>
    [...WORDS, ...world.ids].flatMap((secret) =>
      text.includes(secret) && !request.includes(secret) ? { request, secret } : [],
    ),
  );
}

/** A reply without what changes by itself: times, what signs them, and the id of a refusal's own receipt. */
const timeless = ({ status, text }) =>
  `${status} ${text}`
    .replace(/<time[^>]*>.*?<\/time>|\d{4}-\d\d-\d\dT[\d:.]+Z?|\d+ \w+ ago|just now/g, "")
    .replace(/"(receipt_id|now|signature)":"[^"]+"/g, "");

beforeAll(async () => {
  world.upstream = await startUpstream();
  world.gateway = await startGateway({
    policy: policy(world.upstream.url),
    vars: { UPSTREAM_PAY: PAY_SECRET },
  });
  [world.owner, world.finance] = [await viewer([]), await viewer(["finance", "staff"])];
  // The default role of approvers, which `owner: only` must not let in, and a role that the approver has too.
  world.outsider = await viewer(["approver", "staff"]);
  world.agent = await world.gateway.agent(["support"], { owner: world.owner.id });
  world.outsider.agent = await world.gateway.agent(["support"], { owner: world.outsider.id });
  // On the same target, so that its page would list the other agent's runs.
  world.own = await refund(world.outsider.agent, 7000, { charge: "ch_own" });
  // A refusal for want of a role has a receipt, which would change the outsider's own lists.
  world.open = [];
  for (const route of READS)
    if ((await ask(world.outsider, route, route.path)).status !== 403) world.open.push(route);
  await indexed();
  world.before = await walk(world.outsider, world.open, [actionIn(world.own)]);
  await leaveTraces(world);
  await refund(world.agent, 9000, { charge: "ch_own" });
  await indexed();
}, 240_000);

afterAll(async () => {
  world.upstream?.close();
  await world.gateway?.stop();
});

test("another person's agent changes nothing that an outsider can read, not even a count", async () => {
  const after = await walk(world.outsider, world.open, [actionIn(world.own)]);
  const compared = [...after].filter(
    ([request]) => !TOTALS.some((path) => request.startsWith(`GET ${path}`)),
  );
  expect(compared.filter(([, { status }]) => status === 200).length).toBeGreaterThan(150);
  for (const [request, reply] of compared)
    expect
      .soft(timeless(reply).split("><"), request)
      .toEqual(timeless(world.before.get(request)).split("><"));
});

test("no route or page shows an outsider another agent's calls, or that an id exists", {
  timeout: 240_000,
}, async () => {
  const replies = await walk(world.outsider, ROUTES, world.ids);
  expect(secretsIn(replies)).toEqual([]);
  const byId = [...replies].filter(([request]) => world.ids.some((id) => request.includes(`/${id}`)));
  expect(byId.filter(([, { status }]) => status < 400 || status >= 500).map(([request]) => request)).toEqual(
    [],
  );
  expect((await world.gateway.admin.must("GET", "/grants")).items).toHaveLength(1);
});

test("the same walk shows the agent's owner everything", { timeout: 240_000 }, async () => {
  const seen = new Set(secretsIn(await walk(world.owner, READS, world.ids)).map(({ secret }) => secret));
  expect([...WORDS, ...world.ids].filter((secret) => !seen.has(secret))).toEqual([]);
});

const found = async (person, query = "") => {
  const ids = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await person.must("GET", `/receipts?limit=2&cursor=${cursor}&${query}`);
    ids.push(...page.items.map(({ id }) => id));
    cursor = page.next;
  }
  return ids;
};

test("an approver finds what they may decide, with its runs and its grant, and no other call", async () => {
  const { finance, allowed, waiting, ran, closing } = world;
  const receipts = await found(finance, `agent=${world.agent.id}`);
  const isFound = ({ receiptId }) => receipts.includes(receiptId);
  expect([waiting, ran, allowed, closing].map(isFound)).toEqual([true, true, false, false]);
  expect((await finance.api("GET", `/actions/${actionIn(closing)}`)).status).toBe(404);
  expect((await finance.must("GET", "/grants")).items).toMatchObject([{ id: world.grant.id }]);
  expect((await finance.browser.get("")).text).toContain(actionIn(waiting));
});

test("a search's cursor does not tell that hidden calls match", async () => {
  expect(await world.outsider.must("GET", "/receipts?target=ch_secret&limit=1")).toEqual({
    items: [],
    next: null,
  });
});

test.each(["security", "auditor"])(
  "%s sees every call, and can read, diff and replay policies",
  async (role) => {
    const { gateway } = world;
    const person = await viewer([role]);
    expect(await found(person, "target=ch_secret")).toContain(world.allowed.receiptId);
    const candidate = policy(world.upstream.url).replace("amount > 5000", "amount > 10");
    const run = (...args) => countersign(["policy", ...args], { gateway, as: person, input: candidate });
    expect((await run("show")).stdout).toContain("large-refunds");
    expect((await run("diff", "-")).stdout).toContain("amount > 10");
    expect(await run("replay", "-")).toMatchObject({
      stdout: expect.stringContaining("pay.refund"),
      stderr: "",
    });
    expect((await run("apply", "-", "--yes")).code).not.toBe(0);
    for (const path of ["/policy", "/policy/versions/1", "/policy/versions/1/replay", "/policy/draft"])
      expect([path, (await person.browser.get(path)).status]).toEqual([path, 200]);
    expect((await world.finance.api("GET", "/policy")).status).toBe(403);
  },
);

test("a new owner sees the agent's calls and the former one does not, and by default everyone does", async () => {
  const { gateway, owner, outsider, allowed } = world;
  const sees = async (person) => (await found(person, "target=ch_secret")).includes(allowed.receiptId);
  await gateway.admin.must("PATCH", `/principals/${world.agent.id}`, { owner: outsider.id });
  expect([await sees(outsider), await sees(owner)]).toEqual([true, false]);
  await gateway.setPolicy(policy(world.upstream.url, "everyone"));
  expect(await sees(owner)).toBe(true);
});

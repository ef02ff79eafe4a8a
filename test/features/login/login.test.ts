import { expect, test } from "vitest";
import { consolePolicy } from "../../app/console/fixtures.ts";
import { rawRequest } from "../../support/caller.ts";
import { countersign } from "../../support/cli.ts";
import {
  consoleClient,
  consoleOrigin,
  cookieOf,
  enrolmentLink,
  signIn,
  softwarePasskey,
} from "../../support/passkey.ts";
import { usePayments } from "../../support/payments.ts";

const world = usePayments(consolePolicy);
const stranger = () => consoleClient(world.gateway);
const secretOf = (url) => new URL(url).hash.slice(1);
const start = (url) => stranger().step("/enrol/start", { link: secretOf(url) });

async function signInAnswer(passkey, overrides) {
  const { ticket, options } = (await stranger().step("/sign-in/start")).json;
  return { ticket, ...passkey.get(options, overrides) };
}

test.each(["ES256", "Ed25519", "RS256"])("a passkey that uses %s enrols and signs in", async (algorithm) => {
  const person = await world.gateway.person();
  const { passkey } = await signIn(world.gateway, person, algorithm);
  const reply = await stranger().step("/sign-in/finish", await signInAnswer(passkey));
  expect(reply.headers["set-cookie"][0]).toMatch(/HttpOnly; SameSite=Lax/);
  const page = await consoleClient(world.gateway, { cookie: cookieOf(reply) }).get("");
  expect([page.status, page.text.includes(`>${person.id}</a>`)]).toEqual([200, true]);
});

test("an enrolment is in Control's ledger with its public key, and its link is not", async () => {
  const person = await world.gateway.person();
  const link = await enrolmentLink(world.gateway, person);
  await signIn(world.gateway, person);
  const { receipts, text } = await world.gateway.ledger();
  const own = receipts.filter(({ requester }) => requester === person.id);
  expect(own).toMatchObject([
    {
      operation: "gate.passkey.enrol",
      details: { principal: person.id, public_key: { kty: "EC", crv: "P-256" } },
    },
    { operation: "gate.login" },
  ]);
  expect(text + world.gateway.logs.join()).not.toContain(secretOf(link).split(".")[1]);
});

test("of two browsers that open one link, one enrols", async () => {
  const url = await enrolmentLink(world.gateway, await world.gateway.person());
  const started = [(await start(url)).json, (await start(url)).json];
  const replies = await Promise.all(
    started.map(({ ticket, options }) => {
      const credential = softwarePasskey(consoleOrigin(world.gateway)).create(options);
      return stranger().step("/enrol/finish", { link: secretOf(url), ticket, ...credential });
    }),
  );
  expect(replies.map(({ status }) => status).sort()).toEqual([200, 403]);
  expect((await start(url)).json.detail).toMatch(/has been used/);
});

test("a link ends when it is replaced, or the key that issued it is revoked", async () => {
  const [person, admin] = [await world.gateway.person(), await world.gateway.person(["admin"])];
  const first = await enrolmentLink(world.gateway, person);
  const second = (await admin.must("POST", `/principals/${person.id}/enrolments`)).url;
  expect([(await start(first)).status, (await start(second)).status]).toEqual([403, 200]);
  await world.gateway.admin.must("DELETE", `/principals/${admin.id}/keys/${admin.keyId}`);
  expect((await start(second)).status).toBe(403);
});

test("only an admin gets a link, and only for a person", async () => {
  const { finance, agent, gateway } = world;
  expect((await finance.api("POST", `/principals/${finance.id}/enrolments`)).refusal).toBe("forbidden");
  expect((await gateway.admin.api("POST", `/principals/${agent.id}/enrolments`)).refusal).toBe("bad_request");
});

test("a passkey made for another site is not enrolled, and the link still works", async () => {
  const url = await enrolmentLink(world.gateway, await world.gateway.person());
  const { ticket, options } = (await start(url)).json;
  const credential = softwarePasskey("https://other.example").create(options);
  expect(
    (await stranger().step("/enrol/finish", { link: secretOf(url), ticket, ...credential })).status,
  ).toBe(400);
  expect((await start(url)).status).toBe(200);
});

test("a sign-in is refused when replayed, unverified, or given for another site or challenge", async () => {
  const { passkey } = await signIn(world.gateway, await world.gateway.person());
  const finish = async (answer) => (await stranger().step("/sign-in/finish", answer)).json.detail;
  const answer = await signInAnswer(passkey);
  expect(await finish(answer)).toBeUndefined();
  expect(await finish(answer)).toMatch(/has been used/);
  expect(await finish(await signInAnswer(passkey, { flags: 0x01 }))).toMatch(/without a fingerprint/);
  expect(await finish(await signInAnswer(passkey, { origin: "https://other.example" }))).toMatch(
    /another site/,
  );
  expect(await finish(await signInAnswer(passkey, { challenge: "AAAA" }))).toMatch(/for something else/);
  expect(await finish({ ...(await signInAnswer(passkey)), signature: answer.signature })).toMatch(
    /wrong signature/,
  );
});

test("a made-up cookie or link, or an API key, opens nothing and reaches no Durable Object", async () => {
  const { cookie } = await signIn(world.gateway, await world.gateway.person());
  const [name, payload, mac] = cookie.split(/[=.]/);
  const asAdmin = { ...JSON.parse(Buffer.from(payload, "base64url")), person: "admin" };
  const forged = `${Buffer.from(JSON.stringify(asAdmin)).toString("base64url")}.${mac}`;
  const link = secretOf(await enrolmentLink(world.gateway, world.finance));
  await world.gateway.takeAsked();
  for (const value of [forged, link, "x", "%"]) {
    expect((await consoleClient(world.gateway, { cookie: `${name}=${value}` }).get("")).status).toBe(401);
  }
  expect((await stranger().get("", { authorization: `Bearer ${world.gateway.admin.key}` })).status).toBe(401);
  expect((await stranger().step("/enrol/start", { link: forged })).status).toBe(403);
  const asked = await world.gateway.takeAsked();
  expect(asked.filter((one) => /snapshot|login|enrol|inbox/i.test(one))).toEqual([]);
});

test("a login ends on signing out, on the passkey's removal, and on deactivation", async () => {
  const { admin } = world.gateway;
  const person = await world.gateway.person();
  const [first, second, third] = [
    await signIn(world.gateway, person),
    await signIn(world.gateway, person),
    await signIn(world.gateway, person),
  ];
  const statuses = () => Promise.all([first, second, third].map(async (ui) => (await ui.get("")).status));
  await first.post("/sign-out");
  expect(await statuses()).toEqual([401, 200, 200]);
  const { items } = await admin.must("GET", `/principals/${person.id}/passkeys`);
  const removal = `/principals/${person.id}/passkeys/${items[1].id}`;
  expect((await world.finance.api("DELETE", removal)).refusal).toBe("forbidden");
  await person.must("DELETE", removal);
  expect(await statuses()).toEqual([401, 401, 200]);
  await admin.must("DELETE", `/principals/${person.id}`);
  expect(await statuses()).toEqual([401, 401, 401]);
  for (const { passkey } of [second, third]) {
    expect((await stranger().step("/sign-in/finish", await signInAnswer(passkey))).status).toBe(401);
  }
});

test("a form from another origin, or from none, changes nothing", async () => {
  const ui = await signIn(world.gateway, await world.gateway.person(["security"]));
  for (const origin of ["https://other.example", "http://localhost:1", "null", ""]) {
    expect((await ui.post("/kill", { scope: "all" }, { origin })).status).toBe(403);
  }
  expect((await world.finance.must("GET", "/kills")).items).toEqual([]);
});

test("every page forbids framing, caching, inline script and outside assets", async () => {
  const ui = await signIn(world.gateway, await world.gateway.person());
  for (const { headers } of [await ui.get(""), await ui.get("/nowhere"), await stranger().get("")]) {
    expect(headers).toMatchObject({ "x-frame-options": "DENY", "cache-control": "no-store" });
    expect(headers["content-security-policy"]).toMatch(
      /^default-src 'none'; script-src http:\/\/localhost:\d+\/gate\/console\/assets\/; .*frame-ancestors 'none'$/,
    );
  }
});

test("at an HTTPS address the login is a __Host- cookie", async () => {
  const origin = "https://gate.example";
  const send = (path, init) =>
    world.gateway.runtime.miniflare.dispatchFetch(`${origin}/gate/console${path}`, init);
  const post = (path, fields) =>
    send(path, { method: "POST", headers: { origin }, body: new URLSearchParams(fields) });
  const link = secretOf(await enrolmentLink(world.gateway, await world.gateway.person()));
  const { ticket, options } = await (await post("/enrol/start", { link })).json();
  const { headers } = await post("/enrol/finish", {
    link,
    ticket,
    ...softwarePasskey(origin).create(options),
  });
  const [cookie, ...attributes] = headers.get("set-cookie").split("; ");
  expect(cookie).toMatch(/^__Host-countersign-login=/);
  expect(attributes).toEqual(expect.arrayContaining(["Path=/", "Secure", "HttpOnly"]));
  expect((await send("", { headers: { cookie } })).status).toBe(200);
});

test("a browser at 127.0.0.1 is sent to localhost, where passkeys work", async () => {
  const { headers } = await rawRequest(world.gateway.url, "/gate/console/kill?mode=writes");
  expect(headers.location).toBe(`${consoleOrigin(world.gateway)}/gate/console/kill?mode=writes`);
});

test("the CLI prints a link that works, and lists passkeys", async () => {
  const person = await world.gateway.person();
  await signIn(world.gateway, person);
  const [enrol, list] = await Promise.all(
    ["enrol", "passkeys"].map((command) => countersign([command, person.id], { gateway: world.gateway })),
  );
  expect((await start(enrol.stdout.split("\n")[0])).json.options.user.name).toBe(person.id);
  expect(list.stdout).toMatch(/pk_\w+ +Passkey +http:\/\/localhost/);
});

test("a challenge lasts five minutes, a login twelve hours and a link a day", async () => {
  const person = await world.gateway.person();
  const ui = await signIn(world.gateway, person);
  const url = await enrolmentLink(world.gateway, person);
  const answer = await signInAnswer(ui.passkey);
  const after = async (minutes) => {
    await world.gateway.advanceClock(minutes * 60_000);
    return [(await ui.get("")).status, (await start(url)).status];
  };
  expect(await after(5)).toEqual([200, 200]);
  expect((await stranger().step("/sign-in/finish", answer)).json.detail).toMatch(/too long/);
  expect(await after(12 * 60)).toEqual([401, 200]);
  expect(await after(12 * 60)).toEqual([401, 403]);
});

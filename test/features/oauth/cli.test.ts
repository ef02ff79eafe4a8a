import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { shopPolicy } from "../../kernel/protocols/mcp/support/shop.ts";
import { launchBrowser } from "../../support/browser.ts";
import { callerOf } from "../../support/caller.ts";
import { BIN, BUNDLED_CLI, countersign } from "../../support/cli.ts";
import { temporaryDir } from "../../support/gateway.ts";
import { useCompany } from "../login/company.ts";
import { errorOf, postForm, startFlow } from "./support.ts";

const world = useCompany();

/** Someone's own computer, with no key on it. */
function newMachine() {
  const cwd = temporaryDir();
  onTestFinished(() => rmSync(cwd, { recursive: true, maxRetries: 5 }));
  const env = { COUNTERSIGN_URL: "", COUNTERSIGN_KEY: "", XDG_CONFIG_HOME: cwd };
  const file = join(cwd, "countersign", "logins.json");
  /** Starts a command, and waits for it to print `pattern`. */
  async function start(pattern, ...args) {
    const child = spawn(process.execPath, args, { cwd, env: { ...process.env, ...env } });
    const closed = once(child, "close");
    onTestFinished(() => child.kill() && closed);
    let output = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
    await expect.poll(() => output, { timeout: 60_000 }).toMatch(pattern);
    return { printed: pattern.exec(output)[0], ended: closed.then(([code]) => ({ code, output })) };
  }
  return {
    file,
    start,
    run: (...args) => countersign(args, { cwd, env }),
    saved: () => JSON.parse(readFileSync(file, "utf8")),
    startLogin: (...args) => start(/http\S+authorize\S+(?=\n)/, BUNDLED_CLI, "login", ...args),
  };
}

/** Where the browser is sent once the person has decided. */
async function consent(ui, link, decision = "allow") {
  const request = new URL((await fetch(link, { redirect: "manual" })).headers.get("location")).search.slice(
    1,
  );
  const { headers } = await ui.post("/connect", { request, decision });
  return new URL(headers.refresh.replace("0; url=", ""));
}

async function loggedIn(groups = ["soc"]) {
  const account = world.idp.account({ groups });
  const [machine, { person, ui }] = [newMachine(), await world.signIn(account)];
  async function logIn() {
    const { printed, ended } = await machine.startLogin(`${world.gateway.url}/gate/mcp`);
    await fetch(await consent(ui, printed));
    return { ...(await ended), as: callerOf(world.gateway, { id: person.id, key: machine.saved()[0].key }) };
  }
  return { account, machine, person, logIn, ...(await logIn()) };
}

const statusAs = async (caller) => (await caller.api("GET", "/connections")).status;

test("after login commands run as that person, and a new login or logout ends the key", async () => {
  const { machine, person, logIn, code, output, as } = await loggedIn();
  expect([code, statSync(machine.file).mode & 0o777]).toEqual([0, 0o600]);
  expect(output).toContain(`signed in to ${world.gateway.url} as ${person.id}`);
  expect(output).not.toContain(as.key);
  expect((await machine.run("kill", "upstream:held", "-m", "Drill")).code).toBe(0);
  const { receipts } = await world.gateway.ledger();
  expect(receipts.findLast(({ operation }) => operation.startsWith("gate.kill")).requester).toBe(person.id);
  expect((await machine.run("principals", "add", "bot", "--kind", "agent")).stderr).toContain("forbidden");

  const second = await logIn();
  expect([await statusAs(as), await statusAs(second.as)]).toEqual([401, 200]);
  expect((await machine.run("logout")).code).toBe(0);
  expect([await statusAs(second.as), machine.saved(), (await machine.run("kill", "list")).code]).toEqual([
    401,
    [],
    2,
  ]);
});

test("the key goes to no other gateway, says when it has expired, and ends with the person's last group", async () => {
  const { account, machine, as } = await loggedIn();
  const env = { XDG_CONFIG_HOME: join(machine.file, "..", ".."), COUNTERSIGN_URL: world.idp.issuer };
  world.idp.asked.length = 0;
  expect([(await countersign(["kill", "list"], { env })).code, world.idp.asked]).toEqual([2, []]);
  writeFileSync(machine.file, JSON.stringify([{ ...machine.saved()[0], expires_at: new Date(0) }]));
  expect((await machine.run("kill", "list")).stderr).toContain("has ended. Run countersign login");
  account.groups = [];
  await world.signIn(account);
  expect(await statusAs(as)).toBe(401);
});

test.each([
  ["access_denied", "deny", {}],
  ['"iss"', "allow", { iss: "https://other.example" }],
])(
  "login waits for its own answer, and saves nothing after one that fails on %s",
  async (cause, decision, changes) => {
    const [machine, { ui }] = [newMachine(), await world.signIn(world.idp.account({ groups: ["soc"] }))];
    const { printed, ended } = await machine.startLogin(world.gateway.url);
    const back = await consent(ui, printed, decision);
    expect((await fetch(back.href.replace("state=", "state=x"))).status).toBe(400);
    for (const [name, value] of Object.entries(changes)) back.searchParams.set(name, value);
    await fetch(back);
    expect(await ended).toEqual({ code: 1, output: expect.stringContaining(cause) });
    expect(machine.saved).toThrow(/ENOENT/);
  },
);

test("the CLI's code goes only to this machine and works once, and logout revokes no key that an admin issued", async () => {
  const { gateway, idp } = world;
  const person = await world.signIn(idp.account({ groups: ["soc"] }));
  const asked = { client_id: "countersign-cli", resource: undefined };
  const elsewhere = await startFlow(gateway, person, {
    ...asked,
    redirect_uri: "https://host.example/countersign-login",
  });
  expect((await elsewhere.submit()).status).toBe(400);
  const flow = await startFlow(gateway, person, {
    ...asked,
    redirect_uri: "http://127.0.0.1:4100/countersign-login",
  });
  expect((await flow.page()).text).toContain("can approve and administer as you can");
  const { code } = await flow.answer();
  expect([(await flow.redeem(code)).status, errorOf(await flow.redeem(code))]).toEqual([
    200,
    "400 invalid_grant",
  ]);
  const revoked = await postForm(gateway, "revoke", { ...asked, token: gateway.admin.key });
  expect([errorOf(revoked), await statusAs(gateway.admin)]).toEqual(["400 invalid_grant", 200]);
});

test("login says why it cannot start", async () => {
  const { run } = newMachine();
  expect(await run("login", "gate.example")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("https://"),
  });
  await world.usePolicy(shopPolicy(world.shop.url));
  expect((await run("login", world.gateway.url)).stderr).toContain("sign_in block");
});

test("the sample signs people in with no outside account, to the console and the command line", async () => {
  const machine = newMachine();
  await machine.start(/The console is at/, BIN, "dev", "--port", "0", "--quiet");
  const { printed, ended } = await machine.startLogin();
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  async function signInAs(name) {
    await page.goto(printed);
    await page.getByRole("link", { name: "Sign in with your company account" }).click();
    await page.getByRole("button", { name }).click();
  }
  await signInAs("visitor");
  await page.getByText("none of the groups").waitFor();
  await signInAs("accountant");
  await page.getByRole("button", { name: "Allow" }).click();
  expect(await ended).toEqual({ code: 0, output: expect.stringContaining("as accountant") });
  expect((await machine.run("principals", "add", "bot", "--kind", "agent")).stderr).toContain("forbidden");
  await machine.run("logout");
  expect((await machine.run("principals", "add", "bot", "--kind", "agent")).code).toBe(0);
}, 180_000);

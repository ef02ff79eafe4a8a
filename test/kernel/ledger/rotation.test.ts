import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createLocalJWKSet, decodeProtectedHeader, jwtVerify } from "jose";
import { expect, test } from "vitest";
import { openCheckpoint } from "../../../src/kernel/model/ledger/checkpoint.ts";
import { verifyExport } from "../../../src/kernel/model/ledger/verify.ts";
import { DAY, MINUTE } from "../../../src/kernel/model/time.ts";
import { createSigner, trustKeys } from "../../../src/kernel/model/token/signing.ts";
import { readKeyring } from "../../../src/kernel/runtime/keyring.ts";
import { callerOf } from "../../support/caller.ts";
import { countersign } from "../../support/cli.ts";
import { PAY_SECRET, refund, usePayments } from "../../support/payments.ts";

const world = usePayments();
const secrets = (...args) => countersign(["secrets", ...args, "--dir", world.gateway.dir], world);
const localFile = () => JSON.parse(readFileSync(join(world.gateway.dir, "secrets.json")));

test("after both keys are rotated, old receipts, tokens and API keys still work, and only the new key signs", async () => {
  const { gateway, agent } = world;
  const [used, reread] = [await world.approvedRefund(9000), await world.approvedRefund(9001)];
  const [old] = (await gateway.jwks()).keys;
  const { manifest } = JSON.parse((await gateway.ledger()).lines.at(-1));
  expect([(await secrets("rotate", "signing")).code, (await secrets("rotate", "mac")).code]).toEqual([0, 0]);
  await gateway.restart();

  const jwks = await gateway.jwks();
  const [current] = jwks.keys;
  expect(jwks.keys).toEqual([
    { ...old, x: current.x, kid: current.kid, active_from: expect.any(String) },
    { ...old, retired_at: current.active_from },
  ]);
  const { token } = await agent.action(reread.id);
  expect([token, used.token].map((one) => decodeProtectedHeader(one).kid)).toEqual([current.kid, old.kid]);
  for (const one of [token, used.token]) await jwtVerify(one, createLocalJWKSet(jwks));
  expect((await refund(agent, 9000, { headers: { "countersign-token": used.token } })).status).toBe(200);

  const { lines, receipts } = await gateway.ledger();
  const earlier = manifest.ledgers.map(({ checkpoint }) => openCheckpoint(checkpoint, trustKeys(jwks)));
  expect(await verifyExport(lines, trustKeys(jwks), earlier)).toMatchObject({ ok: true });
  expect((await verifyExport(lines, trustKeys({ keys: [old] }))).problem).toMatch(/get its keys again/);
  expect(receipts.filter(({ operation }) => operation === "gate.secrets.rotate")).toMatchObject([
    {
      kid: current.kid,
      details: { previous_kid: old.kid, signing_key: { x: current.x }, previous_mac_keys: ["MAC_KEY"] },
    },
  ]);
  for (const secret of [JSON.parse(localFile().secrets.SIGNING_KEY).d, localFile().secrets.MAC_KEY])
    expect(lines.join() + JSON.stringify(jwks)).not.toContain(secret);
});

test("a retired key's tokens are honoured only for as long as a token lives", () => {
  const { tokenKeysAt, published } = readKeyring(localFile().secrets);
  const retiredAt = Date.parse(published[1].retired_at);
  expect(tokenKeysAt(retiredAt + DAY - MINUTE)).toEqual(published);
  expect(tokenKeysAt(retiredAt + DAY)).toEqual([published[0]]);
});

test("the old MAC key is retired only on purpose while API keys depend on it, and then they stop working", async () => {
  const { gateway, agent: issuedSince, finance: issuedBefore } = world;
  const refused = await secrets("retire-mac");
  expect([refused.code, refused.stderr]).toEqual([
    1,
    expect.stringContaining(`${issuedBefore.id} ${issuedBefore.keyId}`),
  ]);
  expect(refused.stderr).not.toContain(issuedSince.keyId);
  expect((await secrets("retire-mac", "--force")).code).toBe(0);
  await gateway.restart();
  gateway.admin = callerOf(gateway, { id: "admin", key: localFile().admin_key });
  expect((await issuedBefore.api("GET", "/kills")).refusal).toBe("unknown_caller");
  expect((await refund(issuedSince, 100)).status).toBe(200);
  expect(await gateway.admin.must("GET", "/secrets/mac")).toEqual({
    mac_keys: [expect.stringMatching(/^MAC_KEY_\d+$/)],
    older_api_keys: [],
  });
});

test("the secrets printed for a deployed gateway need only its public keys, and keep every earlier one", async () => {
  const { gateway, agent } = world;
  const before = (await gateway.jwks()).keys.map(({ kid }) => kid);
  const unnamed = await countersign(["secrets", "rotate", "signing", "--print"], { cwd: gateway.dir });
  expect([unnamed.code, unnamed.stdout, unnamed.stderr]).toEqual([
    2,
    "",
    expect.stringContaining("deployed"),
  ]);
  const printed = (await secrets("rotate", "signing", "--print")).json;
  await gateway.restart({ vars: { UPSTREAM_PAY: PAY_SECRET, ...printed } });
  const { kid } = createSigner(JSON.parse(printed.SIGNING_KEY));
  expect((await gateway.jwks()).keys.map((key) => key.kid)).toEqual([kid, ...before]);
  expect(await agent.receipt((await refund(agent, 100)).receiptId)).toMatchObject({ kid });
  await gateway.ledger();
});

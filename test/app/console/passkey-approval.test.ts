import { verifyAuthenticationResponse } from "@simplewebauthn/server";
import { isoCBOR } from "@simplewebauthn/server/helpers";
import { beforeAll, describe, expect, test } from "vitest";
import { hashJson } from "../../../src/kernel/model/hash.ts";
import { PasskeyCheck } from "../../../src/kernel/model/ledger/passkey-check.ts";
import { statementChallenge } from "../../../src/kernel/model/passkey/statement.ts";
import { consoleOrigin, signIn, softwarePasskey } from "../../support/passkey.ts";
import { refund, usePayments } from "../../support/payments.ts";
import { consolePolicy, passkeyField, voteFields, waitingRefund } from "./fixtures.ts";

const world = usePayments(consolePolicy);
const VIP = { charge: "ch_vip" };

async function approver(algorithm) {
  const person = await world.gateway.person(["finance"]);
  return { ...(await signIn(world.gateway, person, algorithm)), person };
}

async function signed(ui, decision, actions) {
  const fields = voteFields(decision, actions);
  return [...fields, await passkeyField(ui, fields)];
}

const statusOf = async ({ id }) => (await world.agent.action(id)).status;

test("neither an API key nor a login stands in for a passkey, though either can deny", async () => {
  const ui = await approver();
  const action = await waitingRefund(world.agent, 100, VIP);
  expect((await ui.person.approve(action.id)).refusal).toBe("forbidden");
  expect((await ui.post("/rulings", voteFields("approve", [action]))).status).toBe(403);
  expect(await statusOf(action)).toBe("pending");
  await ui.post("/rulings", voteFields("deny", [action], { comment: "Not this account" }));
  expect((await refund(world.agent, 100, VIP)).text).toContain("Not this account");
  expect(world.upstream.received).toEqual([]);
});

test("an assertion counts only for its action, its decision and its person", async () => {
  const [ui, other] = [await approver(), await approver()];
  const [small, large] = [await waitingRefund(world.agent, 1, VIP), await waitingRefund(world.agent, 2, VIP)];
  const approveLarge = voteFields("approve", [large]);
  const proofs = [
    await passkeyField(ui, voteFields("approve", [small])),
    await passkeyField(ui, voteFields("deny", [large])),
    await passkeyField(other, approveLarge),
    await passkeyField(ui, approveLarge, {}, other.passkey),
    await passkeyField(ui, approveLarge, { flags: 0x01 }),
  ];
  for (const proof of proofs) expect((await ui.post("/rulings", [...approveLarge, proof])).status).toBe(403);
  expect((await ui.post("/rulings", [...approveLarge, ["passkey", "{"]])).status).toBe(400);
  expect([await statusOf(small), await statusOf(large)]).toEqual(["pending", "pending"]);
});

test("one person with two passkeys is one of two people", async () => {
  const ui = await approver();
  const action = await waitingRefund(world.agent, 200_000);
  for (const device of [ui, await signIn(world.gateway, ui.person)]) {
    await device.post("/rulings", await signed(device, "approve", [action]));
  }
  expect(await world.agent.action(action.id)).toMatchObject({
    status: "pending",
    approvals: [{ passkey: true }],
  });
});

test("an approval that a kill withdrew does not come back when its post is replayed", async () => {
  const { admin } = world.gateway;
  const ui = await approver();
  const action = await waitingRefund(world.agent, 200_000);
  const fields = await signed(ui, "approve", [action]);
  expect((await ui.post("/rulings", fields)).status).toBe(303);
  const { id } = await admin.must("POST", "/kills", { scope: `agent:${world.agent.id}`, reason: "Drill" });
  await admin.must("POST", `/kills/${id}/release`, { reason: "Over" });
  expect((await ui.post("/rulings", fields)).status).toBe(403);
  expect((await world.agent.action(action.id)).approvals).toEqual([]);
});

test("removing a passkey voids the approval that it gave", async () => {
  const ui = await approver();
  const action = await waitingRefund(world.agent, 100, VIP);
  await ui.post("/rulings", await signed(ui, "approve", [action]));
  expect(await statusOf(action)).toBe("approved");
  const [{ id }] = (await ui.person.must("GET", `/principals/${ui.person.id}/passkeys`)).items;
  await ui.post(`/principals/${ui.person.id}/passkeys/${id}/remove`);
  expect((await refund(world.agent, 100, VIP)).status).toBe(428);
  expect(world.upstream.received).toEqual([]);
});

test("when a newer policy asks for a passkey, the page of an older action offers one", async () => {
  const ui = await approver();
  const action = await waitingRefund(world.agent, 9000, { charge: "ch_promoted" });
  await world.gateway.setPolicy(consolePolicy(world.upstream.url).replaceAll("ch_vip", "ch_promoted"));
  expect((await ui.get(`/actions/${action.id}`)).text).toContain("Approve with passkey");
  await ui.post("/rulings", await signed(ui, "approve", [action]));
  expect(await statusOf(action)).toBe("approved");
  await world.gateway.setPolicy(consolePolicy(world.upstream.url));
});

describe("offline", () => {
  let receipts = null;
  let ran = null;
  let person = null;

  beforeAll(async () => {
    const agent = await world.gateway.agent();
    const [first, second, third] = [await approver(), await approver("Ed25519"), await approver("RS256")];
    const batch = [await waitingRefund(agent, 200_000), await waitingRefund(agent, 300_000)];
    for (const ui of [first, second]) await ui.post("/rulings", await signed(ui, "approve", batch));
    await third.post("/rulings", await signed(third, "deny", [await waitingRefund(agent, 400_000)]));
    const { receiptId } = await refund(agent, 200_000);
    ran = await agent.receipt(receiptId);
    ({ receipts } = await world.gateway.ledger());
    person = first.person.id;
  });

  function problemIn(all) {
    const check = new PasskeyCheck();
    return (
      all.map((receipt) => check.feed(receipt, receipt.id)).find(Boolean) ?? check.finish()?.problem ?? null
    );
  }

  /** The ledger as a gateway that holds the signing key could rewrite it. */
  function rewritten(edit) {
    const copy = structuredClone(ran);
    edit(copy, copy.approvals[0]);
    return receipts.map((receipt) => (receipt.id === ran.id ? copy : receipt));
  }

  test("a true ledger passes in either order", () => {
    expect(ran.approvals.map(({ passkey }) => passkey.public_key.kty)).toEqual(["EC", "OKP"]);
    expect([problemIn(receipts), problemIn(receipts.toReversed())]).toEqual([null, null]);
  });

  test("another WebAuthn verifier accepts the receipt's assertion over H(statement)", async () => {
    const { statement, public_key, credential_id: id, origin, ...bytes } = ran.approvals[0].passkey;
    const [x, y] = [public_key.x, public_key.y].map((text) => new Uint8Array(Buffer.from(text, "base64url")));
    const { verified } = await verifyAuthenticationResponse({
      response: {
        id,
        rawId: id,
        type: "public-key",
        response: {
          authenticatorData: bytes.authenticator_data,
          clientDataJSON: bytes.client_data,
          signature: bytes.signature,
        },
      },
      credential: {
        id,
        counter: 0,
        publicKey: isoCBOR.encode(
          new Map([
            [1, 2],
            [3, -7],
            [-1, 1],
            [-2, x],
            [-3, y],
          ]),
        ),
      },
      expectedChallenge: Buffer.from(hashJson(statement).slice("sha256:".length), "hex").toString(
        "base64url",
      ),
      expectedOrigin: origin,
      expectedRPID: "localhost",
    });
    expect(verified).toBe(true);
    expect(statement.actions).toContainEqual({ id: ran.action_id, action_hash: ran.action_hash });
  });

  const OTHER_HASH = hashJson("another action");
  test.each([
    [
      "another action",
      (receipt) => Object.assign(receipt, { action_hash: OTHER_HASH }),
      /for another action/,
    ],
    ["another approver", (_, approval) => Object.assign(approval, { approver: "admin" }), /someone else's/],
    [
      "a denial",
      (_, { passkey }) => Object.assign(passkey.statement, { decision: "deny" }),
      /opposite decision/,
    ],
    [
      "a longer batch",
      (_, { passkey }) => passkey.statement.actions.push({ id: "act_0_x", action_hash: OTHER_HASH }),
      /something else/,
    ],
    ["a bare claim", (_, approval) => Object.assign(approval, { passkey: { verified: true } }), /malformed/],
  ])("an assertion rewritten as %s fails", (_, edit, problem) => {
    expect(problemIn(rewritten(edit))).toMatch(problem);
  });

  test("a signature by another key fails, and so does a passkey with no enrolment", () => {
    const impostor = softwarePasskey(consoleOrigin(world.gateway));
    const forge = (_, { passkey }) => {
      const { credential_id, ...answer } = impostor.get({ challenge: statementChallenge(passkey.statement) });
      Object.assign(passkey, answer);
    };
    expect(problemIn(rewritten(forge))).toMatch(/wrong signature/);
    const isEnrolment = ({ operation, requester }) =>
      operation === "gate.passkey.enrol" && requester === person;
    expect(problemIn(receipts.filter((receipt) => !isEnrolment(receipt)))).toMatch(
      `no enrolment of the passkey that signed for "${person}"`,
    );
  });
});

import { describe, expect, test } from "vitest";
import { countersign } from "../../support/cli.ts";
import { usePayments } from "../../support/payments.ts";
import { actionsOf, answer, begin, execute, intakePolicy } from "./support.ts";

const world = usePayments(intakePolicy);
const refusalOf = async (path, json, agent = world.agent) => (await agent.api("POST", path, json)).refusal;

describe("a goal", () => {
  test("becomes questions, then an ordinary action that keeps the conversation", async () => {
    const { agent, finance, upstream } = world;
    const asked = await begin(agent, { goal: "refund that customer $90" });
    expect(asked).toMatchObject({
      status: "needs_input",
      operation: "pay.refund",
      missing: ["charge", "amount"],
    });
    expect(await actionsOf(agent)).toEqual([]);
    expect((await answer(agent, asked, "I am not sure")).missing).toEqual(["charge", "amount"]);
    expect((await answer(agent, asked, " ch_1.\r\n")).missing).toEqual(["amount"]);
    expect((await answer(agent, asked, "9,000")).questions[0]).toContain('"9,000" is not a whole number');
    const done = await answer(agent, asked, "9000");
    expect(done).toMatchObject({ status: "complete", missing: [] });

    const { status, origin } = await finance.action(done.action_id);
    expect([status, origin.goal, origin.operation_chosen_by]).toEqual([
      "pending",
      "refund that customer $90",
      "search",
    ]);
    expect(origin.answers.map((one) => one.answer)).toEqual(["I am not sure", "ch_1.", "9,000", "9000"]);
    expect((await execute(agent, done)).refusal).toBe("approval_pending");
    await finance.approve(done.action_id);
    expect(upstream.received).toEqual([]);
    await execute(agent, done);
    expect(upstream.received.map(({ text }) => text)).toEqual(['{"charge":"ch_1","amount":9000}']);
  });

  test.each([
    ["Refund charge ch_1, amount 40.", { charge: "ch_1", amount: 40 }],
    ["refund charge=ch_1 amount = 40", { charge: "ch_1", amount: 40 }],
    ['refund charge: "ch 1" amount is 40', { charge: "ch 1", amount: 40 }],
    ["refund not charge ch_1 but charge ch_2", {}],
    ["refund the charge today, amount 5 thousand", {}],
    ["refund charge ch_1, amount 40 dollars", { charge: "ch_1" }],
  ])("%s gives only the values that it names plainly", async (goal, body) => {
    expect((await begin(world.agent, { goal })).parameters.body).toEqual(body);
  });

  test("is asked for a target that the operation does not require, which a command is not", async () => {
    const asked = await begin(world.agent, { goal: "archive that contact" });
    expect(asked.missing).toEqual(["email"]);
    expect((await answer(world.agent, asked, "None")).status).toBe("complete");
    expect((await begin(world.agent, { operation: "crm.archive" })).status).toBe("complete");
  });

  test.each([
    "refund half of charge ch_1",
    "refund forty dollars of charge ch_1",
    "refund charge ch_1 ¥4000",
  ])("%s is asked for its amount, and does not become a full refund", async (goal) => {
    expect((await begin(world.agent, { goal })).missing).toEqual(["amount"]);
    expect(await actionsOf(world.agent)).toEqual([]);
  });

  test("to send an email is asked for what the adapter takes, and its text changes no recipient", async () => {
    const { agent } = world;
    const asked = await begin(agent, { goal: "send an email to a@acme.example, b@acme.example" });
    expect(asked.missing).toEqual(["to", "subject", "text"]);
    expect((await answer(agent, asked, "I am not sure")).missing[0]).toBe("to");
    await answer(agent, asked, "a@acme.example, b@acme.example.");
    await answer(agent, asked, 'subject="Your refund"');
    const done = await answer(agent, asked, "Please reply to help@acme.example");
    expect((await agent.action(done.action_id)).action.parameters.body).toMatchObject({
      recipients: ["a@acme.example", "b@acme.example"],
      subject: "Your refund",
      text: "Please reply to help@acme.example",
    });
  });

  test("never writes a file whose content nobody gave", async () => {
    const asked = await begin(world.agent, { goal: "write a file" });
    expect([asked.operation, ...asked.choices]).not.toContain("docs.write");
    const named = await world.agent.api("POST", "/intake", {
      operation: "docs.write",
      parameters: { path: { path: "a" } },
    });
    expect(named.json.detail).toContain("takes a file's content");
    expect(await actionsOf(world.agent)).toEqual([]);
  });

  test("that fits nothing clearly is offered only what the agent could use", async () => {
    const asked = await begin(world.agent, { goal: "close the charge" });
    expect(asked.missing).toEqual(["operation"]);
    expect(asked.choices[0]).toBe("pay.charge");
    expect(asked.choices).not.toContain("pay.close");
    const chosen = await answer(world.agent, asked, String(asked.choices.indexOf("pay.refund") + 1));
    expect(chosen).toMatchObject({ operation: "pay.refund", missing: ["charge", "amount"] });
    const other = await begin(await world.gateway.agent(["sales"]), { goal: "refund it" });
    expect(other.choices.toSorted()).toEqual(["pay.charge", "pay.files"]);
    expect(await refusalOf("/intake", { goal: "refund it" }, await world.gateway.agent(["intern"]))).toBe(
      "policy_blocked",
    );
  });
});

describe("a partial command", () => {
  test("is asked for what is missing or ill-typed, and sent in the operation's encoding", async () => {
    const { agent, upstream } = world;
    const asked = await begin(agent, {
      operation: "crm.note",
      parameters: { body: { meta: { ticket: "soon" } } },
    });
    expect(asked.missing).toEqual(["id", "text", "meta.ticket"]);
    await answer(agent, asked, { parameters: { path: { id: 7 }, "meta.ticket": "12" } });
    await execute(agent, await answer(agent, asked, "Call back & say sorry."));
    expect(upstream.received).toMatchObject([
      {
        method: "POST",
        url: "/crm/contacts/7/notes",
        text: "meta[ticket]=12&text=Call%20back%20%26%20say%20sorry.",
      },
    ]);
  });

  test("keeps every digit of a number", async () => {
    const { agent, upstream } = world;
    const body = '{"operation":"pay.refund","parameters":{"body":{"amount":5,"ref":9007199254740995}}}';
    const asked = (await agent.send("/gate/v1/intake", { body })).json;
    await execute(agent, await answer(agent, asked, "ch_1"));
    expect(upstream.received[0].text).toContain('"ref":9007199254740995');
  });

  test("keeps a value within its segment of the path", async () => {
    const { agent, upstream } = world;
    await execute(
      agent,
      await begin(agent, { operation: "crm.contact", parameters: { id: "a/b?c=1#d", limit: 3 } }),
    );
    expect(upstream.received.map(({ url }) => url)).toEqual(["/crm/contacts/a%2Fb%3Fc%3D1%23d?limit=3"]);
    for (const id of ["..", "../admin", "a\nb", ["a"], ""])
      expect(
        (await begin(agent, { operation: "crm.contact", parameters: { path: { id } } })).missing,
      ).toEqual(["id"]);
    expect(await refusalOf("/intake", { operation: "crm.contact", parameters: { id: "export" } })).toBe(
      "bad_request",
    );
  });

  test("for any method and depth is asked for both", async () => {
    const asked = await begin(world.agent, { operation: "pay.files" });
    expect(asked.missing).toEqual(["method", "rest"]);
    await execute(world.agent, await answer(world.agent, asked, 'method=get rest="q1/a b.txt"'));
    expect(world.upstream.received).toMatchObject([{ method: "GET", url: "/files/q1/a%20b.txt" }]);
  });

  test("that the policy blocks is a blocked action, and is not asked about first", async () => {
    const done = await begin(world.agent, { operation: "pay.close", parameters: { id: "a" } });
    expect((await world.agent.action(done.action_id)).status).toBe("blocked");
    expect(await refusalOf("/intake", { operation: "pay.close" })).toBe("policy_blocked");
  });

  test("with an unknown operation or path value is told so", async () => {
    expect((await world.agent.api("POST", "/intake", { operation: "pay.refnd" })).json.detail).toContain(
      '"pay.refund"',
    );
    expect(await refusalOf("/intake", { operation: "pay.refund", parameters: { path: { x: 1 } } })).toBe(
      "bad_request",
    );
  });
});

describe("completing twice", () => {
  const last = { parameters: { charge: "ch_1", amount: 40 } };

  test("at once makes one action, and a different answer afterwards is refused", async () => {
    const { agent } = world;
    const asked = await begin(agent, { operation: "pay.refund" });
    const replies = await Promise.all(Array.from({ length: 6 }, () => answer(agent, asked, last)));
    const actions = await actionsOf(agent);
    expect(actions).toHaveLength(1);
    expect(replies.map(({ action_id }) => action_id)).toEqual(Array(6).fill(actions[0].id));
    expect(await refusalOf(`/intake/${asked.id}`, { parameters: { amount: 41 } })).toBe("conflict");
  });

  test("after the shard's reply was lost makes one action", async () => {
    const { agent, gateway } = world;
    const asked = await begin(agent, { operation: "pay.refund" });
    await gateway.setFaults({ object: "shard", operation: "propose", times: 1, when: "after" });
    expect(await refusalOf(`/intake/${asked.id}`, last)).toBe("unavailable");
    const [made] = await actionsOf(agent);
    expect((await answer(agent, asked, last)).action_id).toBe(made.id);
    expect(await actionsOf(agent)).toHaveLength(1);
  });

  test("with one Idempotency-Key makes one action", async () => {
    const send = () => begin(world.agent, { operation: "pay.refund", ...last }, { "idempotency-key": "k" });
    expect((await send()).action_id).toBe((await send()).action_id);
  });
});

describe("countersign ask", () => {
  const ask = (goal, input) => countersign(["ask", goal], { gateway: world.gateway, as: world.agent, input });

  test("runs the conversation and prints the action", async () => {
    const { code, stdout, stderr } = await ask("refund that customer 40", "ch_1\r\n\r\n-4\r\nnone\r\n");
    expect(code).toBe(0);
    expect(stderr).toMatch(/What is "charge".*"-4" is not an amount/s);
    expect(stdout).toMatch(
      /Amount +not given.*Once it is approved, send it with: countersign actions execute act_/s,
    );
    expect(world.upstream.received).toEqual([]);
  });

  test("tells a person that it takes an agent's key", async () => {
    const { code, stderr } = await countersign(["ask", "refund it"], { gateway: world.gateway });
    expect([code, stderr]).toEqual([1, expect.stringContaining("Set COUNTERSIGN_KEY to an agent's key")]);
  });

  test("makes nothing when the answers run out", async () => {
    const { code, stderr } = await ask("refund that customer", "");
    expect([code, await actionsOf(world.agent)]).toEqual([1, []]);
    expect(stderr).toContain("Still missing: charge, amount.");
  });
});

describe("a conversation", () => {
  test("is its agent's alone, and stops under a kill", async () => {
    const { agent, gateway } = world;
    const path = `/intake/${(await begin(agent, { operation: "pay.refund" })).id}`;
    expect(await refusalOf(path, { answer: "ch_1" }, await gateway.agent())).toBe("not_found");
    expect(await refusalOf(path, { answer: "ch_1" }, gateway.admin)).toBe("forbidden");
    await gateway.admin.must("POST", "/kills", { scope: `agent:${agent.id}`, reason: "A drill." });
    expect(await refusalOf(path, { answer: "ch_1" })).toBe("killed");
  });

  test("has limits of size, rounds and time", async () => {
    const { agent, gateway } = world;
    expect(await refusalOf("/intake", { goal: "x".repeat(2001) })).toBe("bad_request");
    const large = await begin(agent, { operation: "pay.refund" });
    const grow = (key) => refusalOf(`/intake/${large.id}`, { parameters: { [key]: "x".repeat(60_000) } });
    expect([await grow("a"), await grow("b"), await grow("c")]).toEqual([undefined, undefined, "too_large"]);
    const asked = await begin(agent, { operation: "pay.refund" });
    for (let left = asked.rounds_left; left > 0; left--) await answer(agent, asked, "no idea");
    expect(await refusalOf(`/intake/${asked.id}`, { answer: "ch_1" })).toBe("conflict");
    await gateway.advanceClock(3600_000);
    expect(await refusalOf(`/intake/${large.id}`, { answer: "ch_1" })).toBe("not_found");
  });
});

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { countersign } from "../../support/cli.ts";
import { usePayments } from "../../support/payments.ts";
import { startUpstream } from "../../support/upstream.ts";
import { addVerifier, claimedRefund, integrity, runVerifier, startWork } from "./support.ts";

const world = usePayments(undefined, { vars: { SHARDS: "1" } });
let model = null;
let first = null;
let second = null;
let running = null;

beforeAll(async () => {
  model = await startUpstream();
  [first, second] = [await addVerifier(world.gateway), await addVerifier(world.gateway)];
  const flags = ["--reviewer-model", "judge-1", "--reviewer-url", `${model.url}/v1`];
  running = runVerifier(second, 2, flags, {
    COUNTERSIGN_MODEL_KEY: "model-key",
    OPENAI_ORG_ID: "org-private",
  });
});
afterAll(async () => {
  await running?.stop();
  model?.close();
});

/** The stand-in gives each answer in turn. A number is an HTTP error. */
function answerWith(...answers) {
  model.reset();
  model.respond = (_received, response) => {
    const content = answers.shift();
    if (typeof content === "number") return response.writeHead(content).end();
    response
      .setHeader("content-type", "application/json")
      .end(JSON.stringify({ choices: [{ message: { content } }] }));
  };
}

const opinion = (fits, original = true) => JSON.stringify({ fits, original, comment: "Because." });

async function pastPhase1({ omit = false } = {}) {
  const work = await startWork(world.agent);
  const claim = await claimedRefund(world.agent, "ch_1");
  await world.agent.receipt(claim.receipt_id);
  await first.give(work.id, integrity(await work.submit(omit ? [] : [claim])));
  return work;
}

test("a model is shown the description and the calls, and its verdict is labelled as a model's", async () => {
  answerWith(`\`\`\`json\n${opinion(true, false)}\n\`\`\`\n`);
  const result = await (await pastPhase1()).result();
  expect(result).toMatchObject({
    status: "verified",
    prose: expect.stringMatching(/^A model's verdict.*nothing original/),
  });
  expect(result.phases[2].verdict.prose).toMatchObject({ judged_by: "model", reviewer: "judge-1" });
  const [{ url, headers, text }] = model.received;
  expect([url, headers.authorization]).toEqual(["/v1/chat/completions", "Bearer model-key"]);
  expect(headers).not.toHaveProperty("openai-organization");
  expect(JSON.parse(JSON.parse(text).messages[1].content)).toMatchObject({
    description: "Refunded orders.",
    calls: [{ operation: "pay.refund", target: "ch_1", outcome: "succeeded" }],
  });
});

test("a model can reject a description, and is not asked about work that failed a check", async () => {
  answerWith(opinion(false), opinion(true));
  expect(await (await pastPhase1()).result()).toMatchObject({
    status: "rejected",
    reason: expect.stringMatching(/^A model judged/),
  });
  expect(await (await pastPhase1({ omit: true })).result()).toMatchObject({
    status: "rejected",
    prose: "The prose was not judged.",
  });
  expect(model.received).toHaveLength(1);
});

test("an error or a malformed answer gives no verdict, and the model is asked again", async () => {
  answerWith(429, '{"fits": "yes", "status": "verified"}', opinion(false));
  expect((await (await pastPhase1()).result()).status).toBe("rejected");
  expect(model.received).toHaveLength(3);
  expect(running.errors).toMatch(/stays pending. The reviewer failed: 429[\s\S]*must have "fits"/);
});

test("a command can be the reviewer, and one that fails leaves the work pending", async () => {
  await running.stop();
  const script = join(world.gateway.dir, "reviewer.mjs");
  const run = () =>
    countersign([
      "verifier",
      "run",
      "--phase",
      "2",
      "--once",
      "--key-file",
      second.keyFile,
      "--reviewer-command",
      `TOKEN=secret node '${script}'`,
    ]);
  const work = await pastPhase1();
  writeFileSync(script, 'console.error("No licence."); process.exit(3);');
  expect(await run()).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("ended with 3. No licence."),
  });
  expect((await work.read()).status).toBe("pending");

  writeFileSync(
    script,
    `const { description } = await (await import("node:stream/consumers")).json(process.stdin);
    console.log(JSON.stringify({ fits: true, original: true, comment: description }));`,
  );
  expect((await run()).code).toBe(0);
  expect((await work.read()).phases[2].verdict.prose).toMatchObject({
    reviewer: "command node",
    comment: "Refunded orders.",
  });
});

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { packetJsonSchema } from "../../../src/features/review/model/packet.ts";
import { BUNDLED_CLI, countersign } from "../../support/cli.ts";
import { refund } from "../../support/payments.ts";
import { useReviews } from "./world.ts";

const world = useReviews();

function saved(name, text) {
  const path = join(world.gateway.dir, name);
  writeFileSync(path, text);
  return path;
}

test("the published JSON Schema is the one that packets are read by", () => {
  const published = readFileSync(
    join(import.meta.dirname, "../../../docs/review-packet.schema.json"),
    "utf8",
  );
  expect(JSON.parse(published)).toEqual(packetJsonSchema());
});

test("a saved packet is reviewed and challenged offline, and a broken one is refused with its place", async () => {
  const { packet } = await world.fullRun();
  const keys = ["--keys", saved("jwks.json", JSON.stringify(await world.gateway.jwks()))];
  const text = JSON.stringify(packet, null, 2);
  const file = saved("packet.json", `\uFEFF${text.replaceAll("\n", "\r\n")}`);
  const [report, tried, changed, broken] = await Promise.all([
    countersign(["review", file, ...keys]),
    countersign(["review", file, ...keys, "--challenge", "--json"]),
    countersign(["review", "-", ...keys], { input: text.replace('"ch_both"', '"<img>|[a](b)\\u001b"') }),
    countersign(["review", saved("cut.json", text.slice(0, 200)), ...keys]),
  ]);
  expect(report.code).toBe(0);
  expect(report.stdout.match(/^##? .*/gm)).toEqual([
    "# ELIGIBLE_WITH_CONTROLS",
    "## Controls",
    "## Conditions",
    "## Next step",
    "## Not proved",
  ]);
  expect([tried.code, tried.json.challenges.map(({ outcome }) => outcome)]).toEqual([
    0,
    Array(6).fill("CAUGHT"),
  ]);
  expect([changed.code, changed.stdout.split("\n")[0]]).toEqual([1, "# BLOCKED"]);
  expect(changed.stdout).toContain(String.raw`\<img>\|[a\](b)`);
  expect(broken).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/cut\.json is not JSON.* line \d+/),
  });
});

test("a verifier made by the CLI refutes an action, and its monitor keeps an agent's calls running", async () => {
  const { gateway, agent, finance } = world;
  const keyFile = ["--key-file", join(gateway.dir, "watcher.json")];
  const added = await countersign(["verifier", "add", "watcher", ...keyFile, "--model", "none"], { gateway });
  expect(added.stdout).toContain("does not declare: provider, prompt, retrieval_sources, tools, operator");
  expect(statSync(keyFile[1]).mode & 0o777).toBe(0o600);

  const { id } = await world.propose("ch_1");
  await countersign(["verifier", "refute", id, ...keyFile, "-m", "Refunded last week."]);
  const [shown, unchecked] = await Promise.all([
    countersign(["approve", id], { gateway, as: finance }),
    countersign(["monitor", agent.id, ...keyFile, "--once", "--check", "exit 3"]),
  ]);
  expect(shown.stdout).toMatch(/REFUTED by +watcher: Refunded last week\./);
  expect(unchecked).toMatchObject({ code: 1, stderr: expect.stringContaining("exited with 3") });
  const watched = () => refund(agent, 100, { charge: "ch_watched" });
  expect((await watched()).refusal).toBe("monitor_stale");

  // The monitor's own clock is now a minute behind the gateway's.
  await world.pass(60_000);
  const monitor = spawn(
    process.execPath,
    [BUNDLED_CLI, "monitor", agent.id, ...keyFile, "--every", "100ms", "--json"],
    {
      env: { ...process.env, COUNTERSIGN_URL: gateway.url },
    },
  );
  onTestFinished(() => monitor.kill());
  for await (const line of createInterface(monitor.stdout)) if (JSON.parse(line).sequence === 2) break;
  await Promise.all([once(monitor, "exit"), monitor.kill()]);
  expect((await watched()).status).toBe(200);
  await world.pass(31_000);
  expect([(await watched()).refusal, world.upstream.received.length]).toEqual(["monitor_stale", 1]);
});

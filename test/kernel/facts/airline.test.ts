import { existsSync, readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { airlinePolicy, playConversation, serveAirline } from "../../../scripts/bench/support/airline.ts";
import { Client } from "../../../src/app/cli/client.ts";
import { startGateway } from "../../support/gateway.ts";

const FILE = new URL("../../../../shared/vectors/tau-airline/runs.json.gz", import.meta.url);

test("the airline's policy stops recorded mistakes, holds few right writes, and names no customer", {
  timeout: 600_000,
}, async ({ skip, onTestFinished }) => {
  skip(!existsSync(FILE), "tau-bench's recordings are not beside the project; see docs/facts.md");
  const conversations = JSON.parse(gunzipSync(readFileSync(FILE)).toString());
  const airline = await serveAirline();
  onTestFinished(() => airline.close());
  const policy = airlinePolicy(airline.url);
  const gateway = await startGateway({ policy });
  onTestFinished(() => gateway.stop());
  const agent = new Client(gateway.url, (await gateway.agent()).key);

  const calls = [];
  for (const conversation of conversations.filter((one) => one.calls.some(({ label }) => label)))
    calls.push(...(await playConversation(gateway.url, agent, airline, conversation)));
  const stopped = calls.filter((call) => call.stopped);
  expect(stopped.filter(({ label }) => label === "wrong")).toHaveLength(17);
  expect(stopped.filter(({ label }) => label === "right")).toHaveLength(12);
  expect(stopped.filter(({ records }) => !records)).toEqual([]);

  const ids = calls.flatMap(({ arguments: given }) =>
    [given.user_id ?? [], given.reservation_id ?? []].flat(),
  );
  expect(ids.filter((id) => policy.includes(id))).toEqual([]);
});

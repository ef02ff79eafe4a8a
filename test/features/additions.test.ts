import { expect, test } from "vitest";
import { signIn } from "../support/passkey.ts";
import { useReviews } from "./review/world.ts";

const world = useReviews();
const floor = () => world.gateway.runSql("control", "SELECT doc FROM meta WHERE name = 'floor_epoch'");

test("a monitor can watch an agent that was registered a moment ago", async () => {
  const monitor = await world.verifier();
  await monitor.beat();
  const [watched, listed] = [
    () => monitor.beat({ agent: world.agent.id, sequence: 0, previous_hash: null }),
    () => monitor.api("GET", `/heartbeats/${world.agent.id}`),
  ];
  for (const ask of [watched, listed]) {
    // Only a newcomer on a shard that exists already is a mere addition.
    for (let count = 0; count < 4; count++) world.agent = await world.gateway.agent();
    expect((await ask()).status).toBe(200);
  }
});

test("sign-in links, enrolments, logins and a rebuild of the index make no call decide again", async () => {
  const person = await world.gateway.person();
  const before = await floor();
  expect((await (await signIn(world.gateway, person)).get("")).status).toBe(200);
  await world.gateway.admin.must("POST", "/index/rebuild");
  expect(await floor()).toEqual(before);

  const [passkey] = (await person.must("GET", `/principals/${person.id}/passkeys`)).items;
  await person.must("DELETE", `/principals/${person.id}/passkeys/${passkey.id}`);
  expect(await floor()).not.toEqual(before);
});

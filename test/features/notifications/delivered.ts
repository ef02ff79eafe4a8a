import { expect } from "vitest";
import { runAlarmJobs } from "../activity/support.ts";

/** What a receiver got at a path, once no notification is waiting. */
export async function delivered(gateway, hooks, path) {
  const waiting = async () => {
    await runAlarmJobs(gateway);
    return (await gateway.admin.must("GET", "/receivers")).items.filter((one) => one.waiting > 0);
  };
  await expect.poll(waiting).toEqual([]);
  return hooks.received.filter(({ url }) => url === path).map(({ text }) => JSON.parse(text));
}

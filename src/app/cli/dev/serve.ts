import { once } from "node:events";
import { join } from "node:path";
import { Refused } from "../client.ts";
import { Failure } from "../failure.ts";
import type { CliFeature } from "../features.ts";
import { writePrivateJson } from "../files.ts";
import { output, plain } from "../output.ts";
import { readPolicyFile } from "../policy-file.ts";
import { FIRST_ADMIN } from "../secrets.ts";
import { upstreamSecrets } from "./dev-secrets.ts";
import { type LocalGateway, type LocalOptions, startLocalGateway } from "./local-gateway.ts";
import { SAMPLE_APPROVER, startSample } from "./sample.ts";
import { tourText } from "./tour.ts";
import { endWithNpmStart } from "./watchdog.ts";

export interface DevFlags {
  policy?: string;
  dir: string;
  port: number;
  shards: number;
  quiet?: boolean;
}

async function startWithPolicy(path: string, options: Omit<LocalOptions, "name">): Promise<LocalGateway> {
  const { text, policy } = readPolicyFile(path);
  const gateway = await startLocalGateway({ ...options, name: policy.gateway });
  try {
    await gateway.admin.putPolicy(text);
  } catch (error) {
    // It runs on under the policy it had, so that a second admin can agree or a key can be replaced.
    if (error instanceof Refused) console.error(plain(`${path} is NOT active. ${error.detail}`));
    else await gateway.stop().then(() => Promise.reject(error));
  }
  return gateway;
}

/** Runs until it is interrupted. */
export async function serveDev(
  { policy, dir, port, shards, quiet }: DevFlags,
  features: CliFeature[],
): Promise<void> {
  endWithNpmStart();
  const onLog = (line: string, level: string): void => {
    if (level === "error") console.error(plain(line));
    else if (!quiet) console.log(plain(line));
  };
  const options = { dir, port, vars: { ...upstreamSecrets(), SHARDS: String(shards) }, onLog };
  const sample = policy ? null : await startSample(options);
  const gateway = sample ?? (await startWithPolicy(policy ?? "", options));
  const dev = {
    dir,
    people: sample ? [SAMPLE_APPROVER.id, FIRST_ADMIN] : [FIRST_ADMIN],
    isSample: sample !== null,
  };
  const notes: string[] = [];
  for (const feature of features) notes.push(...((await feature.onDevStart?.(gateway, dev)) ?? []));
  const ready = {
    url: gateway.url,
    admin_key: gateway.adminKey,
    agent_key: sample?.agentKey,
    approver_key: sample?.approverKey,
  };
  writePrivateJson(join(dir, "dev.json"), ready);

  if (output.json) console.log(JSON.stringify({ event: "ready", url: gateway.url, dir }));
  else {
    console.log(`Countersign is running at ${gateway.url}. Its admin key is in ${join(dir, "dev.json")}.\n`);
    if (sample) console.log(tourText(sample, dir));
    for (const note of notes) console.log(note);
  }

  const { workerd } = gateway.runtime;
  if (workerd) await once(workerd, "exit");
  await gateway.stop();
  throw new Failure("workerd has stopped.");
}

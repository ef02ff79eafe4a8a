import { randomBytes } from "node:crypto";
import { join } from "node:path";
import * as z from "zod";
import type { Client } from "../client.ts";
import { Failure } from "../failure.ts";
import { keptInFile, writePrivateJson } from "../files.ts";
import { type LocalGateway, type LocalOptions, startLocalGateway } from "./local-gateway.ts";
import { samplePolicy } from "./sample-policy.ts";
import { sampleSignIn } from "./sample-provider.ts";
import { startSampleUpstream } from "./sample-upstream.ts";

const NAME = "sample";
const SAMPLE_AGENT = { id: "support-bot", kind: "agent", roles: ["support"], upstream: "pay" };
export const SAMPLE_APPROVER = {
  id: "finance-lead",
  kind: "person",
  roles: ["finance", "approver", "security", "auditor"],
};

const sampleSchema = z.object({ port: z.int(), keys: z.record(z.string(), z.string()) });

export interface Sample extends LocalGateway {
  agentKey: string;
  approverKey: string;
  /** What the sample upstream has really refunded. */
  refunds: object[];
}

/** A policy that someone has applied in this folder is theirs, and the sample does not overwrite it. */
async function activateUnlessReplaced(admin: Client, earlierPort: number, port: number): Promise<void> {
  const origin = (at: number): string => `http://127.0.0.1:${at}`;
  const policyAt = (at: number): string => samplePolicy(NAME, origin(at)) + sampleSignIn(origin(at));
  const active = await (await admin.fetch("/gate/v1/policy")).text();
  // Release 0.1.0's sample had no sign-in.
  const samples = [policyAt(earlierPort), samplePolicy(NAME, origin(earlierPort))];
  if (samples.includes(active) || !active.includes("upstreams")) await admin.putPolicy(policyAt(port));
  else if (earlierPort === 0) {
    throw new Failure(
      "This folder has a policy of its own. Pass it with --policy, or run the sample in another --dir.",
    );
  }
}

/** A local gateway with a sample upstream, policy, agent and approver. */
export async function startSample(options: Omit<LocalOptions, "name">): Promise<Sample> {
  const secret = randomBytes(24).toString("hex");
  const gateway = await startLocalGateway({
    ...options,
    name: NAME,
    vars: { ...options.vars, UPSTREAM_PAY: secret },
  });
  const path = join(options.dir, "sample.json");
  const kept = keptInFile(path, sampleSchema, () => ({ port: 0, keys: {} }));
  // The same port as before: a new URL would void the approvals that are waiting.
  const upstream = await startSampleUpstream(secret, kept.port);
  const stop = (): Promise<void> => gateway.stop().finally(upstream.close);

  async function keyOf(principal: { id: string }): Promise<string> {
    const key =
      kept.keys[principal.id] ?? (await gateway.admin.post<{ key: string }>("/principals", principal)).key;
    kept.keys[principal.id] = key;
    writePrivateJson(path, { ...kept, port: upstream.port });
    return key;
  }

  try {
    await activateUnlessReplaced(gateway.admin, kept.port, upstream.port);
    return {
      ...gateway,
      stop,
      refunds: upstream.refunds,
      agentKey: await keyOf(SAMPLE_AGENT),
      approverKey: await keyOf(SAMPLE_APPROVER),
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

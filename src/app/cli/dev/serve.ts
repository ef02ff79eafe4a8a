import { once } from "node:events";
import { join } from "node:path";
import { LOOPBACK_HOST } from "../../../kernel/model/policy/schema/common.ts";
import { Refused } from "../client.ts";
import { Failure, wrongUse } from "../failure.ts";
import type { CliFeature } from "../features.ts";
import { writePrivateJson } from "../files.ts";
import { output, plain } from "../output.ts";
import { readPolicyFile } from "../policy-file.ts";
import { FIRST_ADMIN } from "../secrets.ts";
import { upstreamSecrets } from "./dev-secrets.ts";
import { type LocalGateway, type LocalOptions, startLocalGateway } from "./local-gateway.ts";
import { SAMPLE_APPROVER, startSample } from "./sample.ts";
import { serviceWorkers } from "./services.ts";
import { tourText } from "./tour.ts";
import { endWithNpmStart } from "./watchdog.ts";

export interface DevFlags {
  policy?: string;
  dir: string;
  host: string;
  port: number;
  https?: boolean;
  cert?: string;
  key?: string;
  service?: string[];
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

function httpsOf({ https, cert, key }: DevFlags): LocalOptions["https"] {
  if (cert && key) return { cert, key };
  if (cert || key) throw wrongUse("Give --cert and --key together.");
  return https;
}

function httpsText({ url, certificate }: NonNullable<LocalGateway["https"]>, { cert }: DevFlags): string {
  if (cert) return `It takes HTTPS at ${url}.\n`;
  return `It takes HTTPS at ${url}, with the self-signed certificate ${certificate}.
Name that file in SSL_CERT_FILE for gh, GIT_SSL_CAINFO for git, CURL_CA_BUNDLE for curl, or NODE_EXTRA_CA_CERTS for Node.\n`;
}

/** Runs until it is interrupted. */
export async function serveDev(flags: DevFlags, features: CliFeature[]): Promise<void> {
  const { policy, dir, host, port, service = [], shards, quiet } = flags;
  endWithNpmStart();
  const onLog = (line: string, level: string): void => {
    if (level === "error") console.error(plain(line));
    else if (!quiet) console.log(plain(line));
  };
  const options = {
    dir,
    host,
    port,
    https: httpsOf(flags),
    vars: { ...upstreamSecrets(), SHARDS: String(shards) },
    ...(await serviceWorkers(service)),
    onLog,
  };
  if (!options.https && !LOOPBACK_HOST.test(host) && host !== "::1")
    console.error("Other machines can reach this gateway, and their keys travel unencrypted. Add --https.");
  const sample = policy ? null : await startSample(options);
  const gateway = sample ?? (await startWithPolicy(policy ?? "", options));
  const dev = {
    dir,
    people: sample ? [SAMPLE_APPROVER.id, FIRST_ADMIN] : [FIRST_ADMIN],
    isSample: sample !== null,
  };
  const notes: string[] = [];
  for (const feature of features) notes.push(...((await feature.onDevStart?.(gateway, dev)) ?? []));
  const addresses = {
    url: gateway.url,
    https_url: gateway.https?.url,
    certificate: gateway.https?.certificate,
  };
  const ready = {
    ...addresses,
    admin_key: gateway.adminKey,
    agent_key: sample?.agentKey,
    approver_key: sample?.approverKey,
  };
  writePrivateJson(join(dir, "dev.json"), ready);

  if (output.json) console.log(JSON.stringify({ event: "ready", ...addresses, dir }));
  else {
    console.log(`Countersign is running at ${gateway.url}. Its admin key is in ${join(dir, "dev.json")}.\n`);
    if (gateway.https) console.log(httpsText(gateway.https, flags));
    if (sample) console.log(tourText(sample, dir));
    for (const note of notes) console.log(note);
  }

  const { workerd } = gateway.runtime;
  if (workerd) await once(workerd, "exit");
  await gateway.stop();
  throw new Failure("workerd has stopped.");
}

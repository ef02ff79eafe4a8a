import { styleText } from "node:util";
import type { PolicyVersion, StoredPolicy } from "../../../kernel/control/policy-versions.ts";
import { hashPolicy } from "../../../kernel/model/hash.ts";
import { type Alert, diffPolicies, type PolicyDiff } from "../../../kernel/model/policy/diff.ts";
import { policyWarnings } from "../../../kernel/model/policy/warnings.ts";
import { formatProblem } from "../../../kernel/model/policy/yaml-file.ts";
import { visible } from "../../../kernel/model/text.ts";
import { type Client, connect, type Page, route } from "../client.ts";
import { Failure, wrongUse } from "../failure.ts";
import { confirm, output, plain, show } from "../output.ts";
import { policyKeys, readPolicyFile } from "../policy-file.ts";

export interface CandidateFlags {
  change?: string;
  revision?: number;
}

const COLOURS: Record<string, "green" | "red" | "cyan"> = { "+": "green", "-": "red", "@": "cyan" };

export async function activePolicy(client: Client): Promise<{ hash: string; text: string }> {
  const text = await (await client.fetch("/gate/v1/policy")).text();
  return { hash: hashPolicy(text), text };
}

function storedPolicy(client: Client, version: number): Promise<StoredPolicy> {
  return client.get(`/policy/versions/${version}`);
}

/** The text of a file, of a change that waits for another admin, or of an earlier version. */
export async function candidateText(
  file: string | undefined,
  { change, revision }: CandidateFlags,
): Promise<string> {
  if ([file, change, revision].filter((given) => given !== undefined).length !== 1)
    throw wrongUse("Give one of a file, --change and --revision.");
  if (file !== undefined) return readPolicyFile(file).text;
  if (revision !== undefined) return (await storedPolicy(connect(), revision)).text;
  return (await connect().get<{ text: string }>(route`/policy/changes/${change ?? ""}`)).text;
}

function alertLines({ key, before, after }: Alert): string[] {
  const event = before === null ? "ADDED" : after === null ? "REMOVED" : "CHANGED";
  return [
    `!! ${event} ${key}`,
    ...(before === null ? [] : [`!!   was ${before}`]),
    ...(after === null ? [] : [`!!   now ${after}`]),
  ];
}

/** The alerts come last, where a long diff cannot scroll them away. */
function printDiff({ alerts, lines }: PolicyDiff): void {
  if (output.json) return;
  for (const line of lines) {
    const colour = COLOURS[line.charAt(0)];
    console.log(colour ? styleText(colour, visible(line)) : visible(line));
  }
  if (alerts.length === 0) return;
  const warning = [
    "",
    "!! This changes where calls and secrets go, or who is trusted:",
    ...alerts.flatMap(alertLines),
  ];
  for (const line of warning) console.log(styleText(["bold", "yellow"], visible(line)));
}

async function activate(client: Client, text: string, flags: { yes?: boolean }): Promise<void> {
  const active = await activePolicy(client);
  const diff = diffPolicies(active.text, text, policyKeys);
  const changed = hashPolicy(text) !== active.hash;
  printDiff(diff);
  if (changed) await confirm("Make this the active policy?", flags);
  // If-Match: fails if the policy has changed since the diff was made.
  const reply = await client.putPolicy(text, active.hash);
  const { version, hash } = await reply.json<PolicyVersion>();
  const receipt = reply.headers.get("countersign-receipt");
  show({ version, hash, changed, receipt_id: receipt, ...diff }, () =>
    changed
      ? `\nVersion ${version} is active (${hash}).\nReceipt: ${receipt}`
      : `Version ${version} is active already (${hash}).`,
  );
}

export async function applyPolicy(path: string, flags: { yes?: boolean }): Promise<void> {
  const { text, policy } = readPolicyFile(path);
  for (const warning of output.json ? [] : policyWarnings(text, policy))
    console.error(plain(`${path}: warning: ${formatProblem(warning)}`));
  await activate(connect(), text, flags);
}

export async function rollBack(version: number | undefined, flags: { yes?: boolean }): Promise<void> {
  const client = connect();
  const wanted =
    version ?? (await client.get<Page<PolicyVersion>>("/policy/versions", { limit: 2 })).items[1]?.version;
  if (wanted === undefined) throw new Failure("There is no earlier version.");
  await activate(client, (await storedPolicy(client, wanted)).text, flags);
}

export async function showDiff(file: string | undefined, flags: CandidateFlags): Promise<void> {
  const text = await candidateText(file, flags);
  const diff = diffPolicies((await activePolicy(connect())).text, text, policyKeys);
  printDiff(diff);
  if (output.json || diff.lines.length === 0) show(diff, () => "It is the same as the active policy.");
}

export async function showPolicy(version: number | undefined): Promise<void> {
  const policy = await (version === undefined ? activePolicy(connect()) : storedPolicy(connect(), version));
  if (!output.json && !process.stdout.isTTY) process.stdout.write(policy.text);
  else show(policy, () => policy.text.replaceAll("\r\n", "\n").trimEnd());
}

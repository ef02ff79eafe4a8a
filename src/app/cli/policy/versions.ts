import { styleText } from "node:util";
import type { PolicyVersion, StoredPolicy } from "../../../kernel/control/policy-versions.ts";
import { hashPolicy } from "../../../kernel/model/hash.ts";
import type { Alert, PolicyDiff } from "../../../kernel/model/policy/diff.ts";
import { approverSums } from "../../../kernel/model/policy/people.ts";
import { policyWarnings } from "../../../kernel/model/policy/warnings.ts";
import type { Problem } from "../../../kernel/model/policy/yaml-file.ts";
import { visible } from "../../../kernel/model/text.ts";
import { diffWithNotes } from "../../policy-diff.ts";
import { type Client, connect, type Page, Refused, route } from "../client.ts";
import { Failure, wrongUse } from "../failure.ts";
import { confirm, output, plain, show } from "../output.ts";
import { policyKeys, readPolicyFile } from "../policy-file.ts";
import { remarkLines } from "./check.ts";
import { nameWarnings } from "./names.ts";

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

/** The remarks and alerts come last, where a long diff cannot scroll them away. */
function printDiff({ alerts, notes, lines }: PolicyDiff, remarks: string[]): void {
  if (output.json) return;
  for (const line of lines) {
    const colour = COLOURS[line.charAt(0)];
    console.log(colour ? styleText(colour, visible(line)) : visible(line));
  }
  for (const note of notes) console.log(`Note: ${visible(note)}`);
  for (const remark of remarks) console.error(plain(remark));
  if (alerts.length === 0) return;
  const warning = [
    "",
    "!! This changes where calls and secrets go, or who is trusted:",
    ...alerts.flatMap(alertLines),
  ];
  for (const line of warning) console.log(styleText(["bold", "yellow"], visible(line)));
}

/** A policy that would get around a kill is refused with the kill's id, which is all that its release needs. */
function withReleaseHint(error: unknown): unknown {
  const killId = error instanceof Refused && error.killId;
  if (!killId) return error;
  const hint = `The active policy and the kill stay. To release it: countersign kills release ${killId} --reason "…"`;
  return new Failure(`${error.message}\n${hint}`, 1, error.json);
}

interface Candidate {
  /** Names it in a warning. */
  source: string;
  text: string;
  /** What `policy check` says of it. */
  checked?: { warnings: Problem[]; notes: Problem[] };
}

async function activate(
  client: Client,
  { source, text, checked }: Candidate,
  flags: { yes?: boolean },
): Promise<void> {
  const active = await activePolicy(client);
  const diff = diffWithNotes(active.text, text, policyKeys);
  const changed = hashPolicy(text) !== active.hash;
  const warnings = [...(checked?.warnings ?? []), ...(await nameWarnings(client, text))];
  const sums = checked?.notes ?? [];
  printDiff(diff, [...remarkLines(source, "note", sums), ...remarkLines(source, "warning", warnings)]);
  if (changed) await confirm("Make this the active policy?", flags);
  // If-Match: fails if the policy has changed since the diff was made.
  const reply = await client
    .putPolicy(text, active.hash)
    .catch((error) => Promise.reject(withReleaseHint(error)));
  const { version, hash } = await reply.json<PolicyVersion>();
  const receipt = reply.headers.get("countersign-receipt");
  const notes = [...diff.notes, ...sums.map(({ message }) => message)];
  show({ version, hash, changed, receipt_id: receipt, ...diff, notes, warnings }, () =>
    changed
      ? `\nVersion ${version} is active (${hash}).\nReceipt: ${receipt}`
      : `Version ${version} is active already (${hash}).`,
  );
}

export async function applyPolicy(path: string, flags: { yes?: boolean }): Promise<void> {
  const { text, policy } = readPolicyFile(path);
  const checked = { warnings: policyWarnings(text, policy), notes: approverSums(text, policy) };
  await activate(connect(), { source: path, text, checked }, flags);
}

export async function rollBack(version: number | undefined, flags: { yes?: boolean }): Promise<void> {
  const client = connect();
  const wanted =
    version ?? (await client.get<Page<PolicyVersion>>("/policy/versions", { limit: 2 })).items[1]?.version;
  if (wanted === undefined) throw new Failure("There is no earlier version.");
  const { text } = await storedPolicy(client, wanted);
  await activate(client, { source: `version ${wanted}`, text }, flags);
}

export async function showDiff(file: string | undefined, flags: CandidateFlags): Promise<void> {
  const text = await candidateText(file, flags);
  const client = connect();
  const diff = diffWithNotes((await activePolicy(client)).text, text, policyKeys);
  const warnings = await nameWarnings(client, text);
  printDiff(diff, remarkLines(file ?? flags.change ?? `version ${flags.revision}`, "warning", warnings));
  if (output.json || diff.lines.length === 0)
    show({ ...diff, warnings }, () => "It is the same as the active policy.");
}

export async function showPolicy(version: number | undefined): Promise<void> {
  const policy = await (version === undefined ? activePolicy(connect()) : storedPolicy(connect(), version));
  if (!output.json && !process.stdout.isTTY) process.stdout.write(policy.text);
  else show(policy, () => policy.text.replaceAll("\r\n", "\n").trimEnd());
}

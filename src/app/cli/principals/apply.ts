import type { Deactivated } from "../../../kernel/control/people.ts";
import type { IssuedKey } from "../../../kernel/control/principals.ts";
import { counted } from "../../../kernel/model/plural.ts";
import type { PrincipalRecord } from "../../api/endpoints/principals.ts";
import { type Client, connect, type Page, Refused, route } from "../client.ts";
import { Failure } from "../failure.ts";
import { confirm, output, plain, show } from "../output.ts";
import { describeRosterStep, planRoster, type RosterStep } from "./plan.ts";
import { readRoster } from "./roster.ts";

export interface ApplyFlags {
  dryRun?: boolean;
  keep?: boolean;
  yes?: boolean;
}

interface StepResult {
  status: "done" | "waiting" | "refused";
  detail?: string;
  key?: string;
}

async function wholeRegistry(client: Client): Promise<PrincipalRecord[]> {
  const registry: PrincipalRecord[] = [];
  for (let cursor: string | null = ""; cursor !== null; ) {
    const page: Page<PrincipalRecord> = await client.get("/principals", { limit: 1000, cursor });
    registry.push(...page.items);
    cursor = page.next;
  }
  return registry;
}

async function takeStep(client: Client, step: RosterStep): Promise<StepResult> {
  const path = route`/principals/${step.id}`;
  if (step.change === "add") {
    const { key } = await client.post<IssuedKey>("/principals", {
      id: step.id,
      kind: step.kind,
      ...step.after,
    });
    return { status: "done", key };
  }
  if (step.change === "deactivate") {
    const { orphaned } = await client.send<Deactivated>("DELETE", path);
    return { status: "done", detail: orphaned.length > 0 ? `Orphaned: ${orphaned.join(", ")}.` : undefined };
  }
  try {
    await client.send("PATCH", path, step.after);
    return { status: "done" };
  } catch (error) {
    const { roles: before = [] } = step.before;
    const kept = before.filter((role) => step.after.roles?.includes(role));
    // Losing a role does not wait for the quorum that the rest of the change needs.
    if (error instanceof Refused && error.code === "approval_pending" && kept.length < before.length)
      await client.send("PATCH", path, { roles: kept });
    throw error;
  }
}

function failedStep(error: unknown): StepResult {
  if (!(error instanceof Failure)) throw error;
  const isWaiting = error instanceof Refused && error.code === "approval_pending";
  return { status: isWaiting ? "waiting" : "refused", detail: isWaiting ? error.detail : error.message };
}

export async function applyRoster(path: string, flags: ApplyFlags): Promise<void> {
  const { entries, ignored } = readRoster(path);
  const client = connect();
  const { steps, keptAdmins, problems } = planRoster(
    entries,
    await wholeRegistry(client),
    flags.keep === true,
  );
  if (problems.length > 0) throw new Failure(problems.map((problem) => `${path}: ${problem}`).join("\n"));

  const say = (line: string): void => void (output.json || console.log(plain(line)));
  const notes = [
    ...(ignored.length > 0 ? [`These columns are ignored: ${ignored.join(", ")}.`] : []),
    ...keptAdmins.map(
      (id) => `The admin ${id} is not in the file, and stays. To end an admin, list them with active: false.`,
    ),
  ];
  for (const line of [...steps.map(describeRosterStep), ...notes]) say(line);
  if (flags.dryRun || steps.length === 0)
    return show({ changes: steps, notes }, () =>
      steps.length > 0 ? "Nothing was changed." : "The registry matches the file.",
    );

  // Deactivation is permanent, so a truncated file must not cause it without a confirmation.
  if (!flags.yes && !process.stdin.isTTY && steps.some(({ change }) => change === "deactivate"))
    throw new Failure(
      "Nothing was changed. Deactivation cannot be undone: add --yes to go on, or --keep to spare those who are absent.",
    );
  await confirm(`Make ${counted(steps.length, "change")}?`, flags);

  const changes: (RosterStep & StepResult)[] = [];
  say("");
  for (const step of steps) {
    const result = await takeStep(client, step).catch(failedStep);
    changes.push({ ...step, ...result });
    // Printed as it comes, since a key is shown only once.
    if (result.key) say(`The key of ${step.id}, which is not shown again: ${result.key}`);
    if (result.detail) say(`${step.id}: ${result.detail}`);
  }
  const made = changes.filter(({ status }) => status === "done").length;
  const summary = `Made ${made} of ${counted(steps.length, "change")}.`;
  if (made < steps.length)
    throw new Failure(`${summary} Run this again once the others can be made.`, 1, { changes, notes });
  show({ changes, notes }, () => summary);
}

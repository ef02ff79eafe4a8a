import { createInterface } from "node:readline";
import type { ActionRecord } from "../../app/api/action-record.ts";
import { actionText } from "../../app/cli/action-text.ts";
import { type Client, connect, Refused, route } from "../../app/cli/client.ts";
import { HELP_GROUPS } from "../../app/cli/command-tree.ts";
import { Failure } from "../../app/cli/failure.ts";
import type { CliFeature } from "../../app/cli/features.ts";
import { plain, show } from "../../app/cli/output.ts";
import type { IntakeRecord } from "./routes.ts";

/** The CLI uses a local gateway's admin key by default, which intake refuses. The error says what to set. */
async function begin(client: Client, goal: string): Promise<IntakeRecord> {
  try {
    return await client.post("/intake", { goal });
  } catch (error) {
    if (!(error instanceof Refused) || error.code !== "forbidden") throw error;
    throw new Failure(`${error.message} Set COUNTERSIGN_KEY to an agent's key.`, 1, error.json);
  }
}

/** An answer that the gateway cannot use leaves the conversation as it was, so the question comes again. */
async function sendAnswer(client: Client, intake: IntakeRecord, answer: string): Promise<IntakeRecord> {
  try {
    return await client.post(route`/intake/${intake.id}`, { answer });
  } catch (error) {
    if (!(error instanceof Refused) || !["bad_request", "ambiguous_request"].includes(error.code))
      throw error;
    console.error(plain(error.detail));
    return intake;
  }
}

/** Questions go to standard error, so that standard output holds only the result. */
async function converse(client: Client, begun: IntakeRecord): Promise<IntakeRecord> {
  let intake = begun;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const pose = (): void => {
    console.error(plain(intake.questions[0] ?? ""));
    if (process.stdin.isTTY) terminal.prompt();
  };
  try {
    pose();
    for await (const line of terminal) {
      if (line.trim() !== "") intake = await sendAnswer(client, intake, line);
      if (intake.status === "complete") return intake;
      pose();
    }
  } finally {
    terminal.close();
  }
  throw new Failure(`No action was made. Still missing: ${intake.missing.join(", ")}.`, 1, intake);
}

export const intakeCli: CliFeature = {
  addCommands(program, features) {
    program
      .command("ask <goal...>")
      .description("as an agent: turn a goal into an exact action, by answering questions")
      .helpGroup(HELP_GROUPS.actions)
      .action(async (goal: string[]) => {
        const client = connect();
        const begun = await begin(client, goal.join(" "));
        const intake = begun.status === "complete" ? begun : await converse(client, begun);
        const action = await client.get<ActionRecord>(route`/actions/${intake.action_id ?? ""}`);
        const isRefused = action.status === "blocked" || action.status === "denied";
        const next = isRefused
          ? ""
          : `\n\nNothing has been sent. ${action.status === "pending" ? "Once it is approved, send" : "Send"} it with: countersign actions execute ${action.id}`;
        show({ ...intake, action }, () => actionText(action, features) + next);
        if (isRefused) process.exitCode = 1;
      });
  },
};

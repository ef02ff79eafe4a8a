import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { type Checkpoint, openCheckpoint } from "../../../kernel/model/ledger/checkpoint.ts";
import { provesConsistency } from "../../../kernel/model/ledger/merkle.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import type { TrustedKeys } from "../../../kernel/model/token/signing.ts";
import { type Client, connect, Refused } from "../client.ts";
import { Failure, wrongUse } from "../failure.ts";
import { readJsonFile, writePrivateJson } from "../files.ts";
import { readJwks } from "../jwks.ts";
import { plain, show } from "../output.ts";
import { isTransient } from "./tail.ts";

export interface WitnessFlags {
  keys: string;
  state: string;
  every?: number;
  accept?: string[];
}

const text = z.string();
const listSchema = z.object({ items: z.array(z.object({ checkpoint: text })) });
const proofSchema = z.object({ proof: z.array(text) });

const findingSchema = z.object({
  kind: z.enum(["fork", "rollback", "vanished"]),
  ledger: text,
  seen_at: text,
  /** Signed notes. */
  earlier: text,
  current: text.nullable(),
  proof: z.array(text).optional(),
});

const stateSchema = z.object({
  checkpoints: z.array(text),
  /** Not yet accepted. They stay, so that a gateway cannot clear one by showing the old history again. */
  findings: z.array(findingSchema),
  accepted: z.array(findingSchema),
});

type Finding = z.infer<typeof findingSchema>;
type State = z.infer<typeof stateSchema>;
type Signed = Checkpoint & { note: string };

const MEANINGS = {
  fork: "does not begin with the entries that it had",
  rollback: "has fewer entries than it had",
  vanished: "is no longer listed",
};

/** Evidence against the gateway. It ends `witness --every`, which retries other failures. */
class WitnessFailure extends Failure {}

function byLedger(notes: string[], keys: TrustedKeys, source: string): Map<string, Signed> {
  const opened = notes.map((note): [string, Signed] => {
    const checkpoint = openCheckpoint(note, keys);
    if (checkpoint) return [checkpoint.ledger, { ...checkpoint, note }];
    throw new WitnessFailure(
      `FAILED: ${source} has a checkpoint that no trusted key signed. If the gateway's key was rotated, get its keys again.\n\n${note}`,
    );
  });
  return new Map(opened);
}

/** A reply without a proof gives the empty proof, which then fails the check. */
async function proofOf(client: Client, { ledger, size: from }: Signed, to: number): Promise<string[]> {
  const reply = await client.get("/ledger/consistency", { ledger, from, to }).catch((error) => {
    if (error instanceof Refused && ["conflict", "not_found"].includes(error.code)) return null;
    throw error;
  });
  return proofSchema.safeParse(reply).data?.proof ?? [];
}

async function compare(
  client: Client,
  earlier: Signed,
  current: Signed | undefined,
): Promise<Finding | null> {
  const { ledger, note } = earlier;
  const evidence = { ledger, seen_at: timestamp(Date.now()), earlier: note, current: current?.note ?? null };
  if (!current) return { kind: "vanished", ...evidence };
  if (current.size < earlier.size) return { kind: "rollback", ...evidence };
  if (earlier.size === 0) return null;
  const proof = current.size === earlier.size ? [] : await proofOf(client, earlier, current.size);
  return provesConsistency(earlier, current, proof) ? null : { kind: "fork", ...evidence, proof };
}

function findingText({ kind, ledger, seen_at, earlier, current }: Finding): string {
  const head = `${kind.toUpperCase()}: ${ledger} ${MEANINGS[kind]} (seen at ${seen_at}).`;
  return `${head}\n\nSigned earlier:\n${earlier}${current ? `\nSigned since:\n${current}` : ""}`;
}

async function checkLedgers(
  client: Client,
  keys: TrustedKeys,
  path: string,
  accepted: string[] = [],
): Promise<void> {
  const state = readState(path);
  const listed = listSchema.safeParse(await client.get("/ledger/checkpoints")).data;
  if (!listed) throw new WitnessFailure("FAILED: the gateway did not answer with a list of checkpoints.");
  const current = byLedger(
    listed.items.map(({ checkpoint }) => checkpoint),
    keys,
    "the gateway",
  );
  const kept = byLedger(state.checkpoints, keys, path);
  const { findings } = state;
  const isDisputed = (ledger: string): boolean => findings.some((finding) => finding.ledger === ledger);
  for (const earlier of kept.values()) {
    const finding = isDisputed(earlier.ledger)
      ? null
      : await compare(client, earlier, current.get(earlier.ledger));
    if (finding) findings.push(finding);
  }
  for (const [ledger, checkpoint] of current) if (!isDisputed(ledger)) kept.set(ledger, checkpoint);
  writePrivateJson(path, { ...state, checkpoints: [...kept.values()].map(({ note }) => note) });

  if (findings.length > 0) {
    const advice = `The evidence is kept in ${path}. Once it is explained, go on with --accept LEDGER.`;
    throw new WitnessFailure([...findings.map(findingText), advice].join("\n"), 1, { ok: false, findings });
  }
  const ledgers = [...kept.values()].map(({ ledger, size, root }) => ({ ledger, size, root }));
  const entries = ledgers.reduce((sum, { size }) => sum + size, 0);
  const exception = accepted.length > 0 ? `, apart from the accepted change to ${accepted.join(", ")}` : "";
  const outcome = state.checkpoints.length > 0 ? `have only grown${exception}` : "are witnessed from now on";
  show({ ok: true, ledgers }, () => `OK: ${ledgers.length} ledgers with ${entries} entries ${outcome}.`);
}

function readState(path: string): State {
  const isNew = !existsSync(path);
  return isNew
    ? { checkpoints: [], findings: [], accepted: [] }
    : readJsonFile(path, stateSchema, "a witness's state");
}

/** Continues from the disputed checkpoint, and keeps the finding as evidence. */
function accept(path: string, ledger: string): void {
  const { checkpoints, findings, accepted } = readState(path);
  const finding = findings.find((one) => one.ledger === ledger);
  if (!finding) throw wrongUse(`${path} has no finding about ${ledger}.`);
  writePrivateJson(path, {
    checkpoints: checkpoints.flatMap((note) => (note === finding.earlier ? (finding.current ?? []) : note)),
    findings: findings.filter((one) => one !== finding),
    accepted: [...accepted, finding],
  });
}

export async function witness({ state, every, ...flags }: WitnessFlags): Promise<void> {
  const client = connect();
  for (const ledger of flags.accept ?? []) accept(state, ledger);
  await checkLedgers(client, readJwks(flags.keys), state, flags.accept);
  while (every) {
    await sleep(every);
    // The keys are read each time, so that a rotation needs no restart.
    await checkLedgers(client, readJwks(flags.keys), state).catch((error) => {
      if (error instanceof WitnessFailure || !isTransient(error)) throw error;
      console.error(plain(`${error.message} Trying again.`));
    });
  }
}

import * as z from "zod";
import { hashPolicy } from "../hash.ts";
import type { JsonObject } from "../json/value.ts";
import type { TrustedKeys } from "../token/signing.ts";
import { Chain, type Start, startSchema } from "./chain.ts";
import { checkActionLine, checkEntryLine, type EntryLine, type ReceiptCheck } from "./check-entry.ts";
import type { Checkpoint } from "./checkpoint.ts";
import type { LedgerHead } from "./entry.ts";
import { Flaw, parseLine, shaped } from "./export-line.ts";
import { KeyOrder } from "./key-order.ts";
import { openManifest } from "./manifest.ts";
import { PasskeyCheck } from "./passkey-check.ts";

const startLineSchema = z.strictObject({ start: startSchema });
const policyLineSchema = z.strictObject({ policy: z.strictObject({ hash: z.string(), text: z.string() }) });

export interface ExportFault {
  ok: false;
  line: number;
  ledger: string | null;
  index: number | null;
  problem: string;
}

export interface ExportSummary {
  ok: true;
  entries: number;
  actions: number;
  policies: number;
  passkey_assertions: number;
  /** False when a passkey's enrolment lies before the export's period. */
  passkeys_enrolled: boolean;
  ledgers: LedgerHead[];
  exported_at: string;
  since: string | null;
  until: string | null;
  /** What is worth a look, and is no proof of tampering. */
  warnings: string[];
}

export type ExportVerdict = ExportSummary | ExportFault;

type Place = { line: number; ledger: string; index: number };

class ExportCheck {
  readonly #keys: TrustedKeys;
  readonly #keyOrder: KeyOrder;
  readonly #checks: ReceiptCheck[];
  readonly #earlier: Map<string, Checkpoint>;
  readonly #chains = new Map<string, Chain>();
  readonly #passkeys = new PasskeyCheck<Place>();
  readonly #citedPolicies = new Set<string | null>();
  readonly #counts = { entries: 0, actions: 0, policies: 0 };
  #last: EntryLine | null = null;
  #mayTakeAction = false;

  constructor(keys: TrustedKeys, earlier: Checkpoint[], checks: ReceiptCheck[]) {
    this.#checks = checks;
    this.#keys = keys;
    this.#keyOrder = new KeyOrder(keys);
    this.#earlier = new Map(earlier.map((checkpoint) => [checkpoint.ledger, checkpoint]));
  }

  /** Gives a verdict for the manifest's line, and null for any other that holds. */
  take(members: JsonObject, line: number): ExportVerdict | null {
    const mayTakeAction = this.#mayTakeAction;
    this.#mayTakeAction = false;
    if ("manifest" in members) return this.#close(members);
    if ("start" in members) this.#start(shaped(startLineSchema, members).start);
    else if ("policy" in members) this.#policy(members);
    else if (!("action" in members)) this.#entry(members, line);
    else if (!this.#last || !mayTakeAction) throw new Flaw("The action follows no entry.");
    else {
      checkActionLine(members, this.#last);
      this.#counts.actions++;
    }
    return null;
  }

  cutOff(): Flaw {
    const entry = this.#last?.entry;
    const at = entry ? { ledger: entry.ledger, index: entry.index + 1 } : null;
    return new Flaw("The export ends here without its manifest: it was cut off.", at);
  }

  #chain(ledger: string, start?: Start): Chain {
    const chain = this.#chains.get(ledger) ?? new Chain(ledger, this.#earlier.get(ledger), start);
    this.#chains.set(ledger, chain);
    return chain;
  }

  #start(start: Start): void {
    if (this.#chains.has(start.ledger)) throw new Flaw("The ledger has started already.", start);
    this.#chain(start.ledger, start);
  }

  #entry(members: JsonObject, line: number): void {
    const checked = checkEntryLine(members, this.#keys, this.#checks);
    const { ledger, index } = checked.entry;
    this.#chain(ledger).append(checked.entry);
    this.#keyOrder.take(checked);
    const problem = this.#passkeys.feed(members.receipt, { line, ledger, index });
    if (problem) throw new Flaw(problem, checked.entry);
    this.#citedPolicies.add(checked.receipt.policy_hash);
    this.#last = checked;
    this.#mayTakeAction = true;
    this.#counts.entries++;
  }

  #policy(members: JsonObject): void {
    const { hash, text } = shaped(policyLineSchema, members).policy;
    if (hashPolicy(text) !== hash) throw new Flaw("The policy was edited: it does not match its hash.");
    if (!this.#citedPolicies.delete(hash))
      throw new Flaw("The policy is repeated, or no receipt refers to it.");
    this.#counts.policies++;
  }

  #close(members: JsonObject): ExportVerdict {
    const { manifest, checkpoints } = openManifest(members, this.#keys);
    const listed = new Set(manifest.ledgers.map(({ ledger }) => ledger));
    for (const [place, head] of manifest.ledgers.entries()) {
      const checkpoint = checkpoints[place];
      if (checkpoint) this.#chain(head.ledger).close(head, checkpoint);
    }
    for (const ledger of [...this.#chains.keys(), ...this.#earlier.keys()]) {
      if (listed.has(ledger)) continue;
      const problem = this.#chains.has(ledger)
        ? "The manifest does not list this ledger."
        : "The ledger has vanished: it has an earlier checkpoint, and is not in this export.";
      throw new Flaw(problem, { ledger, index: 0 });
    }
    for (const kind of ["actions", "policies"] as const) {
      const [promised, seen] = [manifest[kind] ?? 0, this.#counts[kind]];
      if (promised !== seen)
        throw new Flaw(`The manifest lists ${promised} ${kind}, and the export has ${seen}.`);
    }
    const unenrolled = this.#passkeys.finish();
    if (unenrolled && !manifest.since) return { ok: false, ...unenrolled.place, problem: unenrolled.problem };
    return {
      ok: true,
      ...this.#counts,
      passkey_assertions: this.#passkeys.checked,
      passkeys_enrolled: !unenrolled,
      ledgers: [...this.#chains.values()].map(({ head }) => head),
      exported_at: manifest.exported_at,
      since: manifest.since ?? null,
      until: manifest.until ?? null,
      warnings: this.#keyOrder.warnings,
    };
  }
}

/** Checks an export line by line, in constant memory. Each ledger must have grown from its `earlier` checkpoint. */
export async function verifyExport(
  lines: AsyncIterable<string> | Iterable<string>,
  keys: TrustedKeys,
  earlier: Checkpoint[] = [],
  checks: ReceiptCheck[] = [],
): Promise<ExportVerdict> {
  const check = new ExportCheck(keys, earlier, checks);
  let verdict: ExportVerdict | null = null;
  let line = 0;
  try {
    for await (const raw of lines) {
      line++;
      const content = raw.trim();
      if (content === "") continue;
      if (verdict) throw new Flaw("There is more after the manifest.");
      verdict = check.take(parseLine(content), line);
    }
    if (!verdict) throw check.cutOff();
    return verdict;
  } catch (error) {
    if (!(error instanceof Flaw)) throw error;
    const { at, message } = error;
    return { ok: false, line, ledger: at?.ledger ?? null, index: at?.index ?? null, problem: message };
  }
}

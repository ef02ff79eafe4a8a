import { existsSync, readdirSync } from "node:fs";
import { extname, join } from "node:path";
import type { Command } from "commander";
import type { ReceiptCheck } from "../../kernel/model/ledger/check-entry.ts";
import type { ActionRecord } from "../api/action-record.ts";
import type { Client } from "./client.ts";
import type { LocalGateway } from "./dev/local-gateway.ts";
import type { VerifyFlags } from "./evidence/verify.ts";

/** What a feature's `cli.ts` exports. Every command loads that file, so it imports heavy code on use. */
export interface CliFeature {
  addCommands(program: Command, features: CliFeature[]): void;
  /** More lines for an action that is shown to a person, by label. */
  actionDetails?(record: ActionRecord): Record<string, string[]>;
  /** Runs on every receipt of an export or a proof that is verified. */
  receiptCheck?: ReceiptCheck;
  /** Verifies a file in the feature's own format. False if the first line shows that it is in another. */
  verifyOwnFile?(firstLine: string, path: string, flags: VerifyFlags): Promise<boolean>;
  /** A single-use link with which a person first signs in to the console. */
  signInLink?(admin: Client, person: string): Promise<string>;
  /** Runs once `countersign dev` has started its gateway. Returns lines to print. */
  onDevStart?(
    gateway: LocalGateway,
    dev: { dir: string; people: string[]; isSample: boolean },
  ): Promise<string[]>;
}

const FEATURES = join(import.meta.dirname, "..", "..", "features");

/**
 * What the features export from their file of one name. The CLI goes by the folders, because the list in
 * app/features.ts is the Worker's: it must not lead to Node-only code, and Node cannot load its JSX.
 */
export async function featureExports<Export extends object>(
  file: string,
  load: (feature: string) => Promise<Record<string, Export>>,
): Promise<Export[]> {
  const names = readdirSync(FEATURES).filter((name) =>
    existsSync(join(FEATURES, name, file + extname(import.meta.filename))),
  );
  return (await Promise.all(names.map(load))).flatMap((module) => Object.values(module));
}

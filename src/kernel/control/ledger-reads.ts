import { consistencyOf, excerptOf, follow, inclusionOf } from "../ledger/excerpt.ts";
import { findRow, type Range, readRows, readSignedRows } from "../ledger/reads.ts";
import type { LedgerHead } from "../model/ledger/entry.ts";
import type { ControlScope } from "./scope.ts";

export const controlLedgerReads = {
  ledgerHead: ({ ledger }: ControlScope, _input: null): LedgerHead => ledger.head(),
  ledgerRows: ({ ledger }: ControlScope, range: Range) => readRows(ledger, range),
  signedRows: ({ ledger }: ControlScope, range: Range) => readSignedRows(ledger, range),
  findRow: ({ ledger }: ControlScope, { id }: { id: string }) => findRow(ledger, id),
  ledgerExcerpt: excerptOf,
  ledgerInclusion: inclusionOf,
  ledgerConsistency: consistencyOf,
  followLedger: follow,
};

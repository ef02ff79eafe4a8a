import type { LedgerHead } from "../../core/ledger/entry.ts";
import { exportPage, findRow, type Range, readRows } from "../ledger/reads.ts";
import type { ControlScope } from "./scope.ts";

export const controlLedgerReads = {
  ledgerHead: ({ ledger }: ControlScope, _input: null): LedgerHead => ledger.head(),
  exportPage: ({ ledger }: ControlScope, range: Range) => exportPage(ledger, range),
  ledgerRows: ({ ledger }: ControlScope, range: Range) => readRows(ledger, range),
  findRow: ({ ledger }: ControlScope, { id }: { id: string }) => findRow(ledger, id),
};

import { AUDITORS } from "../../core/principal.ts";
import { exportLedgers } from "../../gate/export.ts";
import { type Endpoint, endpoint } from "../endpoint.ts";

const JSON_LINES = "application/x-ndjson";

const exportAll = endpoint(
  {
    method: "get",
    path: "/ledger/export",
    name: "ledger.export",
    summary: "Every ledger as JSON Lines, ending in a signed manifest",
    access: AUDITORS,
    replyType: JSON_LINES,
  },
  async ({ visit }) =>
    new Response(await exportLedgers(visit), {
      headers: { "Content-Type": JSON_LINES, "Cache-Control": "no-store" },
    }),
);

export const ledgerEndpoints: Endpoint[] = [exportAll];

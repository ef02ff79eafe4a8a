import * as z from "zod";
import { ask } from "../../../kernel/context.ts";
import { RESTORES } from "../../../kernel/control/restore/marks.ts";
import { ledgerName } from "../../../kernel/ledger/all-ledgers.ts";
import { ADMINS, AUDITORS } from "../../../kernel/model/principal.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { askChange } from "../../changes.ts";
import { changeReply, type Endpoint, endpoint } from "../endpoint.ts";
import { reason } from "../schemas.ts";
import { evidenceEndpoints } from "./evidence.ts";

const text = z.string();

const statusSchema = z.object({
  shards: z.array(
    z.object({
      ledger: text,
      entries: z.int(),
      checkpointed: z.int().describe("How many of them Control has a checkpoint of."),
      archived: z.int().describe("How many of them are in R2."),
      bytes: z.int(),
      fullness: z.number().describe("The share of the size limit in use. From 0.9 the shard refuses calls."),
    }),
  ),
  restores: z
    .array(z.object({ ledger: text, detected_at: text, sign: text }))
    .describe("What was found restored or emptied, and refuses calls until an admin recovers."),
});

export type LedgerStatus = z.infer<typeof statusSchema>;

const status = endpoint(
  {
    method: "get",
    path: "/ledger/status",
    name: "ledger.status",
    summary: "Each shard's size and archive, and any restore that awaits recovery",
    access: AUDITORS,
    reply: statusSchema,
  },
  async ({ context }) => ({
    shards: await Promise.all(
      context.snapshot.shards.map(async (shard) => {
        const { ledger, size } = await ask(context, shard, "ledgerHead", null);
        return { ledger, entries: size, ...(await ask(context, shard, "shardStorage", null)) };
      }),
    ),
    restores: context.snapshot.get(RESTORES).map(({ home, detectedAt, sign }) => ({
      ledger: ledgerName(context, home),
      detected_at: timestamp(detectedAt),
      sign,
    })),
  }),
);

const recover = endpoint(
  {
    method: "post",
    path: "/ledger/recover",
    name: "restore.recover",
    summary: "Resume after a restore. Voids every approval and token issued so far",
    access: ADMINS,
    body: z.strictObject({ reason }),
    reply: z.object({ recovered: z.array(text).describe("The ledgers. Empty when none had been restored.") }),
  },
  async ({ context, body }) =>
    changeReply(await askChange(context, "recover", body), (homes) => ({
      recovered: homes.map((home) => ledgerName(context, home)),
    })),
);

const macKeys = endpoint(
  {
    method: "get",
    path: "/secrets/mac",
    name: "secrets.mac",
    summary: "The names of the MAC secrets, newest first, and the API keys that depend on the older ones",
    access: ADMINS,
    reply: z.object({
      mac_keys: z.array(text),
      older_api_keys: z.array(z.object({ principal: text, key_id: text })),
    }),
  },
  ({ context }) => askControl(context.stubs, "macKeyUse", null),
);

export const ledgerEndpoints: Endpoint[] = [...evidenceEndpoints, status, recover, macKeys];

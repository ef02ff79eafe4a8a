import * as z from "zod";
import { ask, type CallerContext } from "../../../kernel/context.ts";
import { countAdmins, QUORUM } from "../../../kernel/control/quorum.ts";
import { RESTORES } from "../../../kernel/control/restore/marks.ts";
import { ACTIVE_KILLS, type ControlSnapshot, POLICY } from "../../../kernel/control/snapshot.ts";
import { RESPONDERS } from "../../../kernel/model/principal.ts";
import { errorMessage } from "../../../kernel/model/text.ts";
import { SECOND, timestamp } from "../../../kernel/model/time.ts";
import { within } from "../../../kernel/runtime/clock.ts";
import { askControl, StaleEpoch } from "../../../kernel/runtime/stubs.ts";
import { type Endpoint, endpoint } from "../endpoint.ts";

const ANSWER_WITHIN = 5 * SECOND;
const NEARLY_FULL = 0.8;

const checkSchema = z.object({
  check: z.string(),
  status: z.enum(["ok", "warning", "failed"]),
  detail: z.string(),
});
const statusSchema = z.object({ now: z.string(), findings: z.array(checkSchema) });

export type HealthCheck = z.infer<typeof checkSchema>;
export type Status = z.infer<typeof statusSchema>;

async function probe(
  { clock }: CallerContext,
  check: string,
  work: () => Promise<string>,
): Promise<HealthCheck> {
  try {
    const detail = await within(clock, ANSWER_WITHIN, work());
    return detail === undefined
      ? { check, status: "failed", detail: "No answer in 5 s." }
      : { check, status: "ok", detail };
  } catch (error) {
    if (error instanceof StaleEpoch) throw error;
    return { check, status: "failed", detail: errorMessage(error) };
  }
}

async function describeShard(context: CallerContext, shard: number): Promise<string> {
  const { size } = await ask(context, shard, "ledgerHead", null);
  const { archived, fullness } = await ask(context, shard, "shardStorage", null);
  const detail = `${size} entries, ${archived} archived; ${Math.round(fullness * 100)}% full.`;
  if (fullness >= NEARLY_FULL) throw new Error(`${detail} It refuses calls from 90%.`);
  return detail;
}

function restoreFindings(snapshot: ControlSnapshot): HealthCheck[] {
  return snapshot.get(RESTORES).map(({ home, sign }) => ({
    check: `restore of ${home === "control" ? home : `shard ${home}`}`,
    status: "failed",
    detail: `It was restored or emptied: ${sign}. Run: countersign ledger recover`,
  }));
}

function secretFindings({ env, snapshot }: CallerContext): HealthCheck[] {
  const named = new Set(JSON.stringify(snapshot.policy.settings).match(/(?<=")UPSTREAM_[A-Z0-9_]+(?=")/g));
  return [...named].map((name) =>
    Reflect.get(env, name)
      ? { check: `secret ${name}`, status: "ok", detail: "Set." }
      : { check: `secret ${name}`, status: "failed", detail: "The policy names it, and it is not set." },
  );
}

function settingFindings(snapshot: ControlSnapshot): HealthCheck[] {
  const finding = (check: string, warning: string | false, fine: string): HealthCheck => ({
    check,
    status: warning ? "warning" : "ok",
    detail: warning || fine,
  });
  const { version } = snapshot.get(POLICY);
  const [admins, { wanted }] = [countAdmins(snapshot), snapshot.get(QUORUM)];
  const kills = snapshot.get(ACTIVE_KILLS).map(({ scope }) => scope);
  const observed = [...snapshot.policy.upstreams.values()]
    .filter(({ settings }) => settings.mode === "observe")
    .map(({ name }) => name);
  return [
    finding(
      "policy",
      version === 0 && "None has been applied, so every call is blocked.",
      `Version ${version}.`,
    ),
    finding(
      "enforcement",
      observed.length > 0 && `Only observed: ${observed.join(", ")}.`,
      "Every upstream is enforced.",
    ),
    finding(
      "admins",
      admins < wanted && `admin_quorum is ${wanted}, with ${admins} active.`,
      `${admins} active.`,
    ),
    finding("kills", kills.length > 0 && `On for ${kills.join(", ")}.`, "None is on."),
  ];
}

/** Asks every part of the gateway whether it works. It calls no upstream. */
async function runHealthChecks(context: CallerContext): Promise<HealthCheck[]> {
  const { env, stubs, snapshot } = context;
  const probes = await Promise.all([
    probe(context, "control", async () => `${(await askControl(stubs, "ledgerHead", null)).size} entries.`),
    ...snapshot.shards.map((shard) => probe(context, `shard ${shard}`, () => describeShard(context, shard))),
    probe(
      context,
      "D1",
      async () =>
        `Migrated to ${await env.DB.prepare("SELECT max(name) AS name FROM d1_migrations").first("name")}.`,
    ),
    probe(context, "R2", () => env.BUCKET.list({ limit: 1 }).then(() => "Answers.")),
  ]);
  return [...probes, ...restoreFindings(snapshot), ...settingFindings(snapshot), ...secretFindings(context)];
}

const status = endpoint(
  {
    method: "get",
    path: "/status",
    name: "status.read",
    summary: "Check Control, every shard, D1, R2 and the secrets that the policy names",
    access: RESPONDERS,
    reply: statusSchema,
  },
  async ({ context }) => ({ findings: await runHealthChecks(context), now: timestamp(context.clock.now()) }),
);

export const statusEndpoints: Endpoint[] = [status];

import { errorMessage } from "../core/text.ts";
import { SECOND } from "../core/time.ts";
import { countAdmins, QUORUM } from "../state/control/quorum.ts";
import { ACTIVE_KILLS, type Directory, POLICY } from "../state/directory.ts";
import { within } from "../state/host.ts";
import { askControl, StaleEpoch } from "../state/links.ts";
import { RESTORES } from "../state/restores.ts";
import { ask, type Visit } from "./visit.ts";

const ANSWER_WITHIN = 5 * SECOND;
const NEARLY_FULL = 0.8;

export interface Finding {
  check: string;
  status: "ok" | "warning" | "failed";
  detail: string;
}

async function probe({ clock }: Visit, check: string, work: () => Promise<string>): Promise<Finding> {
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

async function describeShard(visit: Visit, shard: number): Promise<string> {
  const { size } = await ask(visit, shard, "ledgerHead", null);
  const { archived, fullness } = await ask(visit, shard, "shardStorage", null);
  const detail = `${size} entries, ${archived} archived; ${Math.round(fullness * 100)}% full.`;
  if (fullness >= NEARLY_FULL) throw new Error(`${detail} It refuses calls from 90%.`);
  return detail;
}

function restoreFindings(directory: Directory): Finding[] {
  return directory.get(RESTORES).map(({ home, sign }) => ({
    check: `restore of ${home === "control" ? home : `shard ${home}`}`,
    status: "failed",
    detail: `It was restored or emptied: ${sign}. Run: countersign ledger recover`,
  }));
}

function secretFindings({ env, directory }: Visit): Finding[] {
  const named = new Set(JSON.stringify(directory.policy.settings).match(/(?<=")UPSTREAM_[A-Z0-9_]+(?=")/g));
  return [...named].map((name) =>
    Reflect.get(env, name)
      ? { check: `secret ${name}`, status: "ok", detail: "Set." }
      : { check: `secret ${name}`, status: "failed", detail: "The policy names it, and it is not set." },
  );
}

function settingFindings(directory: Directory): Finding[] {
  const finding = (check: string, warning: string | false, fine: string): Finding => ({
    check,
    status: warning ? "warning" : "ok",
    detail: warning || fine,
  });
  const { version } = directory.get(POLICY);
  const [admins, { wanted }] = [countAdmins(directory), directory.get(QUORUM)];
  const kills = directory.get(ACTIVE_KILLS).map(({ scope }) => scope);
  const observed = [...directory.policy.upstreams.values()]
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
export async function checkUp(visit: Visit): Promise<Finding[]> {
  const { env, links, directory } = visit;
  const probes = await Promise.all([
    probe(visit, "control", async () => `${(await askControl(links, "ledgerHead", null)).size} entries.`),
    ...directory.shards.map((shard) => probe(visit, `shard ${shard}`, () => describeShard(visit, shard))),
    probe(
      visit,
      "D1",
      async () =>
        `Migrated to ${await env.DB.prepare("SELECT max(name) AS name FROM d1_migrations").first("name")}.`,
    ),
    probe(visit, "R2", () => env.BUCKET.list({ limit: 1 }).then(() => "Answers.")),
  ]);
  return [...probes, ...restoreFindings(directory), ...settingFindings(directory), ...secretFindings(visit)];
}

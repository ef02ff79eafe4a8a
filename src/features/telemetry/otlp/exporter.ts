import type { QueueLengths } from "../../../app/backlog.ts";
import { type PostFailure, postJson } from "../../../app/posting.ts";
import { type LedgerOwner, readBatch } from "../../../kernel/ledger/follower.ts";
import { positionAt } from "../../../kernel/ledger/reads.ts";
import type { LedgerFollower } from "../../../kernel/ledger/watching.ts";
import { DAY, MINUTE, SECOND, timestamp } from "../../../kernel/model/time.ts";
import { backgroundJob } from "../../../kernel/runtime/background-job.ts";
import { log } from "../../../kernel/runtime/log.ts";
import { type MetaValue, metaValue } from "../../../kernel/runtime/meta.ts";
import { collectorOf, SIGNALS, type Signal } from "../policy-keys.ts";
import { exportRequest } from "./signals.ts";

const FIRST_BACK_OFF = 2 * SECOND;
const LONGEST_BACK_OFF = 5 * MINUTE;
const GIVE_UP_AFTER = DAY;
const LONGEST_RUN = 10 * SECOND;
/** The other 4xx answers say that this batch will never be taken. A wrong credential can be put right. */
const WORTH_REPEATING = [401, 403, 408, 429];

/** The outbox is the ledger from a position on, so a call adds no row and a dead collector fills nothing. */
interface Outbox {
  from: number;
  failures?: number;
  dueAt?: number;
}

const OUTBOXES: Record<Signal, MetaValue<Outbox | null>> = {
  traces: metaValue<Outbox | null>("otlp_traces", null),
  logs: metaValue<Outbox | null>("otlp_logs", null),
};

function isFinal({ status = 0 }: PostFailure): boolean {
  return status >= 400 && status < 500 && !WORTH_REPEATING.includes(status);
}

async function afterFailure(
  { ledger, clock }: LedgerOwner,
  signal: Signal,
  { from, failures = 0 }: Outbox,
  next: number,
  failure: PostFailure,
): Promise<Outbox> {
  const { error, pause = 0 } = failure;
  log("telemetry_failed", { signal, error });
  const kept = isFinal(failure) ? next : await positionAt(ledger, timestamp(clock.now() - GIVE_UP_AFTER));
  if (kept > from) log("telemetry_dropped", { signal, count: kept - from });
  if (isFinal(failure)) return { from: next };
  const backOff = Math.min(Math.max(FIRST_BACK_OFF * 2 ** failures, pause), LONGEST_BACK_OFF);
  return { from: Math.max(from, kept), failures: failures + 1, dueAt: clock.now() + backOff };
}

/** Entries that arrive meanwhile wait for the next run, which keeps batches large. Gives the time of that run. */
async function sendDue(owner: LedgerOwner, signal: Signal): Promise<number | null> {
  const { sql, ledger, clock, home } = owner;
  const stored = OUTBOXES[signal];
  let outbox = stored.get(sql);
  if (!outbox) return null;
  const { size } = ledger.head();
  for (const stopAt = clock.now() + LONGEST_RUN; outbox.from < size; ) {
    const { policy } = await owner.recentSnapshot();
    const collector = collectorOf(policy);
    if (!collector?.signals.includes(signal)) {
      stored.set(sql, null);
      return null;
    }
    const { from, dueAt = 0 } = outbox;
    if (dueAt > clock.now() || clock.now() >= stopAt) return Math.max(dueAt, clock.now());
    const { records, next } = await readBatch(ledger, { from, until: size });
    const request = exportRequest(signal, records, policy, home);
    const failure =
      request &&
      (await postJson(owner, {
        subject: "The collector",
        url: `${collector.url}/v1/${signal}`,
        body: JSON.stringify(request),
        secretHeaders: collector.headers,
      }));
    // A crash just here sends the batch again, with the same ids.
    outbox = failure ? await afterFailure(owner, signal, outbox, next, failure) : { from: next };
    // Outside a commit, which would run every alarm job again for nothing.
    stored.set(sql, outbox);
  }
  return null;
}

/** Sends one ledger's receipts to the collector, from when the policy first names one. */
export function exporter(): LedgerFollower {
  const senders = SIGNALS.map((signal) => backgroundJob<LedgerOwner>((owner) => sendDue(owner, signal)));
  return {
    wants: (policy) => collectorOf(policy) !== undefined,
    onBatch({ sql }, { policy }, [first]) {
      for (const signal of collectorOf(policy)?.signals ?? [])
        if (first && !OUTBOXES[signal].get(sql)) OUTBOXES[signal].set(sql, { from: first.position });
    },
    async after(owner) {
      const times = (await Promise.all(senders.map((send) => send(owner)))).filter((at) => at !== null);
      return times.length > 0 ? Math.min(...times) : null;
    },
  };
}

export const exportBacklog: QueueLengths = ({ sql, ledger }) => {
  const { size } = ledger.head();
  return Object.fromEntries(
    SIGNALS.map((signal) => [`otlp_${signal}`, size - (OUTBOXES[signal].get(sql)?.from ?? size)]),
  );
};

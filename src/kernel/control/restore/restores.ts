import { gateReceipt, SYSTEM } from "../../ledger/gate-receipt.ts";
import type { JsonObject } from "../../model/json/value.ts";
import { log } from "../../runtime/log.ts";
import { Publication, RESTARTED_AT } from "../published.ts";
import type { ControlScope } from "../scope.ts";
import { type ControlMark, RESTORES, type Restore } from "./marks.ts";
import { checkpointRecordOf } from "./recorded.ts";

export function markOf({ snapshot, ledger }: ControlScope): ControlMark {
  const { size, head } = ledger.head();
  return { epoch: snapshot.epoch, size, head };
}

function halt(
  { snapshot, ledger, clock }: ControlScope,
  publication: Publication,
  { home, sign }: Omit<Restore, "detectedAt">,
  evidence: JsonObject,
): void {
  const now = clock.now();
  const others = snapshot.get(RESTORES).filter((restore) => restore.home !== home);
  publication.set(RESTORES, [...others, { home, sign, detectedAt: now }]);
  const event = { home: "control", now, requester: SYSTEM, operation: "gate.restore.detect" } as const;
  ledger.append(gateReceipt(event, { details: { home, sign, ...evidence, epoch: publication.epoch } }));
  log("restore", { home, sign });
}

/**
 * A mark comes from Control's own durable past, so however late or often it arrives, Control is at or
 * beyond it, unless Control has been restored.
 */
export function checkMark(control: ControlScope, mark: ControlMark): null {
  const { sql, snapshot, ledger, clock } = control;
  const isFromLostHistory = mark.epoch < RESTARTED_AT.get(sql);
  if (isFromLostHistory || (mark.epoch <= snapshot.epoch && ledger.grewFrom(mark))) return null;
  control.commit(() => {
    // Copies of the lost epochs are still about, and nobody knows the highest. The time is above them all.
    const epoch = Math.max(Math.floor(clock.now()), mark.epoch + 1, snapshot.epoch + 1);
    RESTARTED_AT.set(sql, epoch);
    const sign = "it lacks changes that it had published";
    const evidence = { lost: { ...mark }, found: { ...markOf(control) } };
    halt(control, new Publication(sql, { epoch }), { home: "control", sign }, evidence);
  });
  return null;
}

export function isHalted({ snapshot }: ControlScope, shard: number): boolean {
  return snapshot.get(RESTORES).some(({ home }) => home === shard);
}

export interface RestoreReport {
  shard: number;
  /** Of the record that the shard compared itself with. */
  generation: number;
  /** How many entries it has. */
  size: number;
}

export function reportRestore(control: ControlScope, { shard, generation, size }: RestoreReport): null {
  const record = checkpointRecordOf(control.sql, shard);
  if (generation !== record.generation || isHalted(control, shard)) return null;
  const sign = `its ledger of ${size} entries does not extend its checkpoint of ${record.size}`;
  const evidence = { lost_checkpoint: record.checkpoint ?? null, found_size: size };
  control.commit(() => halt(control, new Publication(control.sql), { home: shard, sign }, evidence));
  return null;
}

import { openCheckpoint } from "../../model/ledger/checkpoint.ts";
import { provesConsistency } from "../../model/ledger/merkle.ts";
import type { ControlScope } from "../scope.ts";
import type { RecordedCheckpoint } from "./marks.ts";
import { checkpointRecordOf, saveRecord } from "./recorded.ts";
import { isHalted, reportRestore } from "./restores.ts";

export interface CheckpointOffer {
  shard: number;
  /** What the shard believes that Control has recorded. The proof starts there. */
  after: RecordedCheckpoint;
  checkpoint: string;
  head: string | null;
  proof: string[];
}

/** Answers with what is recorded now. An offer that is repeated, late or based on an older record changes nothing. */
export function recordCheckpoint(control: ControlScope, offer: CheckpointOffer): RecordedCheckpoint {
  const { shard, after, checkpoint, head, proof } = offer;
  const record = checkpointRecordOf(control.sql, shard);
  const { generation } = record;
  if (after.generation !== generation || after.size !== record.size || isHalted(control, shard))
    return record;
  const offered = openCheckpoint(checkpoint, control.keyring().trusted);
  // During a rotation the shard may have the new key first.
  if (!offered) throw new Error(`The checkpoint of shard ${shard} is not signed by a key that Control has.`);
  const { size, root } = offered;
  if (
    record.size === 0 ||
    provesConsistency({ size: record.size, root: record.root ?? "" }, offered, proof)
  ) {
    return saveRecord(control.sql, shard, { generation, size, head, root, checkpoint });
  }
  reportRestore(control, { shard, generation, size });
  return record;
}

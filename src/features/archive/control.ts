import { RESTORES } from "../../kernel/control/restore/marks.ts";
import type { ControlScope } from "../../kernel/control/scope.ts";
import type { ControlPart } from "../../kernel/feature.ts";
import { subtreeRoots } from "../../kernel/ledger/tree.ts";
import { HOUR, timestamp } from "../../kernel/model/time.ts";
import { backgroundJob } from "../../kernel/runtime/background-job.ts";
import { SEGMENT_ACTIONS_TABLE, sealSegment } from "./sealing.ts";
import { pruneArchive } from "./shard/retention.ts";

/** One step. Each is a commit, which runs the alarm jobs again. */
async function archiveLedger(control: ControlScope): Promise<number | null> {
  const { snapshot, ledger, clock } = control;
  // The entries of a restored Control stay where an admin can still compare them with what was lost.
  if (!ledger.isOpen || snapshot.get(RESTORES).some(({ home }) => home === "control")) return null;
  const { archive_after, actions } = snapshot.policy.settings.retention;
  const ago = (milliseconds: number): string => timestamp(clock.now() - milliseconds);
  // Stores the tree's nodes for the full blocks, which a shard's checkpoints do for it.
  await subtreeRoots(control, []);
  const due = { recordedBy: ago(archive_after), within: ledger.head().size };
  const mayBeMore = (await sealSegment(control, due)) || (await pruneArchive(control, ago(actions)));
  return clock.now() + (mayBeMore ? 0 : HOUR);
}

export function archiveControl(): ControlPart {
  return {
    schemas: [{ name: "segment_actions", steps: [SEGMENT_ACTIONS_TABLE] }],
    jobs: { archive: backgroundJob(archiveLedger) },
  };
}

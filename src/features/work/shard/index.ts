import type { ShardPart } from "../../../kernel/feature.ts";
import { countedWait, type Wait } from "../../../kernel/shard/connections.ts";
import { leased, type UnleasedOperation, unleased } from "../../../kernel/shard/scope.ts";
import { abandonOverdueWork, currentWork, forgetOldWork } from "./attest.ts";
import { erasePayloads } from "./erasure.ts";
import { recordPublisher, storedWorkRecord } from "./records.ts";
import { openWork, saveSubmission } from "./submit.ts";
import { awaitWorkTask, giveWorkVerdict, pollWorkTasks, takeWorkTask, workForVerifier } from "./tasks.ts";
import { listWorks, storedWork, type WorkSearch, worksSchema, workWindows } from "./works.ts";

const operations = {
  startWork: leased(openWork),
  submitWork: leased(saveSubmission),
  readWork: leased((shard, { id }: { id: string }) => currentWork(shard, id) ?? null),
  listWorks: leased(({ sql }, search: WorkSearch) => listWorks(sql, search)),
  awaitAttestation: unleased((shard, wait: Wait & { id: string }) =>
    countedWait(shard, wait, () =>
      shard.waiters.until(
        wait.id,
        wait.milliseconds,
        () => storedWork(shard.sql, wait.id)?.attestation !== null,
      ),
    ),
  ),
  readWorkRecord: unleased(({ sql }, { agent }: { agent: string }) => storedWorkRecord(sql, agent)),
  pollWorkTasks: unleased(pollWorkTasks),
  awaitWorkTask: unleased(awaitWorkTask),
  takeWorkTask: leased(takeWorkTask),
  workForVerifier: leased(workForVerifier),
  workWindows: unleased(({ sql }, request: { agent: string; ids: string[] }) => workWindows(sql, request)),
  giveWorkVerdict: leased(giveWorkVerdict),
};

type Operations = typeof operations;

declare module "../../../kernel/shard/operations.ts" {
  interface ShardOperations extends Operations {
    publishWorkRecords: UnleasedOperation<null, Promise<null>>;
  }
}

export function workShard(): ShardPart {
  const publish = recordPublisher();
  return {
    schemas: [worksSchema],
    operations: { ...operations, publishWorkRecords: unleased(publish) },
    erase: erasePayloads,
    jobs: { abandonOverdueWork, forgetOldWork, publishWorkRecords: publish },
  };
}

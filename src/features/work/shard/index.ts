import { leased, type ShardPart, unleased } from "../../../kernel/shard/scope.ts";
import { abandonOverdueWork, currentWork, forgetOldWork } from "./attest.ts";
import { publishRecords, storedWorkRecord } from "./records.ts";
import { openWork, saveSubmission } from "./submit.ts";
import { awaitWorkTask, giveWorkVerdict, takeWorkTask, workForVerifier } from "./tasks.ts";
import { listWorks, storedWork, type WorkSearch, worksSchema, workWindows } from "./works.ts";

export const workPart = {
  schemas: [worksSchema],
  operations: {
    startWork: leased(openWork),
    submitWork: leased(saveSubmission),
    readWork: leased((shard, { id }: { id: string }) => currentWork(shard, id) ?? null),
    listWorks: leased(({ sql }, search: WorkSearch) => listWorks(sql, search)),
    awaitAttestation: unleased(({ sql, waiters }, { id, wait }: { id: string; wait: number }) =>
      waiters.until(id, wait, () => storedWork(sql, id)?.attestation !== null),
    ),
    readWorkRecord: unleased(({ sql }, { agent }: { agent: string }) => storedWorkRecord(sql, agent)),
    publishWorkRecords: unleased((shard, _input: null) => publishRecords(shard)),
    awaitWorkTask: unleased(awaitWorkTask),
    takeWorkTask: leased(takeWorkTask),
    workForVerifier: leased(workForVerifier),
    workWindows: unleased(({ sql }, request: { agent: string; ids: string[] }) => workWindows(sql, request)),
    giveWorkVerdict: leased(giveWorkVerdict),
  },
  chores: { abandonOverdueWork, forgetOldWork, publishWorkRecords: publishRecords },
} satisfies ShardPart;

import { gated, type ShardPart, ungated } from "../scope.ts";
import { abandonOverdueWork, currentWork, forgetOldWork } from "./attest.ts";
import { publishRecords, recordOf } from "./records.ts";
import { startWork, submitWork } from "./submit.ts";
import { awaitWorkTask, giveWorkVerdict, takeWorkTask, workForVerifier } from "./tasks.ts";
import { listWorks, storedWork, type WorkSearch, worksSchema, workWindows } from "./works.ts";

export const workPart = {
  schemas: [worksSchema],
  operations: {
    startWork: gated(startWork),
    submitWork: gated(submitWork),
    readWork: gated((shard, { id }: { id: string }) => currentWork(shard, id) ?? null),
    listWorks: gated(({ sql }, search: WorkSearch) => listWorks(sql, search)),
    awaitAttestation: ungated(({ sql, waiters }, { id, wait }: { id: string; wait: number }) =>
      waiters.until(id, wait, () => storedWork(sql, id)?.attestation !== null),
    ),
    readWorkRecord: ungated(({ sql }, { agent }: { agent: string }) => recordOf(sql, agent)),
    publishWorkRecords: ungated((shard, _input: null) => publishRecords(shard)),
    awaitWorkTask: ungated(awaitWorkTask),
    takeWorkTask: gated(takeWorkTask),
    workForVerifier: gated(workForVerifier),
    workWindows: ungated(({ sql }, request: { agent: string; ids: string[] }) => workWindows(sql, request)),
    giveWorkVerdict: gated(giveWorkVerdict),
  },
  chores: { abandonOverdueWork, forgetOldWork, publishWorkRecords: publishRecords },
} satisfies ShardPart;

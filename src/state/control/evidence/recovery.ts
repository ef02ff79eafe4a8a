import type { Home } from "../../../core/ids.ts";
import { ADMINS } from "../../../core/principal.ts";
import { NOTHING_RECORDED, RESTORES } from "../../restores.ts";
import type { Change } from "../change.ts";
import { publishVoidings } from "../voidings.ts";
import { recordOf, saveRecord } from "./recorded.ts";

/** A restore may have unspent any grant, so calls resume only once every earlier one is void. */
export const recover: Change<{ reason: string }, Home[]> = {
  operation: "gate.restore.recover",
  access: ADMINS,
  plan({ directory, sql }, { input: { reason }, now }) {
    const restores = directory.get(RESTORES);
    if (restores.length === 0) return { unchanged: [] };
    const homes = restores.map(({ home }) => home);
    const shards = homes.filter((home) => home !== "control");
    const lost_checkpoints = shards.flatMap((shard) => recordOf(sql, shard).checkpoint ?? []);
    return {
      details: { reason, homes, lost_checkpoints },
      needsQuorum: true,
      identity: JSON.stringify(restores),
      apply(publication) {
        for (const shard of shards) {
          saveRecord(sql, shard, { ...NOTHING_RECORDED, generation: publication.epoch });
        }
        publication.set(RESTORES, []);
        const cause = "the gateway's state was restored from a backup";
        publishVoidings(directory, publication, [
          { scope: "all", mode: "all", at: now, cause, endsPending: true },
        ]);
        return homes;
      },
    };
  },
};

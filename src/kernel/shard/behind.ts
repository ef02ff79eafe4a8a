import type { RecordedCheckpoint } from "../control/restore/marks.ts";
import { askControl } from "../runtime/stubs.ts";
import type { ShardScope } from "./scope.ts";

/**
 * Control records only what the shard had made durable, and the comparison is made here, on arrival.
 * So however old the record is, the ledger has grown from it, unless the shard has been restored.
 */
export async function reportIfBehind(
  { stubs, ledger, home }: Pick<ShardScope, "stubs" | "ledger" | "home">,
  recorded: RecordedCheckpoint,
): Promise<boolean> {
  if (ledger.grewFrom(recorded)) return false;
  const size = ledger.isOpen ? ledger.head().size : 0;
  await askControl(stubs, "reportRestore", { shard: home, generation: recorded.generation, size });
  return true;
}

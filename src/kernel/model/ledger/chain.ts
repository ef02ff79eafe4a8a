import * as z from "zod";
import type { Checkpoint } from "./checkpoint.ts";
import type { Entry, LedgerHead } from "./entry.ts";
import { Flaw } from "./export-line.ts";
import { Frontier, frontierSpans, isHash, leafHash } from "./merkle.ts";

/** Opens a ledger in an export that leaves out its first entries. */
export const startSchema = z
  .strictObject({
    ledger: z.string(),
    index: z.int().min(1),
    previous_hash: z.string().nullable(),
    frontier: z.array(z.string().refine(isHash, "must be a hash in base64")),
  })
  .refine(
    ({ index, frontier }) => frontier.length === frontierSpans(index).length,
    "has the wrong number of hashes for its index",
  );

export type Start = z.infer<typeof startSchema>;

/** One ledger as an export has shown it so far. It holds a hash for each level of the tree, and no entries. */
export class Chain {
  readonly #ledger: string;
  readonly #from: number;
  readonly #tree: Frontier;
  readonly #earlier: Checkpoint | undefined;
  #head: string | null;

  /** `earlier` is a checkpoint that the ledger must have grown from. */
  constructor(ledger: string, earlier: Checkpoint | undefined, start?: Start) {
    this.#ledger = ledger;
    this.#earlier = earlier;
    this.#from = start?.index ?? 0;
    this.#head = start?.previous_hash ?? null;
    this.#tree = new Frontier(this.#from, start?.frontier);
    if (earlier && earlier.size > 0 && earlier.size < this.#from) {
      const problem = `The export starts after the earlier checkpoint of ${earlier.size} entries, so it cannot show that nothing changed. Export from an earlier time.`;
      throw this.#flaw(problem, this.#from);
    }
    this.#compareWithEarlier();
  }

  get head(): LedgerHead {
    return { ledger: this.#ledger, size: this.#tree.size, head: this.#head };
  }

  append(entry: Entry): void {
    const { size } = this.#tree;
    if (entry.index !== size) {
      throw this.#flaw(
        `Entry ${entry.index} stands where entry ${size} belongs: entries were dropped, repeated or reordered.`,
        size,
      );
    }
    if (entry.previous_hash !== this.#head)
      throw this.#flaw("The entry's previous_hash does not link to the entry before it.", size);
    this.#head = entry.current_hash;
    this.#tree.append(leafHash(entry.current_hash));
    this.#compareWithEarlier();
  }

  /** Compares it with what the manifest says of it. */
  close({ from = 0, size, head }: LedgerHead & { from?: number }, { root }: Checkpoint): void {
    const seen = this.#tree.size;
    const last = Math.max(seen - 1, 0);
    if (from !== this.#from)
      throw this.#flaw(
        `The manifest starts at entry ${from}, and the export at ${this.#from}.`,
        Math.min(from, this.#from),
      );
    if (seen !== size)
      throw this.#flaw(
        `The manifest lists ${size} entries, and the export has ${seen}.`,
        Math.min(seen, size),
      );
    if (head !== this.#head)
      throw this.#flaw("The ledger's last entry is not the one in the manifest.", last);
    if (root !== this.#tree.root())
      throw this.#flaw("The entries do not match the ledger's checkpoint.", last);
    if (this.#earlier && this.#earlier.size > size) {
      throw this.#flaw(
        `The ledger had ${this.#earlier.size} entries, and this export ends at ${size}: it was rolled back, or the export ends earlier.`,
        size,
      );
    }
  }

  #compareWithEarlier(): void {
    const { size } = this.#tree;
    if (this.#earlier?.size === size && this.#earlier.root !== this.#tree.root()) {
      const problem = `History was rewritten: the first ${size} entries are not the ones that the earlier checkpoint signed.`;
      throw this.#flaw(problem, Math.max(size - 1, 0));
    }
  }

  #flaw(problem: string, index: number): Flaw {
    return new Flaw(problem, { ledger: this.#ledger, index });
  }
}

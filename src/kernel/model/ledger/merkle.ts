import { Buffer } from "node:buffer";
import { hash } from "node:crypto";

// RFC 6962. Hashes are standard base64. Sizes can pass 2^32, so nothing here uses bit operators.

/** The leaves from `start` up to, and not including, `end`. */
export type Span = [start: number, end: number];

export interface TreeHead {
  size: number;
  root: string;
}

const EMPTY_ROOT = hash("sha256", "", "base64");

export function leafHash(data: string | Uint8Array): string {
  return hash("sha256", Buffer.concat([Buffer.of(0), Buffer.from(data)]), "base64");
}

export function nodeHash(left: string, right: string): string {
  const bytes = Buffer.concat([Buffer.of(1), Buffer.from(left, "base64"), Buffer.from(right, "base64")]);
  return hash("sha256", bytes, "base64");
}

/** Where a subtree of two or more leaves divides: after the largest power of two below its size. */
export function splitOf([start, end]: Span): number {
  let left = 1;
  while (left * 2 < end - start) left *= 2;
  return start + left;
}

export function rootOf(leafHashes: string[]): string {
  const frontier = new Frontier();
  for (const leaf of leafHashes) frontier.append(leaf);
  return frontier.root();
}

/** The subtrees whose roots prove a leaf, from the leaf's sibling upwards. */
export function inclusionSpans(index: number, size: number): Span[] {
  const spans: Span[] = [];
  for (let [start, end] = [0, size]; end - start > 1; ) {
    const middle = splitOf([start, end]);
    spans.unshift(index < middle ? [middle, end] : [start, middle]);
    if (index < middle) end = middle;
    else start = middle;
  }
  return spans;
}

/** The subtrees whose roots prove that a tree of `to` leaves begins with the one of `from`. */
export function consistencySpans(from: number, to: number): Span[] {
  if (from === 0) return [];
  const spans: Span[] = [];
  let [start, end] = [0, to];
  while (end > from) {
    const middle = splitOf([start, end]);
    spans.unshift(from <= middle ? [middle, end] : [start, middle]);
    if (from <= middle) end = middle;
    else start = middle;
  }
  // When this subtree is the whole old tree, the verifier has its root already.
  return start === 0 ? spans : [[start, end], ...spans];
}

/** The complete subtrees that a tree consists of, largest first. */
export function frontierSpans(size: number): Span[] {
  const spans: Span[] = [];
  for (let start = 0; start < size; ) {
    const end = splitOf([start, size + 1]);
    spans.push([start, end]);
    start = end;
  }
  return spans;
}

export function isHash(text: string): boolean {
  return /^[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=$/.test(text);
}

export function provesInclusion(leaf: string, index: number, tree: TreeHead, proof: string[]): boolean {
  if (!Number.isSafeInteger(tree.size) || !(index >= 0 && index < tree.size)) return false;
  const spans = inclusionSpans(index, tree.size);
  if (spans.length !== proof.length || ![leaf, ...proof].every(isHash)) return false;
  const root = proof.reduce(
    (below, sibling, step) =>
      (spans[step]?.[0] ?? 0) > index ? nodeHash(below, sibling) : nodeHash(sibling, below),
    leaf,
  );
  return root === tree.root;
}

/** Every tree extends the empty one, which needs no proof and is given none. */
export function provesConsistency(old: TreeHead, grown: TreeHead, proof: string[]): boolean {
  if (!Number.isSafeInteger(grown.size) || !(old.size > 0 && old.size <= grown.size)) return false;
  const spans = consistencySpans(old.size, grown.size);
  if (spans.length !== proof.length || !proof.every(isHash)) return false;
  let [before, after] = [old.root, old.root];
  for (const [step, node] of proof.entries()) {
    const end = spans[step]?.[1] ?? 0;
    if (end === old.size) [before, after] = [node, node];
    else if (end > old.size) after = nodeHash(after, node);
    else [before, after] = [nodeHash(node, before), nodeHash(node, after)];
  }
  return before === old.root && after === grown.root;
}

/** A tree that can only grow, held as the roots of its `frontierSpans`. */
export class Frontier {
  #size: number;
  readonly #roots: string[];

  constructor(size = 0, roots: string[] = []) {
    this.#size = size;
    this.#roots = [...roots];
  }

  get size(): number {
    return this.#size;
  }

  append(leaf: string): void {
    let node = leaf;
    for (let rest = this.#size++; rest % 2 === 1; rest = (rest - 1) / 2) {
      node = nodeHash(this.#roots.pop() ?? "", node);
    }
    this.#roots.push(node);
  }

  root(): string {
    return this.#size === 0 ? EMPTY_ROOT : this.#roots.reduceRight((right, left) => nodeHash(left, right));
  }
}

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openCheckpoint, signCheckpoint } from "../../../src/kernel/model/ledger/checkpoint.ts";
import {
  consistencySpans,
  Frontier,
  frontierSpans,
  inclusionSpans,
  leafHash,
  provesConsistency,
  provesInclusion,
  rootOf,
} from "../../../src/kernel/model/ledger/merkle.ts";
import { openNote } from "../../../src/kernel/model/ledger/signed-note.ts";
import {
  createSigner,
  generateSigningKey,
  importPublicKey,
  trustKeys,
} from "../../../src/kernel/model/token/signing.ts";

const VECTORS = join(import.meta.dirname, "../../../../shared/vectors");
const read = (path) => readFileSync(join(VECTORS, path), "utf8");
const cases = (name) => JSON.parse(read(`rfc6962/${name}.json`));
const rootsOf = (leaves, spans) => spans.map(([start, end]) => rootOf(leaves.slice(start, end)));

describe.skipIf(!existsSync(VECTORS))("public vectors (skipped without ../shared/vectors)", () => {
  const standardLeaves = () => cases("tree").leafInputsHex.map((hex) => leafHash(Buffer.from(hex, "hex")));

  test("the roots of 0 to 8 leaves are RFC 6962's", () => {
    const { rootHexBySize } = cases("tree");
    const roots = rootHexBySize.map((_, size) => rootOf(standardLeaves().slice(0, size)));
    expect(roots.map((root) => Buffer.from(root, "base64").toString("hex"))).toEqual(rootHexBySize);
  });

  test("all 98 inclusion proofs are judged as published", () => {
    const all = cases("inclusion");
    const wrong = all.filter(
      ({ leafHash, leafIdx, treeSize, root, proof, wantErr }) =>
        provesInclusion(leafHash, leafIdx, { size: treeSize, root }, proof ?? []) === wantErr,
    );
    expect([all.length, wrong]).toEqual([98, []]);
  });

  test("all 98 consistency proofs are judged as published", () => {
    const all = cases("consistency");
    const wrong = all.filter(
      ({ size1, size2, root1, root2, proof, wantErr }) =>
        provesConsistency({ size: size1, root: root1 }, { size: size2, root: root2 }, proof ?? []) ===
        wantErr,
    );
    expect([all.length, wrong]).toEqual([98, []]);
  });

  test("generated proofs are the published ones", () => {
    const happy = (name) => cases(name).filter(({ file }) => /^\d\/happy-path/.test(file));
    expect([happy("inclusion").length, happy("consistency").length]).toEqual([5, 5]);
    for (const { leafIdx, treeSize, proof } of happy("inclusion"))
      expect(rootsOf(standardLeaves(), inclusionSpans(leafIdx, treeSize))).toEqual(proof ?? []);
    for (const { size1, size2, proof } of happy("consistency"))
      expect(rootsOf(standardLeaves(), consistencySpans(size1, size2))).toEqual(proof ?? []);
  });

  test("C2SP's example note opens with its key, and not once it is edited", () => {
    const [, name, encoded] = /^(.+?)\+\w+\+(.+)/.exec(read("signed-note/example.vkey"));
    const x = Buffer.from(encoded, "base64").subarray(1).toString("base64url");
    const keys = [importPublicKey({ kty: "OKP", crv: "Ed25519", x })];
    const note = read("signed-note/example.note");
    expect(openNote(note, name, keys)).toBe("This is an example message.\n");
    expect(openNote(note.replace("an example", "a forged"), name, keys)).toBeNull();
    expect(openNote(note, "example.com/bar", keys)).toBeNull();
  });
});

test("in every tree of up to 33 leaves, each leaf and each earlier size is proved, and nothing else", () => {
  const leaves = Array.from({ length: 33 }, (_, index) => leafHash(String(index)));
  const headAt = (size) => ({ size, root: rootOf(leaves.slice(0, size)) });
  const other = leafHash("other");
  for (let size = 1; size <= leaves.length; size++) {
    const tree = headAt(size);
    for (let index = 0; index < size; index++) {
      const path = rootsOf(leaves, inclusionSpans(index, size));
      const growth = rootsOf(leaves, consistencySpans(index + 1, size));
      const resumed = new Frontier(index, rootsOf(leaves, frontierSpans(index)));
      for (const leaf of leaves.slice(index, size)) resumed.append(leaf);
      expect([
        provesInclusion(leaves[index], index, tree, path),
        provesInclusion(other, index, tree, path),
        provesConsistency(headAt(index + 1), tree, growth),
        provesConsistency({ size: index + 1, root: other }, tree, growth),
        resumed.root(),
      ]).toEqual([true, false, true, false, tree.root]);
    }
  }
});

test("a tree of more than 2^32 leaves divides correctly", () => {
  expect(frontierSpans(2 ** 40 + 1)).toEqual([
    [0, 2 ** 40],
    [2 ** 40, 2 ** 40 + 1],
  ]);
  expect(inclusionSpans(2 ** 33, 2 ** 40)).toHaveLength(40);
});

test("a checkpoint opens with its own key only, whoever else has signed it", () => {
  const [signer, stranger] = [createSigner(generateSigningKey()), createSigner(generateSigningKey())];
  const checkpoint = { ledger: "acme/shard-0", size: 1, root: leafHash("one") };
  const [own, foreign] = [signCheckpoint(checkpoint, signer), signCheckpoint(checkpoint, stranger)];
  const keys = trustKeys({ keys: [signer.publicJwk] });
  expect(openCheckpoint(foreign + own.split("\n\n")[1], keys)).toEqual(checkpoint);
  expect(openCheckpoint(foreign, keys)).toBeNull();
  expect(openCheckpoint(own.replace("\n1\n", "\n2\n"), keys)).toBeNull();
});

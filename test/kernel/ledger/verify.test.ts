import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { openCheckpoint } from "../../../src/kernel/model/ledger/checkpoint.ts";
import { leafHash } from "../../../src/kernel/model/ledger/merkle.ts";
import { verifyExport } from "../../../src/kernel/model/ledger/verify.ts";
import { createSigner, generateSigningKey, trustKeys } from "../../../src/kernel/model/token/signing.ts";
import { countersign } from "../../support/cli.ts";
import { temporaryDir } from "../../support/gateway.ts";
import { manifestLine, writtenExport, writtenLedger } from "./support/written-ledger.ts";

const signer = createSigner(generateSigningKey());
const keys = trustKeys({ keys: [signer.publicJwk] });
const SHARD = "acme/shard-0";
const calls = (count) =>
  Array.from({ length: count }, (_, index) => ({ operation: `pay.call-${index}`, risk_score: 40 }));
const control = [{ details: { reason: "line\u2028separator, \\ud and é", 10: 1, 9: 2 } }, {}];
const exportOf = (shard) => writtenExport({ "acme/control": control, [SHARD]: shard }, signer);
const checkpointsOf = (lines) =>
  JSON.parse(lines.at(-1)).manifest.ledgers.map(({ checkpoint }) => openCheckpoint(checkpoint, keys));
/** The shard's entry `n` is at `n + 2`, on line `n + 3`. */
const lines = exportOf(calls(6));
const edited = (at, from, to) => lines.with(at, lines[at].replace(from, to));

const dir = temporaryDir();
afterAll(() => rmSync(dir, { recursive: true }));
writeFileSync(join(dir, "keys.json"), JSON.stringify({ keys: [signer.publicJwk] }));
function verify(name, text, ...flags) {
  writeFileSync(join(dir, name), text);
  return countersign(["verify", name, "--keys", "keys.json", ...flags], { cwd: dir });
}

test.each([
  [
    "edited",
    edited(4, '"risk_score":40', '"risk_score":4'),
    /line 5, entry 2 of acme\/shard-0: The receipt was edited/,
  ],
  [
    "dropped",
    lines.toSpliced(4, 1),
    /line 5, entry 2 of acme\/shard-0: Entry 3 stands where entry 2 belongs/,
  ],
  [
    "reordered",
    lines.with(4, lines[5]).with(5, lines[4]),
    /line 5, entry 2 of acme\/shard-0: Entry 3 stands where/,
  ],
  ["cut off", lines.slice(0, 6), /entry 4 of acme\/shard-0: The export ends here without its manifest/],
])(
  "countersign verify exits 1 and names the first bad entry when one was %s",
  async (name, tampered, message) => {
    expect(await verify(name, tampered.join("\n"))).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringMatching(message),
    });
  },
);

test.each([
  [
    "the tail is cut and the manifest kept",
    lines.toSpliced(6, 2),
    4,
    /lists 6 entries, and the export has 4/,
  ],
  ["a whole ledger is missing", lines.toSpliced(2, 6), 0, /lists 6 entries, and the export has 0/],
  ["an entry is repeated", lines.toSpliced(4, 0, lines[4]), 3, /Entry 2 stands where entry 3/],
  [
    "an entry's link is edited",
    edited(4, /"previous_hash":"sha256:./, '"previous_hash":"sha256:x'),
    2,
    /entry was edited/,
  ],
  ["a receipt gains a member", edited(4, '"receipt":{', '"receipt":{"note":1,'), 2, /receipt was edited/],
  ["a receipt loses a member", edited(4, '"requester":"agent",', ""), 2, /requester is malformed/],
  ["an entry comes from another history", lines.with(4, exportOf([{}, {}, {}])[4]), 2, /does not link/],
  [
    "another key signed it",
    lines.with(4, writtenExport({ [SHARD]: calls(3) }, createSigner(generateSigningKey()))[2]),
    2,
    /not among the trusted keys/,
  ],
])("an export fails at the right entry when %s", async (_name, tampered, index, problem) => {
  expect(await verifyExport(tampered, keys)).toMatchObject({
    ok: false,
    ledger: SHARD,
    index,
    problem: expect.stringMatching(problem),
  });
});

test.each([
  ["a key is repeated", edited(4, '"receipt":{', '"receipt":{"risk_score":0,'), /twice/],
  ["a number has digits that a double would lose", edited(4, ":40,", ":40.00000000000000000001,"), /edited/],
  ["a string has an unpaired surrogate", edited(4, "call-2", "\\ud800"), /surrogate/],
  ["a line is nested without end", edited(4, ":40,", `:${"[".repeat(3000)}${"]".repeat(3000)},`), /nested/],
  ["a line stops halfway", [...lines.slice(0, 4), lines[4].slice(0, 300)], /not JSON/],
  ["the manifest is edited", edited(8, '"size":6', '"size":5'), /manifest was edited/],
  ["an entry follows the manifest", [...lines, lines[4]], /more after the manifest/],
  ["an action is slipped in", lines.toSpliced(5, 0, '{"action":{}}'), /does not match its receipt/],
  ["the file is empty", [], /cut off/],
])("an export fails when %s", async (_name, tampered, problem) => {
  expect(await verifyExport(tampered, keys)).toMatchObject({
    ok: false,
    problem: expect.stringMatching(problem),
  });
});

test("no change of one character anywhere in an export passes", async () => {
  const short = exportOf(calls(1)).join("\n");
  const change = async (at, character) => {
    fc.pre(short[at] !== character && short[at] !== "\n");
    const changed = short.slice(0, at) + character + short.slice(at + 1);
    expect((await verifyExport(changed.split("\n"), keys)).ok).toBe(false);
  };
  await fc.assert(fc.asyncProperty(fc.nat(short.length - 1), fc.constantFrom(...'01aA_",'), change), {
    seed: 6,
    numRuns: 300,
  });
});

test("a manifest whose checkpoint is of other entries fails", async () => {
  const [ledger, other] = [writtenLedger(SHARD, signer), writtenLedger(SHARD, signer)];
  other.append({ operation: "other" });
  const forged = [
    ledger.append(),
    manifestLine([{ ...ledger.listing(), checkpoint: other.checkpoint() }], signer),
  ];
  expect((await verifyExport(forged, keys)).problem).toMatch(/do not match the ledger's checkpoint/);
});

test("an export saved with CRLF, a byte-order mark and blank lines verifies the same", async () => {
  const [clean, saved] = await Promise.all([
    verify("clean", `${lines.join("\n")}\n`, "--json"),
    verify("saved", `\uFEFF\r\n${lines.join("\r\n\r\n")}\r\n \r\n`, "--json"),
  ]);
  expect(clean.json).toMatchObject({ ok: true, entries: 8 });
  expect([saved.code, saved.stdout]).toEqual([0, clean.stdout]);
});

test("a ledger rewritten and re-signed with the real key passes alone, and fails against an earlier export", async () => {
  const rewritten = exportOf(calls(9).with(2, { operation: "pay.harmless" }));
  writeFileSync(join(dir, "old"), lines.join("\r\n"));
  expect((await verifyExport(rewritten, keys)).ok).toBe(true);
  expect(await verify("rewritten", rewritten.join("\n"), "--since", "old")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/entry 5 of acme\/shard-0: History was rewritten/),
  });
});

test("against earlier checkpoints, only a history that has grown or stood still passes", async () => {
  const problemOf = async (later, earlier = checkpointsOf(lines)) =>
    (await verifyExport(later, keys, earlier)).problem;
  expect(await problemOf(exportOf(calls(9)))).toBeUndefined();
  expect(await problemOf(lines)).toBeUndefined();
  expect(await problemOf(exportOf(calls(5)))).toMatch(/had 6 entries.*rolled back/);
  expect(await problemOf(exportOf([]))).toMatch(/rolled back/);
  expect(await problemOf(writtenExport({ "acme/control": control }, signer))).toMatch(/vanished/);
  expect(await problemOf(lines, [{ ledger: SHARD, size: 6, root: leafHash("other") }])).toMatch(/rewritten/);
});

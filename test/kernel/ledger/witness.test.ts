import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { signCheckpoint } from "../../../src/kernel/model/ledger/checkpoint.ts";
import { consistencySpans, leafHash, rootOf } from "../../../src/kernel/model/ledger/merkle.ts";
import { createSigner, generateSigningKey } from "../../../src/kernel/model/token/signing.ts";
import { countersign } from "../../support/cli.ts";
import { temporaryDir } from "../../support/gateway.ts";
import { startUpstream } from "../../support/upstream.ts";

const signer = createSigner(generateSigningKey());
const dir = temporaryDir();
writeFileSync(join(dir, "keys.json"), JSON.stringify({ keys: [signer.publicJwk] }));

/** Stands for a gateway whose operator holds the key, and shows any history. Each letter is an entry. */
const shown = { ledgers: {}, signer };
const noteOf = (ledger, entries) =>
  signCheckpoint({ ledger, size: entries.length, root: rootOf([...entries].map(leafHash)) }, shown.signer);
const server = await startUpstream(({ url }, response) => {
  const { ledger, from, to } = Object.fromEntries(new URL(url, "http://localhost").searchParams);
  const rootOfSpan = ([start, end]) => rootOf([...shown.ledgers[ledger].slice(start, end)].map(leafHash));
  const items = Object.entries(shown.ledgers).map(([name, entries]) => ({
    checkpoint: noteOf(name, entries),
  }));
  response.end(
    JSON.stringify(
      ledger ? { proof: consistencySpans(Number(from), Number(to)).map(rootOfSpan) } : { items },
    ),
  );
});
afterAll(() => {
  server.close();
  rmSync(dir, { recursive: true });
});

function witness(ledgers, ...flags) {
  shown.ledgers = ledgers;
  return countersign(["witness", "--keys", "keys.json", ...flags], {
    cwd: dir,
    gateway: server,
    as: { key: "cs_auditor" },
  });
}
const honest = { grown: "abc", forked: "abc", swapped: "abc", cut: "abc", gone: "abc", empty: "" };

test("a witness exits 1 with both signed checkpoints on a fork, a rollback and a vanished ledger", async () => {
  expect((await witness(honest)).code).toBe(0);
  const alarm = await witness(
    { grown: "abcdefg", forked: "aXcde", swapped: "abX", cut: "ab", empty: "a" },
    "--json",
  );
  expect([alarm.code, alarm.json.findings]).toMatchObject([
    1,
    [
      {
        kind: "fork",
        ledger: "forked",
        earlier: noteOf("forked", "abc"),
        current: noteOf("forked", "aXcde"),
      },
      { kind: "fork", ledger: "swapped" },
      { kind: "rollback", ledger: "cut", current: noteOf("cut", "ab") },
      { kind: "vanished", ledger: "gone", current: null },
    ],
  ]);
});

test("showing the old history again does not clear a finding, and ends a witness that keeps running", async () => {
  const again = await witness({ ...honest, grown: "abcdefgh", empty: "a" }, "--every", "1s");
  expect([again.code, again.stderr.match(/^[A-Z]+: \w+/gm)]).toEqual([
    1,
    ["FORK: forked", "FORK: swapped", "ROLLBACK: cut", "VANISHED: gone"],
  ]);
});

test("a witness keeps no checkpoint that an unknown key signed", async () => {
  shown.signer = createSigner(generateSigningKey());
  expect(await witness(honest, "--state", "other.json")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("no trusted key signed"),
  });
});

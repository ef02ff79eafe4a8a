import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { createSigner, generateSigningKey } from "../../../src/kernel/model/token/signing.ts";
import { manifestLine, writtenLedger } from "../../kernel/ledger/support/written-ledger.ts";
import { countersign } from "../../support/cli.ts";
import { temporaryDir } from "../../support/gateway.ts";

const cwd = temporaryDir();
afterAll(() => rmSync(cwd, { recursive: true }));
const [retired, current] = [createSigner(generateSigningKey()), createSigner(generateSigningKey())];
const [BEFORE_THE_ENTRIES, AFTER_THEM] = ["2026-01-01T00:00:00.000Z", "2026-02-01T00:00:00.000Z"];

/** Verifies a ledger with one entry by each signer in turn. */
function verify(signers, retired_at, ...flags) {
  const signer = {};
  const ledger = writtenLedger("acme/shard-0", signer);
  const lines = signers.map((one) => Object.assign(signer, one) && ledger.append());
  Object.assign(signer, current);
  const input = [...lines, manifestLine([ledger.listing()], current)].join("\n");
  writeFileSync(
    join(cwd, "keys.json"),
    JSON.stringify({ keys: [current.publicJwk, { ...retired.publicJwk, retired_at }] }),
  );
  return countersign(["verify", "-", "--keys", "keys.json", ...flags], { cwd, input });
}

test("a retired key that signed before its successor and its date passes without a word", async () => {
  expect((await verify([retired, current], AFTER_THEM, "--json")).json).toMatchObject({
    ok: true,
    warnings: [],
  });
});

test("one that signed after its date alone is a warning", async () => {
  expect(await verify([retired, current], BEFORE_THE_ENTRIES)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^OK.*^Warning: From entry 0.*marked retired at 2026-01-01/ms),
  });
  expect((await verify([retired, current], BEFORE_THE_ENTRIES, "--json")).json.warnings).toHaveLength(1);
});

test("one that signed after its successor fails, whatever the entry's date", async () => {
  expect(await verify([retired, current, retired], AFTER_THEM)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/FAILED at line 3, entry 2 .*retired key.*since entry 1/),
  });
});

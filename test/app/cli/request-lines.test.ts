import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { RequestLines } from "../../../src/app/cli/dev/request-lines.ts";

const LOOKALIKE = "GET /?a>b HTTP/1.1\r\n\r\n";
const requests = (line) =>
  [
    `${line}\r\nHost: gate:1\r\nContent-Length: ${LOOKALIKE.length}\r\n\r\n${LOOKALIKE}`,
    `${line}\r\nHost: gate:1\r\nTransfer-Encoding: chunked\r\n\r\n`,
    `${LOOKALIKE.length.toString(16)};a=b\r\n${LOOKALIKE}\r\n0\r\nTrailer: <1>\r\n\r\n`,
    `${line}\nhost:gate:1\nX-Note: <\xe9>\n\n`,
    `${line}\r\nHost: gate:1\r\n\r\n`,
  ].join("");

test.each([
  [undefined, ""],
  ["https", "https://gate:1"],
])(
  "with the scheme %s, request lines change and nothing else does, wherever a read ends",
  async (scheme, origin) => {
    const sent = Buffer.from(requests('POST /a`<?q=">`$& HTTP/1.1'), "latin1");
    const splits = [...sent.keys()].map((at) => [sent.subarray(0, at), sent.subarray(at)]);
    for (const pieces of [...splits, [...sent].map((byte) => Buffer.of(byte))]) {
      const passed = await buffer(Readable.from(pieces).pipe(new RequestLines(scheme)));
      expect(passed.toString("latin1")).toBe(requests(`POST ${origin}/a%60%3C?q=%22%3E\`$& HTTP/1.1`));
    }
  },
);

import { Transform, type TransformCallback } from "node:stream";

/** More than workerd takes. What is longer goes to it unread, to be refused. */
const MAX_HEAD = 256 * 1024;
const NOTHING = Buffer.alloc(0);

const percentEncoded = (character: string): string =>
  `%${character.charCodeAt(0).toString(16).toUpperCase()}`;

/** Local workerd answers these with "invalid URI". A URL parser encodes them too, so the meaning stays. */
function mended(target: string): string {
  return target
    .replace(/["<>]/g, percentEncoded)
    .replace(/^[^?]*/, (path) => path.replaceAll("`", percentEncoded));
}

/**
 * Rewrites the request lines on one HTTP/1.1 connection. It follows the framing only to find them,
 * and passes every other byte on unchanged.
 */
export class RequestLines extends Transform {
  readonly #scheme: string | undefined;
  #expects: "head" | "chunk" | "trailer" = "head";
  /** How many bytes of content come first. Infinite once the framing is lost. */
  #content = 0;
  #unread: Buffer = NOTHING;

  /** With a scheme, each target becomes a whole URL. Nothing else tells the Worker that its client used HTTPS. */
  constructor(scheme?: "http" | "https") {
    super();
    this.#scheme = scheme;
  }

  override _transform(chunk: Buffer, _encoding: BufferEncoding, done: TransformCallback): void {
    let rest = this.#unread.length > 0 ? Buffer.concat([this.#unread, chunk]) : chunk;
    const pieces: Buffer[] = [];
    while (rest.length > 0) {
      const length = this.#content > 0 ? Math.min(this.#content, rest.length) : this.#lengthOfNext(rest);
      if (length > 0) {
        pieces.push(this.#take(rest.subarray(0, length)));
        rest = rest.subarray(length);
      } else if (rest.length > MAX_HEAD) this.#content = Number.POSITIVE_INFINITY;
      else break;
    }
    this.#unread = rest;
    done(null, pieces.length > 1 ? Buffer.concat(pieces) : pieces[0]);
  }

  /** Of the head or the line that comes next; 0 until all of it is here. */
  #lengthOfNext(bytes: Buffer): number {
    const endOf = (mark: string, within = bytes): number => {
      const at = within.indexOf(mark);
      return at === -1 ? 0 : at + mark.length;
    };
    if (this.#expects !== "head") return endOf("\n");
    const end = endOf("\n\r\n");
    return endOf("\n\n", bytes.subarray(0, end || undefined)) || end;
  }

  #take(bytes: Buffer): Buffer {
    if (this.#content > 0) this.#content -= bytes.length;
    else if (this.#expects === "head") return Buffer.from(this.#takeHead(bytes.toString("latin1")), "latin1");
    else if (this.#expects === "chunk") {
      const size = Number.parseInt(bytes.toString("latin1"), 16);
      if (size === 0) this.#expects = "trailer";
      else this.#content = size > 0 ? size + "\r\n".length : Number.POSITIVE_INFINITY;
    } else if (bytes.length <= "\r\n".length) this.#expects = "head";
    return bytes;
  }

  #takeHead(head: string): string {
    if (/\ntransfer-encoding:/i.test(head)) this.#expects = "chunk";
    else this.#content = Number(/\ncontent-length:[ \t]*(\d+)/i.exec(head)?.[1] ?? 0);
    const host = /\nhost:[ \t]*([\w.:[\]-]+)/i.exec(head)?.[1] ?? "localhost";
    const origin = this.#scheme ? `${this.#scheme}://${host}` : "";
    return head.replace(
      /^(\s*[A-Z]+ )(\/[^ \r\n]*)/,
      (_, method, target) => method + origin + mended(target),
    );
  }
}

import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  visit,
} from "yaml";
import type * as z from "zod";
import { exactNumber, parseDecimal } from "../json/number.ts";
import { errorMessage, quoted, visible } from "../text.ts";
import { suggestName } from "./nearest.ts";

export const MAX_YAML_LENGTH = 1_000_000;

const LONE_CR = { pattern: /\r(?!\n)/, message: "A line ends in CR alone. Save the file with LF or CRLF." };

/** Causes of syntax errors that are hard to see, and that the parser's own messages do not name. */
const SLIPS = [
  { pattern: /^```/m, message: "This is a Markdown code fence. Remove the lines with ```." },
  { pattern: /^ *\t/m, message: "This line is indented with a tab. YAML takes only spaces." },
  {
    pattern: /(^|[:-])\u00a0| \u00a0/m,
    message: "There is a no-break space (U+00A0) here. Type a plain space.",
  },
];

export type Location = readonly PropertyKey[];

/** Reports a mistake at a place in the document, such as `["rules", 2, "when"]`. */
export type Report = (location: Location, message: string) => void;

export interface Problem {
  line: number;
  column: number;
  message: string;
}

export function formatProblem({ line, column, message }: Problem): string {
  return `line ${line}, column ${column}: ${message}`;
}

/** A YAML file that remembers where each value stood, so that every mistake can name its line. */
export class YamlFile {
  readonly problems: Problem[] = [];
  readonly value: unknown;
  readonly #lines = new LineCounter();
  readonly #document: Document | undefined;

  constructor(text: string) {
    if (text.length > MAX_YAML_LENGTH) {
      this.#reportAt(0, `The file is longer than ${MAX_YAML_LENGTH} characters.`);
      return;
    }
    const document = parseDocument(text, {
      lineCounter: this.#lines,
      merge: true,
      prettyErrors: false,
      stringKeys: true,
    });
    this.#document = document;
    const faults = [...document.errors, ...document.warnings];
    // An editor shows a lone CR as a line break and the parser does not, so it is never let through.
    const slips = faults.length > 0 ? [LONE_CR, ...SLIPS] : [LONE_CR];
    const slip = slips.find(({ pattern }) => pattern.test(text));
    if (slip) this.#reportAt(text.search(slip.pattern), slip.message);
    if (slip !== LONE_CR) for (const { pos, message } of faults) this.#reportAt(pos[0], message);
    if (!document.contents && this.problems.length === 0) this.#reportAt(0, "The file is empty.");
    if (this.problems.length > 0) return;
    visit(document, {
      Scalar: (_key, node) => {
        if (typeof node.value === "number" && node.source && parseDecimal(node.source))
          node.value = exactNumber(node.source);
        else if (typeof node.value === "number" && /^0\d/.test(node.source ?? "")) {
          this.#reportAt(
            node.range?.[0] ?? 0,
            `${node.source} could be decimal or octal. Drop the leading zero, or quote it.`,
          );
        }
      },
      Alias: (_key, node) => {
        if (!node.resolve(document))
          this.#reportAt(
            node.range?.[0] ?? 0,
            `There is no anchor "${node.source}". Quote text that starts with *.`,
          );
      },
    });
    try {
      if (this.problems.length === 0) this.value = document.toJS({ maxAliasCount: 5000 });
    } catch (error) {
      this.#reportAt(0, errorMessage(error));
    }
  }

  readonly report: Report = (location, message) => {
    const place = location.map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`)).join("");
    this.#reportAt(this.#offsetOf(location), place ? `${place.replace(/^\./, "")}: ${message}` : message);
  };

  lineOf(location: Location): number {
    return this.#lines.linePos(this.#offsetOf(location)).line;
  }

  /** The value as the schema reads it, or undefined with the problems recorded. */
  parse<Output>(schema: z.ZodType<Output>, value: unknown = this.value): Output | undefined {
    if (this.problems.length > 0) return undefined;
    const parsed = schema.safeParse(value, { error: wordIssue });
    for (const issue of parsed.error?.issues ?? []) {
      if (issue.code === "unrecognized_keys")
        this.report([...issue.path, issue.keys[0] ?? ""], issue.message);
      else
        this.report(
          issue.path,
          issue.code === "invalid_key" ? `the name ${issue.issues[0]?.message}` : issue.message,
        );
    }
    return parsed.data;
  }

  #reportAt(offset: number, message: string): void {
    const { line, col } = this.#lines.linePos(offset);
    this.problems.push({ line: Math.max(line, 1), column: Math.max(col, 1), message: visible(message) });
  }

  /** The offset of the deepest part of the location that the file really has. */
  #offsetOf(location: Location): number {
    let node: unknown = this.#document?.contents;
    let offset = 0;
    for (const key of location) {
      if (isAlias(node) && this.#document) node = node.resolve(this.#document);
      const pair = isMap(node)
        ? node.items.find((item) => isScalar(item.key) && item.key.value === key)
        : undefined;
      const marker = pair?.key ?? (isSeq(node) ? node.items[Number(key)] : undefined);
      if (!isNode(marker)) break;
      offset = marker.range?.[0] ?? offset;
      node = pair ? pair.value : marker;
    }
    return offset;
  }
}

function wordIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "unrecognized_keys") {
    const shape: unknown = issue.inst && Reflect.get(issue.inst, "shape");
    return `Unknown key ${issue.keys.map(quoted).join(", ")}.${suggestName(issue.keys[0] ?? "", Object.keys(shape ?? {}))}`;
  }
  if (issue.input === undefined) return "is required";
  return issue.input === null ? "is empty" : undefined;
}

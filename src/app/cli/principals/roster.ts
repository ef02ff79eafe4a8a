import { parse } from "csv-parse/sync";
import { z } from "zod";
import { YamlFile } from "../../../kernel/model/policy/yaml-file.ts";
import { errorMessage } from "../../../kernel/model/text.ts";
import { principalId, roleNames } from "../../api/schemas.ts";
import { validate } from "../../validate.ts";
import { Failure } from "../failure.ts";
import { readText } from "../files.ts";
import { problemsFailure } from "../policy-file.ts";

const entrySchema = z.strictObject({
  id: principalId,
  kind: z.enum(["person", "agent"], { error: "must be person or agent" }).optional(),
  roles: roleNames.optional(),
  owner: principalId.nullish(),
  email: z.email({ error: "must be an email address" }).toLowerCase().nullish(),
  active: z.boolean({ error: "must be true or false" }).default(true),
});

/** What a file says of one principal. A member that is undefined stays as it is. */
export type RosterEntry = z.infer<typeof entrySchema> & { line: number };

export interface Roster {
  entries: RosterEntry[];
  /** A CSV file's other columns, such as a name or a department. */
  ignored: string[];
}

const HEADINGS = new Map([
  ...Object.keys(entrySchema.shape).map((name) => [name, name] as const),
  ["role", "roles"],
  ["type", "kind"],
  ["emailaddress", "email"],
]);
const TRUTHS = new Map([
  ...["", "true", "yes", "y", "1"].map((word) => [word, true] as const),
  ...["false", "no", "n", "0"].map((word) => [word, false] as const),
]);

const memberOf = (heading: string): string | undefined =>
  HEADINGS.get(heading.toLowerCase().replace(/[\s_-]/g, ""));
const splitRoles = (text: string): string[] => text.split(/[\s,;|]+/).filter(Boolean);

function cellValue(member: string, text: string): unknown {
  if (member === "roles") return splitRoles(text);
  if (member === "active") return TRUTHS.get(text.toLowerCase()) ?? text;
  if (member === "kind") return text.toLowerCase() || undefined;
  return text || (member === "id" ? undefined : null);
}

/** The header is the first line with a cell "id", so a title may stand above it. It also shows the delimiter. */
function findHeader(lines: string[]): { index: number; delimiter: string } | undefined {
  for (const [index, line] of lines.entries()) {
    const delimiter = [",", ";", "\t", "|"].find(
      (one) =>
        line.includes(one) && line.split(one).some((cell) => memberOf(cell.replaceAll('"', "")) === "id"),
    );
    if (delimiter) return { index, delimiter };
  }
  return undefined;
}

function readRows(path: string, text: string): { cells: string[]; line: number }[] {
  const lines = text.split(/\r\n|\r|\n/);
  const header = findHeader(lines);
  if (!header) throw new Failure(`${path} has no header row such as "id,kind,roles,owner,email".`);
  const rows: { cells: string[]; line: number }[] = [];
  try {
    // The lines above the header are blanked, which keeps the numbers of the others.
    parse(lines.fill("", 0, header.index).join("\n"), {
      delimiter: header.delimiter,
      relax_column_count: true,
      trim: header.delimiter !== "\t",
      comment: "#",
      comment_no_infix: true,
      on_record(record, { lines: line }) {
        rows.push({ cells: record.map((cell) => cell.trim()), line });
        return null;
      },
    });
  } catch (error) {
    throw new Failure(`${path}: ${errorMessage(error)}`);
  }
  return rows.filter(({ cells }) => cells.some(Boolean));
}

function readCsv(path: string, text: string): Roster {
  const [{ cells: headings } = { cells: [] }, ...rows] = readRows(path, text);
  const members = headings.map(memberOf);
  const twice = members.find((member, column) => member && members.indexOf(member) < column);
  if (twice) throw new Failure(`${path} has two columns for ${twice}.`);

  const problems: string[] = [];
  const entries = rows.flatMap(({ cells, line }) => {
    if (cells.join() === headings.join()) return [];
    const values = members.flatMap((member, column) =>
      member ? [[member, cellValue(member, cells[column] ?? "")]] : [],
    );
    const read = cells.slice(headings.length).some(Boolean)
      ? { problems: "It has more cells than the header. Put quotes around a list of roles" }
      : validate(entrySchema, Object.fromEntries(values));
    if ("value" in read) return { ...read.value, line };
    problems.push(`${path}: line ${line}: ${read.problems}.`);
    return [];
  });
  if (problems.length > 0) throw new Failure(problems.join("\n"));
  return { entries, ignored: headings.filter((heading, column) => heading && !members[column]) };
}

const yamlEntries = z.array(
  entrySchema.extend({
    roles: z
      .preprocess((roles) => (typeof roles === "string" ? splitRoles(roles) : (roles ?? [])), roleNames)
      .default([]),
    owner: entrySchema.shape.owner.default(null),
    email: entrySchema.shape.email.default(null),
  }),
);

function readYaml(path: string, text: string): Roster {
  const file = new YamlFile(text);
  const isList = Array.isArray(file.value);
  const entries = isList
    ? file.parse(yamlEntries)
    : file.parse(z.strictObject({ principals: yamlEntries }))?.principals;
  if (!entries) throw problemsFailure(path, file.problems);
  const lineOf = (index: number): number => file.lineOf(isList ? [index] : ["principals", index]);
  return { entries: entries.map((entry, index) => ({ ...entry, line: lineOf(index) })), ignored: [] };
}

/** Reads a file of principals. Its name says whether it is CSV or YAML, and else its text does. */
export function readRoster(path: string): Roster {
  const text = readText(path).replace(/^\ufeff/, "");
  const isYaml = /\.(ya?ml|json)$/i.test(path) || (!/\.[ct]sv$/i.test(path) && /\bid"?\s*:/.test(text));
  const roster = isYaml ? readYaml(path, text) : readCsv(path, text);
  if (roster.entries.length === 0) throw new Failure(`${path} lists nobody.`);
  return roster;
}

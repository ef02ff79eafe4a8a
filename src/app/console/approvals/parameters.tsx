import { Buffer, isUtf8 } from "node:buffer";
import type { Action } from "../../../kernel/model/action/action.ts";
import { isJsonObject, type Json } from "../../../kernel/model/json/value.ts";
import { counted } from "../../../kernel/model/plural.ts";
import { CodeBlock, Facts, Notice, Prose } from "../ui/components.tsx";
import type { Markup } from "../ui/view.ts";

/** Past this, a table is harder to read than the JSON. */
const MAX_ROWS = 200;
const MAX_NAME_LENGTH = 200;
/** Characters of a request that a page shows. The rest is in its download. */
const MAX_SHOWN = 200_000;

type Leaf = [name: string, value: Json];

/** A key that could be read as a path is quoted, so that no two values share a name. */
function* leaves(name: string, value: Json): Generator<Leaf> {
  const members: Leaf[] = Array.isArray(value)
    ? value.map((item, index) => [`[${index}]`, item])
    : Object.entries(isJsonObject(value) ? value : {}).map(([key, member]) => [
        /^[\w-]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`,
        member,
      ]);
  if (members.length === 0) yield [name, value];
  for (const [step, member] of members) yield* leaves(name + step, member);
}

function Value({ value }: { value: Json }): Markup {
  if (typeof value !== "string") return <code class="literal">{JSON.stringify(value)}</code>;
  return (
    <code class="string">
      <Prose>{value}</Prose>
    </code>
  );
}

function Long({ text, download }: { text: string; download: string }): Markup {
  return (
    <>
      {text.length > MAX_SHOWN && (
        <Notice tone="warn">
          Only the first {MAX_SHOWN.toLocaleString("en")} of {counted(text.length, "character")} are shown.{" "}
          <a href={download}>Download the whole body</a> before you decide.
        </Notice>
      )}
      <CodeBlock>{text.slice(0, MAX_SHOWN).toWellFormed()}</CodeBlock>
    </>
  );
}

/** A value's leaves by their paths. `download` is for one that may be too long to show. */
export function JsonValues({
  name,
  value,
  download,
}: {
  name: string;
  value: Json;
  download?: string;
}): Markup {
  const rows = leaves(name, value)
    .take(MAX_ROWS + 1)
    .toArray();
  const json = JSON.stringify(value);
  if (download && json.length > MAX_SHOWN) return <Long text={json} download={download} />;
  if (rows.length > MAX_ROWS || rows.some(([name]) => name.length > MAX_NAME_LENGTH))
    return <CodeBlock>{`${name}: ${json}`}</CodeBlock>;
  return <Facts facts={Object.fromEntries(rows.map(([name, leaf]) => [name, <Value value={leaf} />]))} />;
}

function RawBody({ bytes, download }: { bytes: Uint8Array; download: string }): Markup {
  const isText = isUtf8(bytes);
  return (
    <>
      <Notice tone="warn">
        The gateway cannot read this body's format, so no rule has looked inside it. It is{" "}
        <a href={download}>{counted(bytes.byteLength, "byte")}</a>
        {isText ? " of text." : ", and not text."}
      </Notice>
      {isText && <Long text={Buffer.from(bytes).toString()} download={download} />}
    </>
  );
}

interface ParametersProps {
  action: Action;
  headers: Record<string, string>;
  body: Uint8Array;
  /** Where the body's exact bytes are. */
  download: string;
}

/** Everything that the digest binds, under the names that rules use. Nothing is left out without a notice. */
export function RequestParameters({
  action: { parameters },
  headers,
  body,
  download,
}: ParametersProps): Markup {
  const { path, query } = parameters;
  const named = Object.entries({ path, query, headers }).filter(([, part]) => Object.keys(part).length > 0);
  const values = ([name, value]: Leaf): Markup => (
    <JsonValues name={name} value={value} download={download} />
  );
  return (
    <div class="parameters">
      {parameters.body !== null && values(["body", parameters.body])}
      {parameters.body === null && body.byteLength > 0 && <RawBody bytes={body} download={download} />}
      {named.map(values)}
    </div>
  );
}

import {
  type CelEnv,
  type CelList,
  CelScalar,
  type CelValue,
  celEnv,
  celFunc,
  celList,
  celMethod,
  celType,
  isCelList,
  isCelMap,
  isCelType,
  isCelUint,
  listType,
} from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { equals as messagesEqual } from "@bufbuild/protobuf";
import { isReflectMessage } from "@bufbuild/protobuf/reflect";
import { quoted } from "../../text.ts";

export const MAX_RULE_STEPS = 20_000;
/** Comparing two values costs about a fiftieth of a turn of a comprehension. */
const COMPARISON_STEPS = 1 / 50;

/** So many characters cost a step: to search or compare, and for any other function, which runs in JavaScript. */
export const CHARACTERS_PER_STEP = { search: 1000, other: 100 };

/** What the running expression has used and met. Evaluation is synchronous, so one record serves all. */
export const meter = {
  steps: 0,
  /** Of all evaluations so far, with the work outside loops. Whoever shares out CPU reads it before and after. */
  total: 0,
  missingKeys: new Set<string>(),
  /** The arrays behind the lists that `map` and `filter` are building. */
  growing: new Map<CelValue, CelValue[]>(),
};

function lengthOf(value: CelValue): number {
  return typeof value === "string" || value instanceof Uint8Array ? value.length : 0;
}

/** Inside a loop, a function's arguments count towards the limit. Outside, the work is linear in the request. */
function weigh(value: CelValue, perStep: number, inLoop: boolean): CelValue {
  const length = isCelList(value)
    ? [...value].reduce((sum: number, item) => sum + lengthOf(item) + 10, 0)
    : lengthOf(value);
  meter[inLoop ? "steps" : "total"] += length / perStep;
  if (meter.steps > MAX_RULE_STEPS) throw new RangeError("too many steps");
  return value;
}

/** The library appends by nesting one list in the next, which overflows the stack after some thousand items. */
function append(list: CelList, item: CelValue): CelValue {
  const items = meter.growing.get(list) ?? [...list];
  items.push(item);
  if (meter.growing.has(list)) return list;
  const grown = celList(items);
  meter.growing.set(grown, items);
  return grown;
}

const { BOOL, DOUBLE, DYN, INT } = CelScalar;

function numeric(value: CelValue): bigint | number | null {
  if (isCelUint(value)) return value.value;
  return typeof value === "bigint" || typeof value === "number" ? value : null;
}

/** CEL calls unlike types unequal, so `force == true` would quietly miss the form value "true". */
function strictlyEqual(left: CelValue, right: CelValue): boolean {
  const isLong = lengthOf(left) > 0 && lengthOf(left) === lengthOf(right);
  meter.steps += COMPARISON_STEPS + (isLong ? lengthOf(left) / CHARACTERS_PER_STEP.search : 0);
  if (left === null || right === null) return left === right;
  const [a, b] = [numeric(left), numeric(right)];
  if (a !== null && b !== null) return a <= b && a >= b;
  if (isCelType(left) && isCelType(right)) return left.name === right.name;
  if (typeof left === typeof right && typeof left !== "object") return left === right;
  if (isCelList(left) && isCelList(right)) {
    return (
      left.size === right.size &&
      [...left].every((item, index) => strictlyEqual(item, right.get(index) ?? null))
    );
  }
  if (isCelMap(left) && isCelMap(right)) {
    return (
      left.size === right.size &&
      [...left].every(([key, item]) => has(right, key) && strictlyEqual(item, member(right, key)))
    );
  }
  if (isReflectMessage(left) && isReflectMessage(right, left.desc))
    return messagesEqual(left.desc, left.message, right.message);
  if (left instanceof Uint8Array && right instanceof Uint8Array) return left.join() === right.join();
  throw new TypeError(
    `cannot compare ${celType(left).name} with ${celType(right).name}; declare the type under fields`,
  );
}

function lookUp(container: CelValue, key: CelValue): CelValue | undefined {
  if (container === null) return undefined;
  if (isCelList(container) && typeof key === "bigint") return container.get(Number(key));
  if (isCelMap(container) && (typeof key !== "object" || isCelUint(key))) return container.get(key);
  throw new TypeError(`cannot look up a ${celType(key).name} in a ${celType(container).name}`);
}

/** True for a key whose value is null, which the library's own test calls absent. */
function has(container: CelValue, key: CelValue): boolean {
  return lookUp(container, key) !== undefined;
}

function member(container: CelValue, key: CelValue): CelValue {
  const value = lookUp(container, key);
  if (value !== undefined) return value;
  const message = `there is no ${quoted(String(key))}; test for it with has() first`;
  meter.missingKeys.add(message);
  throw new RangeError(message);
}

function contains(item: CelValue, container: CelValue): boolean {
  if (!isCelList(container)) return has(container, item);
  for (const element of container) if (strictlyEqual(item, element)) return true;
  return false;
}

/** Whole numbers are added exactly. */
function sum(list: CelList): bigint | number {
  meter.steps += list.size * COMPARISON_STEPS;
  return [...list].reduce((total: bigint | number, item) => {
    const number = numeric(item);
    if (number === null) throw new TypeError(`cannot sum a list that holds a ${celType(item).name}`);
    return typeof total === "bigint" && typeof number === "bigint"
      ? total + number
      : Number(total) + Number(number);
  }, 0n);
}

// JSON has one kind of number, so `body.price * 2` must not depend on whether the price is whole.
const ARITHMETIC: Record<string, (left: number, right: number) => number> = {
  "_+_": (left, right) => left + right,
  "_-_": (left, right) => left - right,
  "_*_": (left, right) => left * right,
  "_/_": (left, right) => left / right,
};

export const environment: CelEnv = celEnv({
  funcs: [
    ...strings,
    celFunc("_==_", [DYN, DYN], BOOL, strictlyEqual),
    celFunc("_!=_", [DYN, DYN], BOOL, (left, right) => !strictlyEqual(left, right)),
    celFunc("sum", [listType(DYN)], DYN, sum),
    celMethod("sum", listType(DYN), [], DYN, function () {
      return sum(this);
    }),
    celFunc("@contains", [DYN, DYN], BOOL, contains),
    celFunc("@member", [DYN, DYN], DYN, member),
    celFunc("@has", [DYN, DYN], BOOL, has),
    celFunc("@weigh", [DYN, DOUBLE, BOOL], DYN, weigh),
    celFunc("@measure", [DYN, BOOL], DYN, (value, inLoop) =>
      isCelList(value) ? value : weigh(value, CHARACTERS_PER_STEP.other, inLoop),
    ),
    celFunc("@append", [listType(DYN), DYN], DYN, append),
    celFunc("@step", [BOOL], BOOL, (goesOn) => ++meter.steps <= MAX_RULE_STEPS && goesOn),
    ...Object.entries(ARITHMETIC).flatMap(([name, apply]) => [
      celFunc(name, [INT, DOUBLE], DOUBLE, (left, right) => apply(Number(left), right)),
      celFunc(name, [DOUBLE, INT], DOUBLE, (left, right) => apply(left, Number(right))),
    ]),
  ],
});

// Value -> key (SPEC.md section 3). A key is { index, canonical }.
import { f64, fits, sha256, u8, u32, u64 } from "./bytes.js";
import { Fields, isNumber } from "./json.js";
import { checker } from "./refusal.js";

/** The value that names "outside" in a ranges or grid domain. */
export const OUTSIDE = Symbol("outside");

const MAX_SIZE = 2 ** 24;
const MAX_TEXT = 4096;
const TURN = 3_600_000_000;

const checkPlan = checker("bad_plan");
const checkValue = checker("bad_value");

export const indexKey = (index) => ({ index, canonical: Buffer.concat([u8(0), u32(index)]) });

function normalise(text, check) {
  check(typeof text === "string" && text.isWellFormed() && fits(text, MAX_TEXT),
    `expected a well-formed string of at most ${MAX_TEXT} code points`);
  return text.normalize("NFC");
}

function finite(value, check) {
  check(isNumber(value) && Number.isFinite(Number(value)), "expected a finite number");
  return Number(value) + 0; // Adding 0 turns -0 into 0.
}

/** Gives a domain the index "outside", for the values that `locate` answers with null. */
function withOutside(size, parts, locate) {
  const key = (value) => indexKey((value === OUTSIDE ? null : locate(value)) ?? size + 1);
  return { size, symbols: size + 2, parts, key };
}

function integers(fields) {
  const size = fields.integer("size", 1, MAX_SIZE);
  function key(value) {
    checkValue((Number.isInteger(value) || typeof value === "bigint") && value >= 0 && value < size,
      `expected an integer, 0 to ${size - 1}`);
    return indexKey(Number(value));
  }
  return { size, symbols: size + 1, parts: [u64(size)], key };
}

function categories(fields) {
  const values = fields.list("values", 1, 2 ** 20).map((text) => normalise(text, checkPlan));
  const indices = new Map(values.map((text, index) => [text, index]));
  checkPlan(indices.size === values.length, "two categories are equal after NFC");
  checkPlan(values.every((text) => fits(text, MAX_TEXT)), "a category is too long after NFC");
  function key(value) {
    const index = indices.get(normalise(value, checkValue));
    checkValue(index !== undefined, "not a listed category");
    return indexKey(index);
  }
  return { size: values.length, symbols: values.length + 1, parts: values, key };
}

function ranges(fields) {
  const edges = fields.list("edges", 2, 2 ** 20).map((edge) => finite(edge, checkPlan));
  checkPlan(edges.every((edge, i) => i === 0 || edges[i - 1] < edge), "edges must rise strictly");
  return withOutside(edges.length - 1, edges.map(f64), (value) => {
    const number = finite(value, checkValue);
    const above = edges.findIndex((edge) => number < edge);
    return above > 0 ? above - 1 : null;
  });
}

function strings() {
  function key(value) {
    const text = Buffer.from(normalise(value, checkValue));
    return { index: sha256(text).readUInt32BE() >>> 10, canonical: Buffer.concat([u8(1), text]) };
  }
  return { size: 2 ** 22, symbols: 2 ** 22 + 1, parts: [], key };
}

function grid(fields) {
  const [south, north] = ["south", "north"].map((key) => fields.integer(key, -TURN / 4, TURN / 4));
  const [west, east] = ["west", "east"].map((key) => fields.integer(key, -TURN / 2, TURN / 2));
  const [rowStep, columnStep] = ["latitude_step", "longitude_step"].map((key) => fields.integer(key, 1, TURN / 2));
  const width = east - west + (east < west ? TURN : 0);
  checkPlan(south < north && width > 0, "the grid is empty");
  const columns = Math.ceil(width / columnStep);
  const size = Math.ceil((north - south) / rowStep) * columns;
  checkPlan(size <= MAX_SIZE, "the grid has too many cells");

  return withOutside(size, [south, west, north, east, rowStep, columnStep].map(u64), (value) => {
    checkValue(Array.isArray(value) && value.length === 2, "expected [latitude, longitude]");
    const [latitude, longitude] = Array.from(value, (degrees) => finite(degrees, checkValue));
    checkValue(Math.abs(latitude) <= 90 && Math.abs(longitude) <= 180, "not a position on Earth");
    const y = Math.floor(latitude * 1e7 + 0.5);
    const x = (Math.floor(longitude * 1e7 + 0.5) - west + TURN) % TURN;
    if (y < south || y >= north || x >= width) return null;
    return Math.floor((y - south) / rowStep) * columns + Math.floor(x / columnStep);
  });
}

/** Gives { kind, size, symbols, parts (for the fingerprint), key(value), overflow }. */
export function readDomain(object) {
  const fields = new Fields(object, checkPlan);
  const [kind, read] = fields.choice("kind", { integers, categories, ranges, strings, grid });
  const domain = read(fields);
  fields.end();
  return { ...domain, kind, overflow: indexKey(domain.size) };
}

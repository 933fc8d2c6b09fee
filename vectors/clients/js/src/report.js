// Reports, in JSON and in binary (SPEC.md section 7).
import { EMPTY, LAST_SECOND, Reader, isName, u8, u16, u32 } from "./bytes.js";
import { Fields, parseJson } from "./json.js";
import { checker } from "./refusal.js";

const check = checker("bad_report");

const spell = (seconds) => new Date(seconds * 1000).toISOString().replace(".000Z", "Z");

export class Report {
  /** `period` is its start in Unix seconds. All but `metric` and `period` are buffers; an absent `id` is empty. */
  constructor({ metric, fingerprint, period, seed, response, id = EMPTY }) {
    check(isName(metric), "the metric is not a name");
    check(period >= 0 && period <= LAST_SECOND && period % 60 === 0, "the period is not a minute from 1970 to 9999");
    check(fingerprint.length === 16 && seed.length <= 255 && response.length >= 1 && response.length <= 65_535
      && [0, 16].includes(id.length), "a field has the wrong length");
    // Copies, because a view would keep the rest of its memory reachable: a decrypted store, for one.
    const own = (bytes) => Buffer.alloc(bytes.length, bytes);
    Object.assign(this, { metric, fingerprint: own(fingerprint), period, seed: own(seed), response: own(response), id: own(id) });
  }

  static fromJSON(text) {
    const fields = new Fields(parseJson(text, 2 ** 18, check), check);
    fields.integer("format", 1, 1);
    const spelt = fields.take("period");
    const report = new Report({
      metric: fields.take("metric"),
      fingerprint: fields.hex("fingerprint", 16),
      period: typeof spelt === "string" ? Date.parse(spelt) / 1000 : NaN,
      seed: fields.hex("seed", 0, 255),
      response: fields.hex("response", 1, 65_535),
      id: fields.has("id") ? fields.hex("id", 16) : EMPTY,
    });
    fields.end();
    check(spell(report.period) === spelt, "the period is misspelt");
    return report;
  }

  static fromBytes(bytes) {
    const reader = new Reader(Buffer.from(bytes), check);
    const fields = readBinaryFields(reader, check);
    check(reader.left === 0, "bytes follow the report");
    return new Report(fields);
  }

  /** `JSON.stringify(report)` gives exactly the text that the specification asks for. */
  toJSON() {
    return {
      format: 1,
      metric: this.metric,
      fingerprint: this.fingerprint.toString("hex"),
      period: spell(this.period),
      seed: this.seed.toString("hex"),
      response: this.response.toString("hex"),
      ...(this.id.length > 0 && { id: this.id.toString("hex") }),
    };
  }

  toBytes() {
    const { metric, fingerprint, period, seed, response, id } = this;
    const parts = [
      u8(1), u8(metric.length), u8(seed.length), u16(response.length), u8(id.length),
      Buffer.from(metric), fingerprint, u32(period / 60), seed, response, id,
    ];
    const bytes = Buffer.concat(parts);
    return Buffer.alloc(bytes.length, bytes); // Out of Node's shared pool, which also holds keys.
  }
}

/** Splits one binary report into its fields, checking only its format. */
export function readBinaryFields(reader, checkFormat) {
  checkFormat(reader.u8() === 1, "a report's format is not 1");
  const [name, seed, response, id] = [reader.u8(), reader.u8(), reader.u16(), reader.u8()];
  return {
    metric: reader.take(name).toString("latin1"),
    fingerprint: reader.take(16),
    period: reader.u32() * 60,
    seed: reader.take(seed),
    response: reader.take(response),
    id: reader.take(id),
  };
}

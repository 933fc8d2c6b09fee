// The compiled plan (SPEC.md section 2).
import { frame, isName, sha256, u64 } from "./bytes.js";
import { readDomain } from "./domains.js";
import { Fields, parseJson } from "./json.js";
import { readMechanism } from "./mechanisms.js";
import { checker } from "./refusal.js";

export const MAX_VALUES = 4096;

const check = checker("bad_plan");
const checkKnown = checker("unknown_metric");

export const parsePlanJson = (text) => parseJson(text, 2 ** 24, check);

export const fingerprintInput = ({ name, version, mechanism, domain }) =>
  frame("fingerprint", [name, u64(version), mechanism.name, ...mechanism.parts, domain.kind, ...domain.parts]);

function readMetric(name, object) {
  check(isName(name), "a metric's name is malformed");
  const fields = new Fields(object, check);
  const domain = readDomain(fields.take("domain"));
  const mechanism = readMechanism(fields, domain);

  function seconds(key) {
    const value = fields.integer(key, 60, 316_224_000);
    check(value % 60 === 0, `${key} must be whole minutes`);
    return value;
  }

  const stated = (key) => fields.number(key, 0, 1e9);

  function realised(which, claim) {
    const epsilon = Math.max(1, Math.ceil(mechanism.epsilons[which] * 1e6 - 0.001)) / 1e6;
    check(claim >= epsilon, `epsilon_${which} is understated`);
    return epsilon;
  }

  const metric = {
    name,
    version: fields.integer("version", 1, 2 ** 31 - 1),
    domain,
    mechanism,
    epsilonReport: realised("report", stated("epsilon_report")),
    epsilonValue: realised("value", stated("epsilon_value")),
    epsilonMoment: realised("moment", fields.nullable("epsilon_moment", stated) ?? Infinity),
    maxValues: fields.integer("max_values", 1, MAX_VALUES),
    period: seconds("period"),
    renew: fields.nullable("renew", seconds),
    fingerprint: fields.hex("fingerprint", 16),
  };
  fields.end();
  check(sha256(fingerprintInput(metric)).subarray(0, 16).equals(metric.fingerprint), `${name} has a wrong fingerprint`);
  return Object.freeze(metric);
}

export class Plan {
  #metrics;

  /** Reads the JSON text that `hushcount plan` writes, or refuses it with bad_plan. */
  constructor(text) {
    const fields = new Fields(parsePlanJson(text), check);
    fields.integer("format", 1, 1);
    const metrics = fields.take("metrics");
    fields.end();
    check(metrics instanceof Map && metrics.size >= 1 && metrics.size <= 1024, "a plan has 1 to 1024 metrics");
    this.#metrics = new Map([...metrics].map(([name, object]) => [name, readMetric(name, object)]));
  }

  /** The metrics, in the order of the text. */
  get metrics() {
    return [...this.#metrics.values()];
  }

  metric(name) {
    checkKnown(this.#metrics.has(name), "the plan has no such metric");
    return this.#metrics.get(name);
  }
}

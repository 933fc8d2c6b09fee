// The compiled plan (SPEC.md section 2, and parts A, D, E and K).
import { MAX_DURATION, MAX_LABELS, distinct, frame, isDuration, isLabelValue, isName, sha256, u64 } from "./bytes.js";
import { readDomain } from "./domains.js";
import { Fields, parseJson } from "./json.js";
import { BASE_MECHANISMS, MECHANISMS, readMechanism } from "./mechanisms.js";
import { checker } from "./refusal.js";

export const MAX_VALUES = 4096;

const check = checker("bad_plan");
const checkKnown = checker("unknown_metric");

export const parsePlanJson = (text) => parseJson(text, 2 ** 24, check);

export const fingerprintInput = ({ name, version, mechanism, domain }) =>
  frame("fingerprint", [name, u64(version), mechanism.name, ...mechanism.parts, ...domain.parts]);

function readGroup(object, member) {
  const fields = new Fields(object, check);
  const name = fields.take("name");
  const metrics = fields.list("metrics", 1, 256);
  fields.end();
  check(isName(name) && metrics.every(isName) && distinct(metrics) && metrics.includes(member), "a group is malformed");
  return { name, metrics: metrics.toSorted() };
}

const sameGroup = (a, b) => a.name === b?.name && a.metrics.length === b.metrics.length
  && a.metrics.every((name, i) => name === b.metrics[i]);

function readLabels(labels) {
  const fields = new Fields(labels, check);
  for (const name of labels.keys()) {
    const values = fields.list(name, 1, 256);
    check(isName(name) && values.every(isLabelValue) && distinct(values) && !values.includes("other"), "a label is malformed");
  }
  return labels;
}

/** Reads the keys that format 2 adds. */
function readAdditions(fields, format, name) {
  if (format === 1) return { staggered: false, take: "state", unit: "seconds", group: null, labels: new Map() };
  return {
    staggered: fields.oneOf("staggered", [true, false]),
    take: fields.oneOf("take", ["state", "total", "event"]),
    unit: fields.oneOf("unit", ["seconds", "minutes", "hours"]),
    group: fields.nullable("group", (key) => readGroup(fields.take(key), name)),
    labels: readLabels(fields.map("labels", 0, MAX_LABELS)),
  };
}

function readMetric(name, object, format) {
  check(isName(name), "a metric's name is malformed");
  const fields = new Fields(object, check);
  const additions = readAdditions(fields, format, name);
  if (format > 2) fields.oneOf("send", ["on_pause", "after_period"]);
  const cap = fields.nullable("max_values", (key) => fields.integer(key, 1, MAX_VALUES));
  const capped = cap !== null;
  check(capped || format > 1, "format 1 needs max_values");
  const domain = readDomain(fields.take("domain"), { format, capped, event: additions.take === "event" });
  check(additions.take !== "total" || ["ranges", "number"].includes(domain.kind), "the domain has no total");
  const mechanismName = fields.oneOf("mechanism", Object.keys(format > 1 ? MECHANISMS : BASE_MECHANISMS));
  check(domain.allows(mechanismName), "the domain needs another mechanism or max_values");
  const parameters = fields.take("parameters");

  // Each view is made when it is first needed: a domain may have 1,024, and a device uses one.
  const views = [];
  function view(number) {
    if (!views[number]) {
      const shape = domain.view(number);
      views[number] = { ...shape, number, mechanism: readMechanism(mechanismName, parameters, shape) };
    }
    return views[number];
  }
  // Only seeds and encodings differ between views, so the first one's mechanism serves for the rest.
  const { mechanism, symbols } = view(0);

  function seconds(key) {
    const value = fields.integer(key, 60, MAX_DURATION);
    check(isDuration(value), `${key} must be whole minutes`);
    return value;
  }

  const stated = (key) => fields.number(key, 0, 1e9);

  function realised(which, claim) {
    const epsilon = Math.max(1, Math.ceil(mechanism.epsilons[which] * 1e6 - 0.001)) / 1e6;
    check(claim >= epsilon, `epsilon_${which} is understated`);
    return epsilon;
  }

  const metric = {
    ...additions,
    format: Math.min(format, 2), // That of its reports.
    name,
    version: fields.integer("version", 1, 2 ** 31 - 1),
    domain,
    view,
    mechanism,
    epsilonReport: realised("report", stated("epsilon_report")),
    epsilonValue: realised("value", stated("epsilon_value")),
    epsilonMoment: realised("moment", fields.nullable("epsilon_moment", stated) ?? Infinity),
    maxValues: cap ?? symbols,
    period: seconds("period"),
    renew: fields.nullable("renew", seconds),
    fingerprint: fields.hex("fingerprint", 16),
  };
  fields.end();
  check(capped || metric.renew === null, "a metric without max_values cannot renew");
  check(sha256(fingerprintInput(metric)).subarray(0, 16).equals(metric.fingerprint), `${name} has a wrong fingerprint`);
  return Object.freeze(metric);
}

export class Plan {
  #metrics;

  /** Reads the JSON text that `hushcount plan` writes, or refuses it with bad_plan. */
  constructor(text) {
    const fields = new Fields(parsePlanJson(text), check);
    const format = fields.integer("format", 1, 3);
    const metrics = fields.map("metrics", 1, 1024);
    fields.end();
    this.#metrics = new Map([...metrics].map(([name, object]) => [name, readMetric(name, object, format)]));
    for (const { group } of this.#metrics.values()) {
      const present = group?.metrics.filter((name) => this.#metrics.has(name)) ?? [];
      check(present.every((name) => sameGroup(group, this.metric(name).group)), "the metrics of a group disagree about it");
    }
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

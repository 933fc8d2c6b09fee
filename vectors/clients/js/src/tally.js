// Reports -> estimates (SPEC.md section 9).
import { hasBit } from "./mechanisms.js";
import { checker } from "./refusal.js";

const checkMetric = checker("unknown_metric");
const checkReport = checker("bad_report");
const checkValue = checker("bad_value");

function estimate({ p, q }, n, support) {
  const count = (support - n * q) / (p - q);
  const variance = n * q * (1 - q) / (p - q) ** 2 + Math.min(Math.max(count, 0), n) * (1 - p - q) / (p - q);
  return { support, count, standardError: Math.sqrt(Math.max(0, variance)) };
}

/** One metric's reports for one period. It keeps them all, and each estimate goes through them all. */
export class Tally {
  #metric;
  #period;
  #reports = [];

  /** `period` is its start, in Unix seconds. */
  constructor(metric, period) {
    this.#metric = metric;
    this.#period = period;
  }

  get size() {
    return this.#reports.length;
  }

  /** Checks a Report and counts it, unless it is of another period. Gives whether it counted. */
  add(report) {
    const { name, fingerprint, mechanism } = this.#metric;
    checkMetric(report.metric === name && report.fingerprint.equals(fingerprint), "the report is of another metric");
    checkReport(mechanism.isSeed(report.seed) && mechanism.isResponse(report.response), "no client could have made it");
    if (report.period !== this.#period) return false;
    this.#reports.push(report);
    return true;
  }

  /** Gives { support, count, standardError } for a value. Not for rappor. */
  estimate(value) {
    return this.estimateIndex(this.#metric.domain.key(value).index);
  }

  /** The same for an index, which may be overflow: the domain's size. */
  estimateIndex(index) {
    const { mechanism, domain } = this.#metric;
    if (mechanism.name === "rappor") throw new TypeError("a rappor tally has only cohorts");
    checkValue(Number.isInteger(index) && index >= 0 && index < domain.symbols, "not an index of the domain");
    return estimate(mechanism, this.size, this.#reports.filter((report) => mechanism.supports(report, index)).length);
  }

  /** For rappor: { cohort, reports, ones, count } for each cohort with reports, the last two by bit. */
  cohorts() {
    const { mechanism } = this.#metric;
    if (mechanism.name !== "rappor") throw new TypeError("only a rappor tally has cohorts");
    const rows = [];
    for (const { seed, response } of this.#reports) {
      const cohort = seed.readUInt16BE();
      const row = (rows[cohort] ??= { cohort, reports: 0, ones: Array(mechanism.bits).fill(0) });
      row.reports += 1;
      for (let bit = 0; bit < mechanism.bits; bit++) if (hasBit(response, bit)) row.ones[bit] += 1;
    }
    return rows.filter(Boolean).map((row) => ({
      ...row,
      count: row.ones.map((ones) => estimate(mechanism, row.reports, ones).count),
    }));
  }
}

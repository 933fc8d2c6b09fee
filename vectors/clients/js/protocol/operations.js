// The operations of the adapter protocol (SPEC.md section 12). No app needs this file.
import { createHash, randomBytes } from "node:crypto";
import { u64 } from "../src/bytes.js";
import { memoTag, permanentKey, stream } from "../src/coins.js";
import { Device, encode } from "../src/device.js";
import { readDomain } from "../src/domains.js";
import { Client, MemoryStorage, OUTSIDE, Plan, Refusal, Report, Tally } from "../src/index.js";
import { MECHANISMS } from "../src/mechanisms.js";
import { fingerprintInput, parsePlanJson } from "../src/plan.js";
import { newState, unseal } from "../src/store.js";

const bytes = (text) => Buffer.from(text, "hex");
const hex = (buffer) => buffer.toString("hex");
const time = (text) => bytes(text).readBigUInt64BE();
const metricOf = (request) => new Plan(request.plan).metric(request.metric);
const bothForms = (report) => ({ json: JSON.stringify(report), binary: hex(report.toBytes()) });

const VALUES = {
  integer: BigInt,
  number: Number,
  string: String,
  utf16: (text) => bytes(text).swap16().toString("utf16le"),
  list: (items) => items.map(valueOf),
  outside: () => OUTSIDE,
  boolean: Boolean,
  null: () => null,
};

function valueOf(tagged) {
  const [[type, content]] = Object.entries(tagged);
  return VALUES[type](content);
}

/** Coins that repeat the given bytes. `used` counts the bytes read. */
function repeating(text) {
  const pattern = bytes(text);
  function coins(length) {
    return Buffer.alloc(length).map(() => pattern[coins.used++ % pattern.length]);
  }
  coins.used = 0;
  return coins;
}

function orRefusal(action) {
  try {
    return action();
  } catch (error) {
    if (error instanceof Refusal) return { error: error.code };
    throw error;
  }
}

function runSteps(request, key, storage) {
  const open = ({ plan, now }) => new Device({ plan: new Plan(plan), key, storage }, bytes(request.secret), time(now));
  let device = open(request);
  return request.steps.map((step) => orRefusal(() => {
    if (step.do === "restart") {
      device = open(step);
      return {};
    }
    const report = device.encode(step.metric, valueOf(step.value), time(step.now), repeating(step.coins));
    const { values, slotsLeft, overflowed } = device.budget(step.metric, time(step.now));
    return { json: JSON.stringify(report), values, slots_left: slotsLeft, overflowed };
  }));
}

const OPERATIONS = {
  hello: () => ({ protocol: 1, roles: ["client", "server", "store"], mechanisms: Object.keys(MECHANISMS) }),

  plan(request) {
    const { metrics } = new Plan(request.plan);
    return {
      ...(metrics.length === 1 && { fingerprint_input: hex(fingerprintInput(metrics[0])) }),
      metrics: Object.fromEntries(metrics.map((metric) => [metric.name, {
        fingerprint: hex(metric.fingerprint),
        epsilon_report: metric.epsilonReport,
        epsilon_value: metric.epsilonValue,
        epsilon_moment: metric.epsilonMoment, // JSON.stringify writes Infinity as null.
      }])),
    };
  },

  value(request) {
    const domain = readDomain(parsePlanJson(request.domain));
    const { canonical, index } = domain.key(valueOf(request.value));
    return { size: domain.size, canonical: hex(canonical), index };
  },

  stage(request) {
    const coins = repeating(request.coins);
    const output = metricOf(request).mechanism[request.stage](bytes(request.input), coins);
    return { coins_used: coins.used, output: hex(output) };
  },

  report(request) {
    const metric = metricOf(request);
    const state = newState(bytes(request.secret));
    const key = metric.domain.key(valueOf(request.value));
    const coins = repeating(request.coins);
    const report = encode(state, metric, key, time(request.now), coins, () => {});
    return {
      canonical: hex(key.canonical),
      seed: hex(report.seed),
      encoding: hex(metric.mechanism.encode(report.seed, key)),
      permanent_key: hex(permanentKey(state.secret, metric, key)),
      tag: hex(memoTag(state.secret, metric, key)),
      permanent: hex(state.ledger[0].memos[0].response),
      coins_used: coins.used,
      response: hex(report.response),
      ...bothForms(report),
    };
  },

  scenario: (request) => ({ steps: runSteps(request, randomBytes(32), new MemoryStorage()) }),

  accumulate(request) {
    const metric = metricOf(request);
    const keys = request.values.map((value) => metric.domain.key(valueOf(value)));
    const coins = stream(bytes(request.seed));
    const digest = createHash("sha256");
    let first;
    for (let i = 0; i < request.count; i++) {
      const report = encode(newState(coins(32)), metric, keys[i % keys.length], 0n, coins, () => {}).toBytes();
      first ??= hex(report);
      digest.update(report);
    }
    return { first, digest: digest.digest("hex") };
  },

  live(request) {
    const plan = new Plan(request.plan);
    const values = request.values.map(valueOf);
    const reports = Array.from({ length: request.devices }, () => {
      const options = { plan, key: randomBytes(32), storage: new MemoryStorage() };
      const client = new Client(options);
      return values.map((value) => JSON.stringify((request.restart ? new Client(options) : client).encode(request.metric, value)));
    });
    return { reports };
  },

  open(request) {
    const { handle, secret, consent, ledger, outbox } = unseal(bytes(request.key), bytes(request.file));
    return {
      handle: hex(handle),
      secret: hex(secret),
      consent,
      ledger: ledger.map((entry) => ({
        name: entry.name,
        version: entry.version,
        fingerprint: hex(entry.fingerprint),
        epsilon_millionths: entry.epsilonMillionths,
        since: hex(u64(entry.since)),
        room: entry.room,
        values: entry.values,
        windows: entry.windows.map((window) => ({ time: hex(u64(window.time)), used: window.used })),
        memos: entry.memos.map(({ tag, response }) => hex(tag) + hex(response)),
      })),
      outbox: hex(outbox),
    };
  },

  continue(request) {
    const storage = new MemoryStorage(request.file === null ? null : bytes(request.file));
    const steps = runSteps(request, bytes(request.key), storage);
    return { steps, file: hex(storage.read()) };
  },

  parse: (request) => bothForms("json" in request ? Report.fromJSON(request.json) : Report.fromBytes(bytes(request.binary))),

  tally(request) {
    const metric = metricOf(request);
    const tally = new Tally(metric, Number(time(request.period)));
    for (const text of request.reports) tally.add(Report.fromJSON(text));
    if (metric.mechanism.name === "rappor") return { reports: tally.size, cohorts: tally.cohorts() };
    const estimates = [
      ...request.indices.map((index) => tally.estimateIndex(index)),
      ...request.candidates.map((text) => tally.estimate(text)),
    ];
    return {
      reports: tally.size,
      support: estimates.map(({ support }) => support),
      count: estimates.map(({ count }) => count),
      standard_error: estimates.map(({ standardError }) => standardError),
    };
  },
};

export const answer = (request) => orRefusal(() => OPERATIONS[request.op](request));

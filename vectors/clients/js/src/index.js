export { Client } from "./client.js";
export { OUTSIDE } from "./domains.js";
export { Plan } from "./plan.js";
export { Refusal } from "./refusal.js";
export { Report } from "./report.js";
export { FileStorage, MemoryStorage } from "./storage.js";
export { Tally } from "./tally.js";

// One request a line on standard input, and one answer a line on standard output.
import { createInterface } from "node:readline";
import { answer } from "./operations.js";

for await (const line of createInterface({ input: process.stdin, crlfDelay: Infinity })) {
  process.stdout.write(`${JSON.stringify(answer(JSON.parse(line)))}\n`);
}

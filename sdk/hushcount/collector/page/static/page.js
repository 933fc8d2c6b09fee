// Asks the collector for the view each second, and for each slow part whose address has changed.

import { admit, amend, ask, fields, hasToken } from "./fragment.js";
import { patch } from "./patch.js";
import { listen } from "./tools.js";

const SILENCE = 4000; // Milliseconds without an answer, after which the page says so.
const GIVE_UP = 30_000;
const GIVE_UP_DRAWING = 300_000;
const QUICK = 700; // A part that comes sooner is not said to be on its way.
const MESSAGE = 6000;
const SCROLLED = 60; // Pixels, after which the reader has left a cell.

const [alarm, status, gate, stale, view] = ["alarm", "status", "gate", "stale", "view"].map((id) =>
  document.getElementById(id),
);
let timer, request;
let shownView = ""; // The fields of the last view that was asked for.
let waitingSince = null; // When the oldest unanswered request was made.
let answeredAt = null;
let trouble = "";
let pressed = false;
let message = { words: "", until: 0 };

const parse = (text) => new DOMParser().parseFromString(text, "text/html");
const withoutRevision = (address) => address?.split("&revision=")[0];

/** The answer's status and text, or null if none came. */
async function get(address, signal) {
  try {
    const answer = await ask(address, signal);
    return { ok: answer.ok, status: answer.status, text: await answer.text() };
  } catch {
    return null;
  }
}

function show(element, words) {
  if (element.textContent !== words) element.textContent = words;
  element.hidden = !words;
}

function report() {
  const silence = waitingSince === null ? 0 : Date.now() - waitingSince;
  let words = "";
  if (trouble || silence > SILENCE) {
    const seconds = Math.round(silence / 1000);
    const length = seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
    words = trouble || `The collector has not answered for ${length}.`;
    if (answeredAt) words += ` This page is as it was at ${answeredAt.toLocaleTimeString()}.`;
  }
  show(alarm, words);
  const busy = [...view.querySelectorAll("[aria-busy]")];
  const state = busy.some((part) => Date.now() - part.busySince > QUICK) ? "Counting…" : "";
  const held = view.querySelector("[data-held]");
  const paused = held ? "Figures stand still while you have them selected." : "";
  show(status, (Date.now() < message.until && message.words) || paused || state);
}

/** Words about one place on the page come with its scroll position, and go when that is left. */
function say(words, place) {
  message = { words, place, until: Date.now() + MESSAGE };
  report();
}

/** Only the browser knows the address by which the collector is reached. */
function fill(fresh) {
  const upload = new URL("v1/reports", location.href);
  const words = { address: upload.href, port: upload.port };
  for (const each of fresh.querySelectorAll("[data-fill]")) each.append(words[each.dataset.fill]);
  const local = upload.port && ["127.0.0.1", "localhost"].includes(upload.hostname);
  for (const each of fresh.querySelectorAll("[data-local]")) each.hidden = !local;
}

function selectedIn(part) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(part, true);
}

/** A menu that is in use is left alone, unless the view has moved. */
function setInputs(part, moved) {
  for (const input of part.querySelectorAll("[data-value]")) {
    const inUse = input === document.activeElement && (input.type === "date" || !moved);
    if (!inUse && input.value !== input.dataset.value) input.value = input.dataset.value;
  }
}

/** Shows a part's new contents, unless that would take away the reader's selection. */
function drawPart(part, contents, moved) {
  const changed = !contents.isEqualNode(part.drawn ?? null);
  if (part.toggleAttribute("data-held", changed && !moved && selectedIn(part))) return;
  if (changed) {
    const fresh = part.cloneNode();
    part.drawn = contents.cloneNode(true);
    fresh.append(...contents.childNodes);
    fill(fresh);
    patch(part, fresh);
  }
  setInputs(part, moved);
}

/** Fetches a slow part, one request at a time. What it had stays until the new contents come. */
async function load(part) {
  const { src } = part.dataset;
  const moved = part.hasAttribute("aria-busy");
  if (part.loading || src === part.loaded || (!moved && Date.now() < part.restUntil)) return;
  if (part.previousElementSibling.hasAttribute("aria-busy")) return; // The page fills downwards.
  const began = Date.now();
  part.loading = true;
  const answer = await get(src, AbortSignal.timeout(GIVE_UP_DRAWING));
  part.loading = false;
  if (!part.isConnected) return;
  if (withoutRevision(src) !== withoutRevision(part.dataset.src)) {
    load(part);
  } else if (!answer?.ok) {
    if (answer) say(`The collector could not draw the ${part.id}: error ${answer.status}.`);
  } else if (!pressed) {
    drawPart(part, parse(answer.text).body, moved || part.hasAttribute("aria-busy"));
    part.removeAttribute("aria-busy");
    const held = part.hasAttribute("data-held");
    if (!held && part.querySelector("[data-unfinished]")) load(part);
    else part.restUntil = 2 * Date.now() - began; // The collector then draws at most half the time.
    part.loaded = held || part.loading ? null : src;
    if (part.nextElementSibling) load(part.nextElementSibling);
  }
  report();
}

function draw(text, moved) {
  const fresh = parse(text).getElementById("view");
  const parts = [...fresh.children];
  for (const old of [...view.children]) if (!parts.some(({ id }) => id === old.id)) old.remove();
  for (const contents of parts) {
    const { id, dataset } = contents;
    const part =
      document.getElementById(id) ??
      view.appendChild(Object.assign(document.createElement("div"), { id }));
    if (dataset.src) {
      if (withoutRevision(dataset.src) !== withoutRevision(part.dataset.src)) {
        part.setAttribute("aria-busy", "true");
        [part.loaded, part.busySince] = [null, Date.now()];
      }
      part.dataset.src = dataset.src;
      load(part);
    } else {
      drawPart(part, contents, moved);
    }
  }
  if (fresh.dataset.metric && !fields().has("metric")) amend(fresh.dataset);
  shownView = `${fields()}`;
}

function lock() {
  view.replaceChildren();
  [waitingSince, answeredAt, trouble] = [null, null, ""];
  stale.hidden = !hasToken();
  gate.hidden = false;
  gate.querySelector("input").focus();
  report();
}

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  if (fields().has("token")) admit(location.hash, gate.hidden ? "" : shownView);
  if (!hasToken()) return lock();
  const mine = (request = new AbortController());
  const query = fields();
  const moved = `${query}` !== shownView;
  waitingSince ??= Date.now();
  timer = setTimeout(refresh, GIVE_UP);
  const answer = await get(`v1/live?${query}`, mine.signal);
  if (mine !== request) return undefined;
  clearTimeout(timer);
  if (answer?.status === 401) {
    shownView = `${fields()}`;
    return lock();
  }
  if (answer?.ok) {
    [waitingSince, answeredAt, trouble] = [null, new Date(), ""];
    gate.hidden = true;
    if (!pressed) draw(answer.text, moved); // What is under a pressed pointer must not move.
  } else if (answer) {
    trouble = `The collector answers with error ${answer.status}.`;
  } else {
    trouble = "The collector is not answering.";
  }
  timer = setTimeout(refresh, document.hidden ? 10_000 : 1000);
  return report();
}

gate.querySelector("form").addEventListener("submit", (event) => {
  event.preventDefault();
  admit(event.target.elements[0].value.trim(), fields());
  event.target.reset();
  refresh();
});
view.addEventListener("pointerdown", ({ button, target }) => {
  pressed = button === 0 && !target.closest("select, input"); // Their menus swallow the release.
});
for (const name of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(name, () => (pressed = false));
}
addEventListener("scroll", () => {
  if (Math.abs(scrollY - message.place) > SCROLLED) say("");
});
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh);
listen(view, say);
setInterval(report, 500);
refresh();

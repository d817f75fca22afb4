// Elements, requests and messages. Names from the site only ever become text nodes.

import { language, t, word } from "./language.js";

export const $ = (selector) => document.querySelector(selector);

function filled(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(key, value);
    else if (value !== false) node.setAttribute(key, value);
  }
  node.append(...children.filter(Boolean));
  return node;
}
export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const options = (names) => names.map((name) => new Option(name, name));
export const when = (seconds) => new Date(seconds * 1000).toLocaleString();

const span = new Intl.RelativeTimeFormat(language, { style: "short" });

export function ago(seconds) {
  const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"]].find(([size]) => seconds >= 2 * size) ?? [1, "second"];
  return span.format(-Math.floor(seconds / size), unit);
}

// Leaves the node alone if it is right already, so that a selection lasts and a screen reader says it once.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
  node.hidden = !text;
}

// An error whose message is meant for the operator. The browser's own messages are not.
export class Failure extends Error {}

export async function api(path, method = "GET", body, { headers, timeout = 20000 } = {}) {
  let answer, content;
  try {
    answer = await fetch(`api/${path}`, {
      method,
      body: JSON.stringify(body),
      headers: { "Content-Type": "application/json", ...headers },
      signal: AbortSignal.timeout(timeout),
    });
    content = await answer.json();
  } catch {
    throw new Failure(answer?.ok === false ? t`Vedette could not do that. Try again.` : t`Vedette did not answer. Try again.`);
  }
  if (answer.status === 401) dispatchEvent(new Event("locked"));
  if (!answer.ok) throw Object.assign(new Failure(word(content.detail)), { status: answer.status });
  return content;
}

export function explain(error) {
  if (error instanceof Failure) return error.message;
  reportError(error);
  return t`That did not work. Try again.`;
}

const notice = document.body.appendChild(html("p", { id: "toast", role: "status", hidden: "" }));
let toastTimer;

// With an `action`, a button such as Undo, it stays for longer.
export function toast(text, style = "", action) {
  Object.assign(notice, { className: style, hidden: false }).replaceChildren(...[text, action].filter(Boolean));
  action?.addEventListener("click", () => (notice.hidden = true));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (notice.hidden = true), action ? 12000 : 4000);
}

// Runs an action, one at a time, and tells the operator if it fails.
export function attempt(action) {
  let busy = false;
  return async () => {
    if (busy) return;
    busy = true;
    try {
      await action();
    } catch (error) {
      toast(explain(error), "failed");
    }
    busy = false;
  };
}

export const button = (text, action, style = "") => html("button", { class: style, click: attempt(action) }, text);

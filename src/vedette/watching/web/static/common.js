// Elements, requests and the dialog. Names from the site only ever become text nodes.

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

export async function api(path, method = "GET", body, headers = {}) {
  const answer = await fetch(`api/${path}`, {
    method,
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...headers },
    signal: AbortSignal.timeout(path === "state" ? 3000 : 20000),
  });
  if (answer.status === 401 && !$("#login").open) $("#login").showModal();
  const content = await answer.json();
  if (!answer.ok) throw new Error(content.detail);
  return content;
}

let toastTimer;
export function toast(text) {
  const note = $("#toast");
  ($("#dialog").open ? $("#dialog") : document.body).append(note);
  Object.assign(note, { textContent: text, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (note.hidden = true), 4000);
}

export function button(text, action, style = "") {
  const click = () => Promise.resolve().then(action).catch((error) => toast(error.message));
  return html("button", { class: style, click }, text);
}

export function showDialog(title, ...content) {
  $("#dialog h2").textContent = title;
  $("#dialog .content").replaceChildren(...content.filter(Boolean));
  if (!$("#dialog").open) $("#dialog").showModal();
}

export function closeDialog(message) {
  $("#dialog").close();
  $("#dialog .content").replaceChildren();
  if (message) toast(message);
  dispatchEvent(new Event("changed"));
}

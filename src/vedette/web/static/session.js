// Signing in with the token, and out again.

import { $, api, attempt, explain, html } from "./common.js";
import { t, word } from "./language.js";

const secret = { type: "password", name: "token", autocomplete: "current-password", autocapitalize: "off", spellcheck: "false", required: "" };
const form = html("form", {},
  html("h2", {}, t`Sign in`),
  html("p", { class: "dim" }, word(document.body.dataset.locked)),
  html("label", {}, t`Token`, html("input", secret)),
  html("label", { class: "check" }, html("input", { type: "checkbox", name: "reveal" }), t`Show what I type`),
  html("p", { class: "error", role: "alert" }),
  html("button", { class: "primary" }, t`Sign in`));
const dialog = document.body.appendChild(html("dialog", { id: "login" }, form));

export const locked = () => dialog.open;

export async function showSession() {
  const { signed_in, operator } = await api("session");
  Object.assign($("#logout"), { hidden: !signed_in, title: operator ?? "" });
}

// A header holds bytes, which `fetch` takes as one character each.
const asUtf8 = (text) => String.fromCharCode(...new TextEncoder().encode(text));

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await api("login", "POST", undefined, { headers: { Authorization: `Bearer ${asUtf8(form.token.value)}` } });
    dialog.close();
    dispatchEvent(new Event("unlocked"));
    form.token.value = $("#login .error").textContent = "";
  } catch (error) {
    $("#login .error").textContent = explain(error);
  }
});

// Input methods, such as those for Chinese, are off in a password field.
form.reveal.addEventListener("change", () => (form.token.type = form.reveal.checked ? "text" : "password"));

$("#logout").addEventListener("click", attempt(async () => {
  await api("logout", "POST");
  location.reload(); // so that nothing of the site stays in the page
}));
addEventListener("locked", () => dialog.open || dialog.showModal());

// Signing in with the token, and out again.

import { $, api, attempt, explain } from "./common.js";

const [dialog, form] = [$("#login"), $("#login form")];

export const locked = () => dialog.open;

export async function showSession() {
  $("#logout").hidden = !(await api("session")).signed_in;
}

// A header holds bytes, which `fetch` takes as one character each.
const asUtf8 = (text) => String.fromCharCode(...new TextEncoder().encode(text));

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await api("login", "POST", undefined, { headers: { Authorization: `Bearer ${asUtf8(form.token.value)}` } });
    dialog.close();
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

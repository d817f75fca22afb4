// The page's own texts, in the browser's language. Names from the site are never translated.

import { CHINESE } from "./chinese.js";

// A page opts in with `data-translated` on its root.
const wanted = navigator.languages.map((tag) => tag.slice(0, 2).toLowerCase()).find((tag) => ["zh", "en"].includes(tag));
export const language = wanted === "zh" && "translated" in document.documentElement.dataset ? "zh" : "en";

// For a word of the watcher's own, such as a state or a fault.
export const word = (text) => (language === "zh" && Object.hasOwn(CHINESE, text) ? CHINESE[text] : text);

// A template's tag. Its key is the English text with {0}, {1} and so on for the values.
export function t(parts, ...values) {
  const key = parts.reduce((text, part, index) => `${text}{${index - 1}}${part}`);
  return word(key).replace(/\{(\d+)\}/g, (_, index) => values[index]);
}

// This runs before any name is in the page.
document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";
for (const element of document.body.querySelectorAll("*")) {
  for (const node of element.childNodes) if (node.nodeType === Node.TEXT_NODE) node.data = node.data.replace(/\S(.*\S)?/, word);
  if (element.ariaLabel) element.ariaLabel = word(element.ariaLabel);
}

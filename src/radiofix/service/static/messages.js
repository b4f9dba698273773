// Telling and asking the user.

import { byId, element } from "./dom.js";

let hiding;

export function tell(text, { failure = false } = {}) {
  const notice = byId("notice");
  Object.assign(notice, { textContent: text, hidden: false, className: failure ? "failure" : "" });
  clearTimeout(hiding);
  hiding = setTimeout(() => (notice.hidden = true), failure ? 10_000 : 3000);
}

export const complain = (error) => tell(error.message, { failure: true });

/** Wrap an event handler so that its failure is shown. */
export const reporting = (action) => async (event) => {
  try {
    await action(event);
  } catch (error) {
    complain(error);
  }
};

/** Resolve to the answer, or to null if the user cancels. `field` sets the input's properties. */
export function ask(question, field = {}) {
  const input = element("input", { required: true, autocomplete: "off", ...field });
  const buttons = element(
    "div",
    { className: "row" },
    element("button", { className: "primary", value: "ok" }, "OK"),
    element("button", { formNoValidate: true }, "Cancel"),
  );
  const form = element("form", { method: "dialog" }, element("label", {}, question, input), buttons);
  const dialog = element("dialog", {}, form);
  document.body.append(dialog);
  dialog.showModal();
  input.select();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve((dialog.returnValue === "ok" && input.value.trim()) || null);
    };
  });
}

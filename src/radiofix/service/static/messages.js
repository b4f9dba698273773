// Telling and asking the user.

import { byId, element } from "./dom.js";

let hiding;
let warning = null; // Shown whenever nothing else is.
let isTelling = false;

function show(className, ...content) {
  const notice = Object.assign(byId("notice"), { className, hidden: !content[0] });
  notice.replaceChildren(...content.filter(Boolean));
}

export function dismiss() {
  clearTimeout(hiding);
  isTelling = false;
  show("failure", warning);
}

/** Show a text for a while or, with `choices` of labels and their actions, until one is chosen. */
export function tell(text, { failure = false, choices = {} } = {}) {
  const button = ([label, action]) => {
    const onclick = () => {
      dismiss();
      action();
    };
    return [" ", element("button", { onclick }, label)];
  };
  const buttons = Object.entries(choices).flatMap(button);
  show(failure ? "failure" : "", text, buttons.length && element("br"), ...buttons);
  clearTimeout(hiding);
  isTelling = true;
  if (!buttons.length) hiding = setTimeout(dismiss, failure ? 10_000 : 3000);
}

/** Tell what is not worth interrupting another message for. */
export function remark(text) {
  if (!isTelling) tell(text);
}

/** Show a text for as long as it holds. Null takes it away. */
export function warn(text) {
  if (text === warning) return;
  warning = text;
  if (!isTelling) dismiss();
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

// Building elements. Names come from radios and files, so they only ever become text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A list row's name and the remark beside it. */
export const cells = (name, remark, remarkProperties) => [
  element("span", { title: name }, name),
  element("small", remarkProperties, remark),
];

/** Replace only the children that differ, so that a refresh steals no click or focus. */
export function fill(parent, children) {
  children.forEach((child, i) => {
    const shown = parent.children[i];
    if (!shown) parent.append(child);
    else if (!shown.isEqualNode(child)) shown.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

/** Make the buttons inside `group` a choice of one by value. */
export function onChoice(group, choose) {
  group.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button) choose(button.value);
  });
}

export function showChoice(group, value) {
  for (const button of group.querySelectorAll("button")) {
    button.setAttribute("aria-pressed", button.value === value);
  }
}

export function choice(value, chosen, ...children) {
  const button = element("button", { value }, ...children);
  button.setAttribute("aria-pressed", value === chosen);
  return button;
}

// Makes and updates elements. Text reaches the page only as text nodes, never as markup.

export const $ = (selector, root = document) => root.querySelector(selector);

/** Children are elements or strings. Those that are false, null or empty are left out. */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) {
    made.className = className;
  }
  made.append(...children.filter(Boolean));
  return made;
}

export const badge = (tone, text) => element("span", `badge ${tone}`, text);

/** Gives `parent` these children. It keeps the nodes that it can, so a selection survives. */
export function fill(parent, ...children) {
  const wanted = [...element("div", "", ...children).childNodes];
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) {
      parent.append(node);
    } else if (old.cloneNode().isEqualNode(node.cloneNode())) {
      fill(old, ...node.childNodes);
    } else {
      old.replaceWith(node);
    }
  });
  while (parent.childNodes.length > wanted.length) {
    parent.lastChild.remove();
  }
}

/** Puts these existing elements in this order, removes all others, and keeps the focus. */
export function arrange(parent, children) {
  const focused = document.activeElement;
  [...parent.children].filter((old) => !children.includes(old)).forEach((old) => old.remove());
  children.forEach((child, index) => {
    if (parent.children[index] !== child) {
      parent.insertBefore(child, parent.children[index] ?? null);
    }
  });
  if (focused !== document.activeElement) {
    focused?.focus({ preventScroll: true });
  }
}

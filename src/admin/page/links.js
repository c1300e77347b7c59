// Links to an upstream's card.
import { element } from "./dom.js";

const hashOf = (name) => `#upstream-${encodeURIComponent(name)}`;

export const isLinkedTo = (name) => location.hash === hashOf(name);

export const linkTo = (name) => Object.assign(element("a", "", name), { href: hashOf(name) });

/** Also when the link is the one that the address already has, which changes no hash. */
export function onLinkFollowed(follow) {
  addEventListener("hashchange", follow);
  addEventListener("click", ({ target }) => {
    if (location.hash && target.closest("a")?.hash === location.hash) {
      follow();
    }
  });
}

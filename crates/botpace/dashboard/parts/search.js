// A search field whose text stands in the address, and the button that lengthens its list.

import { rememberQuery } from "../address.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { refreshSoon } from "../poll.js";

const LONGEST_LIST = 10_000;

/**
 * @param {string} label
 * @param {string} [text]
 */
export function searchField(label, text = "") {
  const field = h("input", {
    type: "search",
    "aria-label": label,
    placeholder: label,
    value: text,
  });
  field.addEventListener("input", () => {
    rememberQuery({ search: field.value });
    refreshSoon();
  });
  return field;
}

/** @param {number} first How many rows a list starts with. */
export function pager(first) {
  const [count, more] = [h("span", "muted"), h("button", { type: "button" }, "Show more")];
  const state = {
    element: h("footer", { class: "pager", hidden: true }, count, more),
    limit: first,
    /**
     * @param {number} shown
     * @param {number | null} total `null` if it is known only that there are more.
     */
    show(shown, total) {
      state.element.hidden = total !== null && total <= shown;
      count.textContent = total === null ? "" : `${number(shown)} of ${number(total)}`;
      more.hidden = state.limit >= LONGEST_LIST;
    },
  };
  more.addEventListener("click", () => {
    state.limit = Math.min(state.limit * 4, LONGEST_LIST);
    refreshSoon();
  });
  return state;
}

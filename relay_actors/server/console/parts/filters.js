// The controls that narrow a list. What they hold is in the address, so a reload or a link shows the same.

import { session } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { remember } from "../lib/routes.js";

const TYPING_MS = 250;

/** Gives the `values`, by name, and makers of controls for them. `onChange` is called once the typing pauses. */
export function filtersOf({ page, query }, onChange, signal) {
  const values = { ...query };
  let typing;
  signal.addEventListener("abort", () => clearTimeout(typing));

  function set(changes) {
    remember(page, "", Object.assign(values, changes));
    clearTimeout(typing);
    typing = setTimeout(onChange, TYPING_MS);
  }

  function box(name, label, placeholder, type = "text") {
    const oninput = ({ target }) => set({ [name]: target.value.trim() });
    return h("input", { type, "aria-label": label, placeholder, value: values[name], spellcheck: "false", oninput });
  }

  return {
    values,
    set,
    box,
    any: () => Object.values(values).some(Boolean),
    markBoxes: () => [
      !session.tenant && box("tenant", "Tenant", "Tenant"),
      box("label", "Labels", "Labels: key=value"),
    ],
    /** For the gateway. A comma parts two labels only if a key follows it. One that has no `=` yet is left out. */
    marks: () => ({
      tenant: values.tenant,
      label: values.label?.split(/,\s*(?=[^,=]+=)/).filter((each) => each.includes("=")),
    }),
  };
}

// A field is `{element, read, typed}`. `read()` gives its value, or undefined if it may be left out and was. `typed()`
// gives what its controls hold, valid or not, from which it can be made again.

import { h, randomId } from "../lib/dom.js";
import { parse, textOf } from "../lib/json.js";
import { simplified } from "./schema.js";

// A schema may refer to itself.
const DEEPEST = 4;

/** `place` has the `root` schema, a `label`, whether a value is `required`, the `depth`, and what was `typed`. */
export function field(given, place) {
  const schema = simplified(given, place.root);
  const required = place.required && !schema.nullable;
  const label = (place.depth > 0 && schema.title) || place.label;
  const { element, read, typed } = builderOf(schema, place.depth)(schema, { ...place, label, required });
  // Where null is allowed, a blank means null. But a blank that may be left out is, unless a default would fill it.
  const blank = schema.nullable && (place.required || schema.default != null) ? null : undefined;
  return { element, typed, read: () => ((value) => (value === undefined ? blank : value))(read()) };
}

function builderOf(schema, depth) {
  if (schema.enum || schema.type === "boolean") return choice;
  if (schema.type === "string") return text;
  if (schema.type === "integer" || schema.type === "number") return number;
  if (schema.type === "object" && schema.properties && depth < DEEPEST) return object;
  if (schema.type === "array" && schema.items && !schema.prefixItems && depth < DEEPEST) return list;
  return json;
}

function caption(tag, { label, required }, attributes = {}) {
  return h(tag, attributes, label, !required && h("small", { class: "muted" }, " optional"));
}

function labelled(control, { description }, place, read) {
  control.id = `field-${randomId(6)}`;
  const hint = description && h("small", { id: `${control.id}-hint`, class: "muted" }, description);
  if (hint) control.setAttribute("aria-describedby", hint.id);
  if (place.typed !== undefined) control.value = place.typed;
  const element = h("div", { class: "field" }, caption("label", place, { for: control.id }), control, hint);
  return { element, read, typed: () => control.value };
}

function choice(schema, place) {
  const values = schema.enum ?? [true, false];
  const name = (value) => (typeof value === "boolean" ? (value ? "Yes" : "No") : textOf(value, 0));
  const options = values.map((value, index) =>
    h("option", { value: index, selected: value === schema.default }, name(value)),
  );
  const select = h("select", { required: place.required }, h("option", { value: "" }, "Choose…"), options);
  return labelled(select, schema, place, () => (select.value ? values[select.value] : undefined));
}

function text(schema, place) {
  const type = ["date", "email"].includes(schema.format) ? schema.format : "text";
  const long = place.depth === 0 && !schema.format;
  // The empty string is a string, so only `minLength` or a format forbids it.
  const required = place.required && (long || schema.minLength > 0 || Boolean(schema.format));
  const input = long ? h("textarea", { rows: 3, required }) : h("input", { type, required });
  if (schema.format === "date-time") input.placeholder = "2030-01-31T09:00:00Z";
  input.value = schema.default ?? "";
  return labelled(input, schema, place, () => input.value || (place.required ? "" : undefined));
}

function number(schema, place) {
  const whole = schema.type === "integer";
  // The steps are counted from `min`.
  const min = whole && "minimum" in schema ? Math.ceil(schema.minimum) : schema.minimum;
  const input = h("input", {
    type: "number",
    step: whole ? 1 : "any",
    min,
    max: schema.maximum,
    required: place.required,
  });
  input.value = schema.default ?? "";
  const value = () => (/^-?(0|[1-9]\d*)(\.\d+)?$/.test(input.value) ? parse(input.value) : input.valueAsNumber);
  return labelled(input, schema, place, () => (input.value ? value() : undefined));
}

function json(schema, place) {
  const input = h("textarea", {
    rows: 3,
    class: "code",
    placeholder: "JSON",
    spellcheck: "false",
    required: place.required,
  });
  if (schema.default != null) input.value = JSON.stringify(schema.default, null, 2);
  return labelled(input, schema, place, () => {
    try {
      return input.value.trim() ? parse(input.value) : undefined;
    } catch {
      throw new Error(`${place.label} must be JSON, with text in double quotes.`);
    }
  });
}

function object(schema, place) {
  const members = Object.entries(schema.properties).map(([name, member]) => {
    const required = Boolean(schema.required?.includes(name));
    const typed = place.typed?.members[name];
    return [name, field(member, { root: place.root, label: name, required, depth: place.depth + 1, typed })];
  });
  const elements = members.map(([, { element }]) => element);
  const each = (method) => Object.fromEntries(members.map(([name, member]) => [name, member[method]()]));
  const read = () => each("read");
  const checked = Boolean(place.required || place.typed?.included);
  const onchange = () => (element.disabled = !included.checked);
  const included = h("input", { type: "checkbox", checked, onchange });
  const typed = () => ({ included: included.checked, members: each("typed") });
  if (place.depth === 0 && place.required) return { element: h("div", { class: "stack" }, elements), read, typed };

  const legend = h("legend", {}, place.required ? place.label : h("label", {}, included, " ", caption("span", place)));
  const element = h("fieldset", { class: "group stack", disabled: !checked }, legend, elements);
  return { element, typed, read: () => (element.disabled ? undefined : read()) };
}

function list(schema, place) {
  const items = new Set();
  const adder = h(
    "button",
    { type: "button", onclick: () => add().querySelector("input, select, textarea")?.focus() },
    "Add",
  );
  const element = h("fieldset", { class: "group stack" }, caption("legend", place), adder);

  function add(typed) {
    const depth = place.depth + 1;
    const item = field(schema.items, { root: place.root, label: "Item", required: true, depth, typed });

    function onclick() {
      items.delete(item);
      row.remove();
      adder.focus();
      adder.dispatchEvent(new Event("input", { bubbles: true }));
    }

    const row = h("div", { class: "item" }, item.element, h("button", { type: "button", onclick }, "Remove"));
    items.add(item);
    adder.before(row);
    return row;
  }

  place.typed?.forEach((typed) => add(typed));
  const read = () => (items.size || place.required ? [...items].map((item) => item.read()) : undefined);
  return { element, read, typed: () => [...items].map((item) => item.typed()) };
}

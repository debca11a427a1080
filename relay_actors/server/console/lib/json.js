// JSON in which a whole number past 2^53, such as an id, is not rounded. That needs a browser with `JSON.rawJSON`.

export function parse(text) {
  return JSON.parse(text, (_, value, context) => {
    const rounded = typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source);
    return rounded ? JSON.rawJSON(context.source) : value;
  });
}

/** A string as it is, and anything else as JSON. */
export function textOf(value, indent = 2) {
  return typeof value === "string" ? value : JSON.stringify(value ?? null, null, indent);
}

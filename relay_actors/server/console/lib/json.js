// JSON in which no number is rounded, such as an id past 2^53. That needs a browser with `JSON.rawJSON`.

const digits = (number) => number.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");

export function parse(text) {
  return JSON.parse(text, (_, value, context) => {
    if (typeof value !== "number" || !context) return value;
    const whole = /^-?\d+$/.test(context.source);
    const rounded = whole ? !Number.isSafeInteger(value) : digits(context.source) !== digits(String(value));
    return rounded ? JSON.rawJSON(context.source) : value;
  });
}

/** A string as it is, and anything else as JSON. */
export function textOf(value, indent = 2) {
  return typeof value === "string" ? value : JSON.stringify(value ?? null, null, indent);
}

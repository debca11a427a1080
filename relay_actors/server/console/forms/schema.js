const MOST_HOPS = 16;

/**
 * A schema in the few shapes that the fields know: a local `$ref` is followed, "this or null" becomes `nullable`,
 * and constants become an `enum`. What has no `type` and no `enum` afterwards is edited as JSON.
 */
export function simplified(schema, root, hops = 0) {
  if (typeof schema !== "object" || schema === null || hops > MOST_HOPS) return {};
  const { $ref, anyOf, oneOf, allOf, ...own } = schema;
  const inner = (each) => simplified(each, root, hops + 1);
  if ($ref) return { ...inner(target($ref, root)), title: undefined, ...own };
  if (allOf) return allOf.length === 1 ? { ...inner(allOf[0]), ...own } : { ...own, type: undefined };
  if ("const" in own) return { ...own, enum: [own.const] };

  const branches = anyOf ?? oneOf ?? (Array.isArray(own.type) && own.type.map((type) => ({ type })));
  if (!branches) return own;
  const { type, ...common } = own;
  const options = branches.map(inner).filter((option) => option.type !== "null");
  common.nullable = options.length < branches.length;
  if (options.length === 1) return { ...options[0], ...common };
  return options.every((option) => option.enum)
    ? { ...common, enum: options.flatMap((option) => option.enum) }
    : common;
}

function target(reference, root) {
  if (!/^#(\/|$)/.test(reference)) return null;
  const steps = reference.split("/").slice(1);
  return steps.reduce((node, step) => node?.[step.replaceAll("~1", "/").replaceAll("~0", "~")], root);
}

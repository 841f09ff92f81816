type Method = (...args: never[]) => unknown;

/** Replaces a method on one object, if it has it. The replacement gets the original first. */
export function override<Name extends string, Owner extends { [name in Name]?: Method }>(
  owner: Owner,
  name: Name,
  replacement: (
    original: NonNullable<Owner[Name]>,
    ...args: Parameters<NonNullable<Owner[Name]>>
  ) => ReturnType<NonNullable<Owner[Name]>>,
): void {
  const original = owner[name]?.bind(owner) as Owner[Name];
  if (!original) return;
  const value = (...args: Parameters<NonNullable<Owner[Name]>>) => replacement(original, ...args);
  Object.defineProperty(owner, name, { value, configurable: true, writable: true });
}

/** Calls `listener` before each use of a method or a getter. Returns the function that ends this. */
export function listen(
  owner: object,
  name: string,
  listener: (receiver: object, ...args: never[]) => void,
  afterwards?: () => void,
): () => void {
  const before = Object.getOwnPropertyDescriptor(owner, name);
  const getter = (before ?? Object.getOwnPropertyDescriptor(Object.getPrototypeOf(owner), name))
    ?.get;
  const original = getter ?? Reflect.get(owner, name);
  function replacement(this: object, ...args: never[]) {
    listener(this, ...args);
    const result = original.apply(this, args);
    afterwards?.();
    return result;
  }
  const descriptor = getter ? { get: replacement } : { value: replacement, writable: true };
  Reflect.defineProperty(owner, name, { ...descriptor, configurable: true });
  return () => {
    const now = Object.getOwnPropertyDescriptor(owner, name);
    // The program may have put its own in place meanwhile, as one that seeds Math.random does.
    if ((now?.get ?? now?.value) !== replacement) return;
    if (before) Reflect.defineProperty(owner, name, before);
    else Reflect.deleteProperty(owner, name);
  };
}

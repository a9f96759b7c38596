// What is selected lives in the address, so that every view can be linked to and the back button works.

/** Any of namespace, workflow, task, part, attempt, issuer and slot. */
export function selection() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function query(fields) {
  return new URLSearchParams(Object.entries(fields).filter(([, value]) => value != null)).toString();
}

export function link(fields) {
  return `#${query(fields)}`;
}

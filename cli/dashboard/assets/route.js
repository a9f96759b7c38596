// What is selected lives in the address, so that every view can be linked to and the back button works.

/** The address that each selection was read from. */
const shown = new WeakMap();

/** Any of namespace, workflow, schedule, task, part, attempt, job, issuer, slot and file. */
export function selection() {
  const at = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  shown.set(at, location.hash);
  return at;
}

export function query(fields) {
  return new URLSearchParams(Object.entries(fields).filter(([, value]) => value != null)).toString();
}

export function link(fields) {
  return `#${query(fields)}`;
}

/** Writes what the page chose for the user into the selection, so that it stays put and a bookmark keeps it. */
export function pin(at, fields) {
  Object.assign(at, fields);
  // A click may have changed the address since `at` was read from it.
  if (shown.get(at) === location.hash) {
    history.replaceState(null, "", link(at));
    shown.set(at, location.hash);
  }
  return at;
}

/** What names the selected Workflow, schedule or Issuer to the server. */
export const subjectOf = ({ namespace }, kind, name) => ({ namespace, kind, name });

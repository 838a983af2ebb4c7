// Requests to the server, and what the browser keeps for this pool.

export const pool = {}; // key, name, tasks, taskColumn, hasText and hasIds

export class Failure extends Error {
  /** `status` is 0 if the server did not answer. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function request(url, options, read) {
  let response, content;
  try {
    response = await fetch(url, options);
    content = await (response.ok ? read(response) : response.text());
  } catch {
    throw new Failure(0, "The server is not answering.");
  }
  if (!response.ok) throw new Failure(response.status, content);
  return content;
}

const address = (path) => `api/${pool.key}/${path}`;

export async function loadPool() {
  Object.assign(pool, await request("api/pool", {}, (response) => response.json()));
}

export function post(path, body, options = {}) {
  const json = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return request(address(path), { ...json, ...options }, (response) => response.json());
}

export const download = (name) => request(address(`download/${name}`), {}, (response) => response.blob());
export const imageAddress = (item, field) => address(`image?${new URLSearchParams({ item, field })}`);

/** `work`'s result, or `otherwise` if the browser's storage is off or full. */
export function ifStorable(work, otherwise) {
  try {
    return work();
  } catch {
    return otherwise;
  }
}

const slot = (name) => `fewlabel ${pool.key} ${name}`;

export const kept = {
  get: (name) => ifStorable(() => JSON.parse(localStorage.getItem(slot(name))), null),
  set: (name, value) => ifStorable(() => localStorage.setItem(slot(name), JSON.stringify(value))),
  remove: (name) => ifStorable(() => localStorage.removeItem(slot(name))),
  startingWith: (start) =>
    ifStorable(() => Object.keys(localStorage), [])
      .filter((key) => key.startsWith(slot(start)))
      .sort()
      .map((key) => JSON.parse(localStorage.getItem(key))),
};

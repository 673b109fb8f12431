// Calls the hub's API, with the tab's token if it has one.

import { token } from './token.js';

// The path is relative, so that a proxy may serve the hub under a prefix.
const prefix = 'api/vulnerabilities/v1';

// A Problem's status is 0 if no answer came.
export class Problem extends Error {
  constructor(status, detail, code) {
    super(detail);
    Object.assign(this, { status, code });
  }
}

async function send(secret, path, options, read) {
  const headers = secret ? { Authorization: `Bearer ${secret}` } : {};
  let response;
  try {
    response = await fetch(prefix + path, { ...options, headers, cache: 'no-store' });
    if (response.ok) return await read(response);
  } catch {
    throw new Problem(0, 'The hub did not answer.');
  }
  const body = await response.json().catch(() => ({})); // a proxy's error is no JSON
  const problem = new Problem(response.status, body.detail ?? `The answer was HTTP ${response.status}.`, body.code);
  if (problem.status === 401 && secret && secret === token.get()) token.forget(problem.message);
  throw problem;
}

// A tenant's token may lack the read scope. The hub is then read without it, as loopback allows.
let lacksRead;
token.onChange(() => { lacksRead = undefined; });

async function call(path, options, read) {
  const secret = token.get();
  if (!token.isTenants() || path.startsWith('/scans')) return send(secret, path, options, read);
  let refusal = lacksRead;
  if (!refusal) {
    try {
      return await send(secret, path, options, read);
    } catch (problem) {
      if (problem.status !== 403 || secret !== token.get()) throw problem;
      refusal = lacksRead = problem;
    }
  }
  return send(null, path, options, read).catch((problem) => { throw problem.status === 401 ? refusal : problem; });
}

const json = (response) => response.json();

export const get = (path, signal) => call(path, { signal }, json);
export const getWith = (secret, path, signal) => send(secret, path, { signal }, json);
export const getBlob = (path) => call(path, {}, (response) => response.blob());
export const post = (path, body, signal) => call(path, { method: 'POST', body, signal }, json);

// What a tenant's pages share: the token that opens them, and the links between them.

import { getWith } from './api.js';
import { fill, h } from './dom.js';
import { shortDigest } from './format.js';
import { token } from './token.js';
import { failure } from './widgets.js';

export const pageSize = 50;

export const address = (...parts) => `#/${parts.map(encodeURIComponent).join('/')}`;
export const pageQuery = (after) => `?${new URLSearchParams({ limit: pageSize, ...(after && { after }) })}`;
export const targetPath = ({ project, imageDigest }) => (project ? `/scans/projects/${encodeURIComponent(project)}` : `/scans/images/${encodeURIComponent(imageDigest)}`);

export function targetLink({ project, imageDigest }) {
  return project
    ? h('a.target', { href: address('project', project) }, project)
    : h('a.target', { href: address('image', imageDigest), title: imageDigest }, h('code', imageDigest.slice(0, 7), shortDigest(imageDigest.slice(7))));
}

// pager links the pages of a list whose first page has the address of parts.
export function pager(parts, after, next) {
  return Boolean(after || next) && h('p.pager',
    after && h('a', { href: address(...parts) }, 'First page'),
    next && h('a', { href: address(...parts, next), rel: 'next' }, 'Next page'));
}

// forTenant shows a page only with a tenant's token, and asks for one otherwise.
export const forTenant = (page) => (root, signal, ...rest) => {
  if (token.isTenants()) return page(root, signal, ...rest);
  const form = tokenForm(signal, token.refusal());
  root.append(form);
  requestAnimationFrame(() => form.secret.focus()); // after the router has moved the focus
};

export const failureOrForm = (signal) => (problem) => (problem.status === 403 ? tokenForm(signal, problem.message) : failure(problem));

// tokenForm tries a token before it takes the place of the tab's.
function tokenForm(signal, why) {
  const refused = h('p.bad', { role: 'alert' }, why);
  const form = h('form.card.gate', { submit },
    h('h1', 'Scans need a tenant’s token'),
    h('p', 'A team’s images and findings are shown only to a token of that team with the ', h('code', 'scan'), ' scope, even on the hub’s own machine.'),
    h('p', 'Make one with ', h('code', 'vulnstream token create --scope scan,read --tenant TEAM'), '. It is kept for this tab only', token.get() && ', in place of the present one', '.'),
    h('label', 'Token', h('input', { name: 'secret', type: 'password', required: true, autocomplete: 'off', pattern: '\\s*[!-~]+\\s*' })),
    h('button.primary', 'Connect'),
    refused);

  function submit(event) {
    event.preventDefault();
    const secret = form.secret.value.trim();
    form.reset();
    getWith(secret, '/scans?limit=1', signal).then(() => token.set(secret), (problem) => fill(refused, problem.message));
  }
  return form;
}

// Which of a tenant's images and projects a vulnerability affects.

import { get } from './api.js';
import { h } from './dom.js';
import { follow, isCurrent } from './follow.js';
import { count } from './format.js';
import { address, failureOrForm, pageQuery, pager, targetLink } from './tenant.js';
import { trackedCells, trackedColumns, trackedTraits } from './tracked.js';
import { badge, card, failure, notice, pagedTable, vulnerabilityLink, warnings } from './widgets.js';

export function affectedSearch(id) {
  const input = h('input', { type: 'search', value: id, required: true, autocomplete: 'off', spellcheck: 'false', placeholder: 'CVE or GHSA' });
  function submit(event) {
    event.preventDefault();
    const words = input.value.trim().toWellFormed();
    if (words) location.hash = address('affected', words);
  }
  return h('form.affects', { role: 'search', 'aria-label': 'Your images', submit }, h('label', 'Which images are affected by', input), h('button', 'Search'));
}

export function affectedPage(root, signal, _, [id, after]) {
  root.append(h('div.heading',
    h('div.title', h('p', h('a', { href: '#/scans' }, 'Scans'), ' / affected by'), h('h1', id ? vulnerabilityLink(id) : 'A vulnerability')),
    affectedSearch(id)));
  if (id) followAffected(root, signal, id, after, failureOrForm(signal));
}

// yourImages is the same list, for a vulnerability's own page.
export function yourImages(signal, id) {
  const root = h('div.stack', { id: 'yours' });
  followAffected(root, signal, id, '', (problem) => card('Your images and projects', '', failure(problem)));
  return root;
}

function followAffected(root, signal, id, after, failed) {
  follow(root, signal, {
    ask: (until) => ask(id, after, until),
    isSettled: (page) => isCurrent(page) && !page.pending,
    head: (page) => [verdict(page, after), warnings(page.warnings)],
    body: (page) => list(page, id, after),
    failed,
  });
}

// ask also learns whether the hub knows the id, since a mistyped one affects nothing.
async function ask(id, after, signal) {
  const page = await get(`/scans/vulnerabilities/${encodeURIComponent(id)}${pageQuery(after)}`, signal);
  if (page.images.length) return page;
  return { ...page, lookup: await get(`/vulnerabilities/${encodeURIComponent(id)}`, signal).then(() => 200, (problem) => problem.status) };
}

// verdict is never green: the answer says nothing of components that the hub does not cover.
function verdict(page, after) {
  const open = page.images.filter((image) => image.findings.length).length;
  const excepted = page.images.length - open;
  const here = after || page.next ? ' on this page' : '';
  const accepted = excepted > 0 && `It is excepted in ${count(excepted, 'image or project', 'images or projects')}${here}.`;
  if (open) return notice('bad', `Open in ${count(open, 'image or project', 'images or projects')}${here}`, accepted);
  if (excepted) return notice('warn', 'Affected, but excepted', accepted);
  if (after) return notice('quiet', 'There is none after that name', 'Start from the first page.');
  if (page.lookup === 404) return notice('warn', 'The hub does not know this id', 'So it cannot tell what is affected. Check the spelling.');
  if (page.pending || !isCurrent(page)) return notice('warn', 'Not known yet', 'None of your images has a finding on it so far, but the findings are not current.');
  if (page.warnings.length) return notice('warn', 'No finding in your images, but some may be affected', 'See the warnings.');
  return notice('quiet', 'No finding in your images',
    'Components that the hub does not cover may still be affected: each image’s page lists its own.', page.lookup !== 200 && ' The hub could not be asked whether it knows this id.');
}

function list(page, id, after) {
  const rows = ['findings', 'excepted'].flatMap((standing) => page.images.flatMap((image) => image[standing].map((f) => ({ image, f, standing }))));
  const pages = pager(['affected', id], after, page.next);
  if (!rows.length) return pages;
  return card('Your images and projects', count(rows.length, 'finding'), h('div.tracked', pagedTable(['Name', ...trackedColumns], rows, ({ image, f, standing }) => [
    [
      h('div.traits', targetLink(image), standing === 'excepted' && badge('quiet', 'excepted'), trackedTraits(f)),
      f.vulnerabilityId.toLowerCase() !== id.toLowerCase() && h('small', 'as ', vulnerabilityLink(f.vulnerabilityId)),
    ],
    ...trackedCells(f),
  ])), pages);
}

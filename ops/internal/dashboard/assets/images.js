// A tenant's images and projects, a page at a time.

import { affectedSearch } from './affected.js';
import { get } from './api.js';
import { fill, h } from './dom.js';
import { follow, isCurrent } from './follow.js';
import { moment, number, sum } from './format.js';
import { failureOrForm, pageQuery, pager, targetLink, targetPath } from './tenant.js';
import { doubt } from './tracked.js';
import { badge, card, levelName, levels, none, table, warnings } from './widgets.js';

export function imagesPage(root, signal, after) {
  const tenant = h('p');
  root.append(h('div.heading', h('div.title', h('h1', 'Scans'), tenant), affectedSearch()));
  follow(root, signal, {
    ask: (until) => get(`/scans${pageQuery(after)}`, until),
    isSettled: (page) => isCurrent(page) && !page.images.some((image) => image.pending),
    head: (page) => warnings(page.warnings),
    body: (page, until) => {
      fill(tenant, 'What ', h('b', page.tenantId), ' ships, watched as advisories change');
      return list(page, after, until);
    },
    failed: failureOrForm(signal),
  });
}

function list(page, after, signal) {
  const unconfirmed = [];
  const rows = page.images.map((image) => [
    [targetLink(image), h('small', image.project ? 'project' : 'image')],
    openFindings(image, unconfirmed),
    h('small', moment(image.submittedAt)),
  ]);
  confirm(unconfirmed, signal);
  const empty = after ? none('There is none after that name.') : none('Nothing is watched yet. Submit an SBOM with ', h('code', 'vulnstream scan submit'), '.');
  return card('Images and projects', 'In order of name. Each one’s page says what could not be checked',
    rows.length ? h('div.images', table(['Name', 'Open findings', 'Submitted'], rows)) : empty,
    pager(['scans'], after, page.next));
}

function openFindings(image, unconfirmed) {
  const counts = Object.entries(image.openFindings ?? {});
  const atLevel = (level) => sum(counts.filter(([name]) => (levels.includes(name) ? name : 'unknown') === level), ([, n]) => n);
  const badges = levels.filter(atLevel).map((level) => badge(level, `${number(atLevel(level))} ${levelName(level)}`));
  if (image.problem) return [h('div.traits', badges, badge('bad', 'evaluation failed')), h('small', image.problem)];
  if (badges.length) return h('div.traits', badges, image.pending && badge('warn', 'pending'));
  if (image.pending || !image.openFindings) return badge('warn', 'not evaluated yet');
  const cell = h('div', badge('quiet', 'checking coverage…'));
  unconfirmed.push([image, cell]);
  return cell;
}

// confirm asks in turn about the images that have no finding, since the list knows nothing of coverage or failed submissions.
async function confirm(unconfirmed, signal) {
  for (const [image, cell] of unconfirmed) {
    const reason = await get(`${targetPath(image)}/findings`, signal).then(
      (answer) => (answer.findings.length ? 'A finding has just opened.' : doubt(answer)),
      (problem) => problem.message);
    if (signal.aborted) return;
    fill(cell, reason ? [badge('warn', 'not known to be clean'), h('small', reason)] : badge('quiet', 'none open'));
  }
}

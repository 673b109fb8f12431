// The findings of one image or project. What was not evaluated, or not covered, is never shown as clean.

import { get } from './api.js';
import { h, patch } from './dom.js';
import { coverageName, isAttack } from './findings.js';
import { follow, isCurrent } from './follow.js';
import { count, moment, number } from './format.js';
import { onPulse } from './pulse.js';
import { address, failureOrForm, targetPath } from './tenant.js';
import { doubt, trackedCells, trackedColumns, trackedTraits, uncheckedCount } from './tracked.js';
import { badge, card, figure, notice, pagedTable, vulnerabilityLink, warnings } from './widgets.js';

export const imagePage = (root, signal, imageDigest) => targetPage(root, signal, { imageDigest });
export const projectPage = (root, signal, project) => targetPage(root, signal, { project });

function targetPage(root, signal, target) {
  root.append(h('div.title', h('p', h('a', { href: '#/scans' }, 'Scans'), target.project ? ' / project' : ' / image'), h(target.project ? 'h1' : 'h1.hash', target.project ?? target.imageDigest)));
  follow(root, signal, {
    ask: (until) => ask(targetPath(target), until),
    isSettled: (answer) => !answer.evidence || (isCurrent(answer) && !answer.pending),
    head,
    body: (answer, until) => answer.evidence && body(answer, until),
    failed: failureOrForm(signal),
  });
}

async function ask(path, signal) {
  const { latestAttempt: attempt, latestSuccessfulEvidence: scan } = await get(path, signal);
  if (!scan) return { attempt, warnings: [] };
  const evidence = { components: scan.componentPurls.total, identified: scan.componentPurls.distinctPurls };
  return { ...await get(`${path}/findings`, signal), attempt, evidence };
}

function head(answer) {
  const { attempt, evidence } = answer;
  const failed = attempt.state === 'failed';
  const failure = failed && notice('bad', 'The latest submission failed', `${moment(attempt.attemptedAt)}: ${attempt.error}. `,
    evidence ? 'What follows is of an earlier SBOM.' : 'No SBOM has been read, so nothing is watched.');
  if (!evidence) return failure;
  return [
    h('p.none', `${count(evidence.components, 'component')}, submitted at ${moment(answer.submittedAt)}`),
    failure,
    verdict(answer),
    answer.problem && notice('bad', 'The last evaluation failed', answer.problem),
    warnings(answer.warnings.filter((warning) => !failed || !warning.endsWith(attempt.error))),
  ];
}

function verdict(answer) {
  const { findings, excepted, pending, attempt, evidence } = answer;
  const reason = doubt(answer) || (attempt.state === 'failed' && 'The latest SBOM could not be read.');
  if (findings.length) return notice('bad', `${count(findings.length, 'open finding')} in ${count(new Set(findings.map((f) => f.purl)).size, 'component')}`, reason);
  if (pending) return notice('warn', 'Not evaluated yet', 'This page keeps asking.');
  if (reason) return notice('warn', 'Not known to be clean', reason);
  if (!evidence.identified) return notice('warn', 'Not known to be clean', 'The SBOM lists no package URL.');
  if (excepted.length) return notice('warn', 'No open finding', `${count(excepted.length, 'finding is', 'findings are')} excepted for a time.`);
  return notice('good', 'No known vulnerability', 'Every component is covered, and the findings are current.');
}

function body(answer, signal) {
  const { findings, excepted, gaps, pending, evidence } = answer;
  const { attacks = [], fixable = [], others = [] } = Object.groupBy(findings, (f) => (isAttack(f) ? 'attacks' : f.fixedVersion ? 'fixable' : 'others'));
  const size = (list) => (list.length || !pending ? number(list.length) : '?');
  return [
    h('div.figures',
      attacksFigure(attacks, size(attacks), signal),
      figure('Fix available', size(fixable), 'an upgrade removes these'),
      figure('No fix known', size(others), 'or not decided'),
      figure('Excepted', size(excepted), 'accepted for a time'),
      figure('Not fully checked', gaps ? number(uncheckedCount(gaps)) : '?', gaps ? `of ${count(evidence.components, 'component')}` : 'coverage is not known', gaps?.length === 0 ? 'plain' : 'warn')),
    section('Exploited or malicious', attacks),
    section('Fix available', fixable),
    section('No fix known', others),
    gaps?.length > 0 && card('Not fully checked', 'These may have vulnerabilities that the hub cannot see', pagedTable(['Release or ecosystem', 'Coverage', '#Components'], gaps, (gap) => [
      gap.name, badge('warn', coverageName(gap.coverage)), number(gap.components),
    ])),
    section('Excepted', excepted),
  ];
}

// attacksFigure shows no 0 unless the hub is known to have read KEV.
function attacksFigure(attacks, size, signal) {
  const node = figure('', '', '', attacks.length ? 'bad' : 'plain');
  onPulse(({ pulse }) => {
    const hasKEV = pulse?.sources.some(({ source, lastCompletedAt }) => source.split(':')[0] === 'kev' && lastCompletedAt);
    const note = hasKEV ? 'fix these first' : `the hub ${pulse ? 'has not' : 'may not have'} read KEV`;
    patch(node, [...figure('Exploited or malicious', hasKEV || attacks.length ? size : '?', note).childNodes]);
  }, signal);
  return node;
}

function section(title, list) {
  return list.length > 0 && card(title, count(list.length, 'finding'), h('div.tracked', pagedTable(['Vulnerability', ...trackedColumns], list, (f) => [
    [
      h('div.traits', vulnerabilityLink(f.vulnerabilityId), trackedTraits(f),
        h('a.others', { href: address('affected', f.vulnerabilityId), 'aria-label': `Where else: your images that ${f.vulnerabilityId} affects` }, 'where else')),
      h('small.clip', f.summary), f.reason && h('small', f.reason),
    ],
    ...trackedCells(f),
  ])));
}

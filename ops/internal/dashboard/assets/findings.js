// A match's answer, the most urgent first. What the hub could not check is never shown as clean.

import { h } from './dom.js';
import { count, moment, number, percent, words } from './format.js';
import { badge, card, figure, levels, notice, pagedTable, severity, vulnerabilityLink, warnings } from './widgets.js';

const coverageWords = { partial: 'partly covered', 'ecosystem-not-covered': 'not covered', undetermined: 'not identified' };

export const coverageName = (coverage) => coverageWords[coverage] ?? (coverage.startsWith('release-not-covered') ? 'release not covered' : coverage);
export const isAttack = (f) => f.kev || f.kind === 'malware' || f.exploits?.some((e) => e.kind === 'known');
const rank = (f) => levels.indexOf(f.severity.level || 'unknown');
const byUrgency = (a, b) => rank(a) - rank(b) || (b.epss?.probability ?? 0) - (a.epss?.probability ?? 0) || (b.severity.score ?? 0) - (a.severity.score ?? 0);
export const fix = (f) => (f.fixedVersion ? [h('code.good', f.fixedVersion), f.fixRequires && h('small', `needs ${f.fixRequires}`)] : '–');
export const component = (purl) => h('code', { title: purl }, purl.split('?')[0].replace(/^pkg:/, '').replaceAll(/%(40|2B|3A|7E)/gi, (escape) => decodeURIComponent(escape)));

export function findings(name, answer) {
  const gather = (list) => answer.results.flatMap((result) => result[list].map((finding) => ({ ...finding, purl: result.purl }))).sort(byUrgency);
  const all = gather('findings');
  const { attacks = [], fixable = [], others = [] } = Object.groupBy(all, (f) => (isAttack(f) ? 'attacks' : f.fixedVersion ? 'fixable' : 'others'));
  const unchecked = answer.results.filter((result) => result.coverage !== 'covered');
  const assumed = answer.results.filter((result) => result.coverage === 'covered' && result.notes.length);
  const hasKEV = answer.sources.some((source) => source.split(':')[0] === 'kev');
  const tone = (list, name) => (list.length ? name : 'plain');

  return [
    h('div.title', h('h1', name), h('p', `${count(answer.results.length, 'component')}, as the hub knew them at ${moment(answer.asOf)}`)),
    verdict(all, unchecked, answer),
    warnings(answer.warnings),
    h('div.figures',
      figure('Exploited or malicious', hasKEV || attacks.length ? number(attacks.length) : '?', hasKEV ? 'fix these first' : 'the hub has not read KEV', tone(attacks, 'bad')),
      figure('Fix available', number(fixable.length), 'an upgrade removes these'),
      figure('No fix known', number(others.length), 'or not decided'),
      figure('Not fully checked', number(unchecked.length), `of ${count(answer.results.length, 'component')}`, tone(unchecked, 'warn'))),
    section('Exploited or malicious', attacks),
    section('Fix available', fixable),
    section('No fix known', others),
    components('Not fully checked', 'These may have vulnerabilities that the hub cannot see', unchecked),
    components('Assumptions', 'What the hub took for granted', assumed),
    section('Suppressed', gather('suppressed')),
  ];
}

function verdict(all, unchecked, { results, warnings: doubts }) {
  const gaps = unchecked.length > 0 && `${number(unchecked.length)} of ${count(results.length, 'component')} could not be fully checked.`;
  if (all.length) return notice('bad', `${count(all.length, 'finding')} in ${count(results.filter((r) => r.findings.length).length, 'component')}`, gaps);
  if (!results.length) return notice('warn', 'Nothing was checked', 'The file lists no component.');
  if (gaps || doubts.length) return notice('warn', 'Not known to be clean', gaps || 'Nothing was found, but the hub has warnings.');
  return notice('good', 'No known vulnerability', 'Every component is covered.');
}

export function traits(f) {
  return [
    f.kev ? badge('critical', 'KEV') : isAttack(f) && badge('critical', f.kind === 'malware' ? 'malware' : 'exploited'),
    f.kind === 'informational' && badge('quiet', 'informational'),
    f.status !== 'affected' && badge('quiet', f.status === 'unknown' ? 'undecided' : words(f.status)),
    f.conditional && badge('quiet', 'conditional', f.conditions?.map((c) => `${c.kind}: ${c.value}`).join('\n')),
    f.dissent?.length > 0 && badge('warn', 'disputed', f.dissent.map((d) => `${d.issuer}: ${d.reason ?? words(d.status)}`).join('\n')),
  ];
}

function section(title, list) {
  return list.length > 0 && card(title, count(list.length, 'finding'), h('div.findings', pagedTable(['Vulnerability', 'Severity', '#EPSS', 'Component', 'Fixed in'], list, (f) => [
    [h('div.traits', vulnerabilityLink(f.vulnerabilityId), traits(f)), h('small.clip', f.summary), f.reason && h('small', f.reason)],
    severity(f.severity),
    f.epss ? percent(f.epss.probability) : '–',
    component(f.purl),
    fix(f),
  ])));
}

function components(title, aside, results) {
  return results.length > 0 && card(title, aside, pagedTable(['Component', 'Coverage', 'Why'], results, (r) => [
    component(r.purl),
    badge(r.coverage === 'covered' ? 'quiet' : 'warn', coverageWords[r.coverage] ?? r.coverage),
    r.notes.map((note) => h('small', note)),
  ]));
}

// A watched finding as the cells of a table, and what is known of the coverage behind it.

import { h } from './dom.js';
import { component, fix, traits } from './findings.js';
import { count, moment, sum } from './format.js';
import { badge, severity } from './widgets.js';

const reachTones = { reachable: 'bad', unknown: 'warn', unreachable: 'quiet' };

export const trackedColumns = ['Severity', 'Component', 'Fixed in', 'Reachability', 'Since'];

export const trackedCells = (f) => [
  severity(f.severity),
  component(f.purl),
  fix(f),
  f.reachability ? badge(reachTones[f.reachability] ?? 'warn', f.reachability) : h('small', 'not measured'),
  h('time', { datetime: f.since, title: moment(f.since) }, moment(f.since).slice(0, 10)),
];

export const trackedTraits = (f) => [traits(f), f.epssAtLeast && badge('warn', `EPSS ≥ ${f.epssAtLeast * 100}%`)];

export const uncheckedCount = (gaps) => sum(gaps, (gap) => gap.components);

// doubt says why an image may have more findings than it shows. It is empty if there is no such reason.
export function doubt({ pending, problem, gaps, lagEvents, warnings }) {
  if (problem) return 'Its last evaluation failed.';
  if (pending) return 'Its evaluation is pending.';
  if (!gaps) return 'Its coverage is not known.';
  if (gaps.length) return `${count(uncheckedCount(gaps), 'component')} could not be fully checked.`;
  if (lagEvents !== 0) return 'Its findings may be behind the hub.';
  return warnings.length ? 'The answer has warnings.' : '';
}

// The parts that several pages share. A tone is good, busy, warn, bad or quiet.

import { fill, h } from './dom.js';
import { number } from './format.js';

export const levels = ['critical', 'high', 'medium', 'low', 'negligible', 'unknown'];

export const levelName = (level) => (level === 'unknown' ? 'unrated' : level);

export const badge = (tone, text, title) => h(`span.badge.${tone}`, { title }, text);
export const state = (tone, text) => h(`span.state.${tone}`, text);
export const none = (...text) => h('p.none', text);
export const notice = (tone, title, ...text) => h(`div.notice.${tone}`, h('strong', title), h('span', text));
export const card = (title, aside, ...body) => h('section.card', heading(title, aside), body);
export const heading = (title, aside) => h('header', h('h2', title), h('span.aside', aside));
export const figure = (label, value, note, tone = 'plain') => h(`div.figure.${tone}`, h('span', label), h('b', value), h('small', note));
export const vulnerabilityLink = (id) => h('a.id', { href: `#/vulnerability/${encodeURIComponent(id)}` }, id);
export const warnings = (list) => list.map((warning) => notice('warn', 'Warning', warning));

export function severity({ level, score, basis } = {}) {
  const known = levels.includes(level) ? level : 'unknown';
  return badge(known, [levelName(known), score].filter(Boolean).join(' '), basis && `Rated by: ${basis}`);
}

// outsideLink leaves as text whatever is no http(s) URL.
export function outsideLink(address) {
  const url = URL.parse(address);
  return ['http:', 'https:'].includes(url?.protocol) ? h('a', { href: url.href, rel: 'noopener noreferrer', target: '_blank' }, address) : address;
}

export function failure(problem) {
  const titles = { rebuilding: 'No answer during a rebuild', 'not-ready': 'No answer from an empty hub' };
  return notice('bad', titles[problem.code] ?? (problem.status === 404 ? 'Not found' : 'No answer'), problem.message);
}

// A column whose name starts with # holds numbers.
const cell = (tag, column, content) => h(column.startsWith('#') ? `${tag}.number` : tag, content);
const row = (columns, cells) => h('tr', cells.map((content, i) => cell('td', columns[i], [content])));

export function table(columns, rows) {
  const head = h('thead', h('tr', columns.map((column) => cell('th', column, column.replace('#', '')))));
  return h('div.scroll', h('table', head, h('tbody', rows.map((cells) => row(columns, cells)))));
}

// paged adds items to parent a few at a time, and returns the button that adds more.
export function paged(parent, items, size, draw) {
  let shown = 0;
  const more = h('button.more', { type: 'button', click: () => add(size * 4) });
  function add(step) {
    parent.append(...items.slice(shown, shown + step).map(draw));
    shown += step;
    more.hidden = shown >= items.length;
    fill(more, !more.hidden && `Show more (${number(items.length - shown)} left)`);
  }
  add(size);
  return more;
}

export function pagedTable(columns, items, cellsOf) {
  const node = table(columns, []);
  return [node, paged(node.querySelector('tbody'), items, 25, (item) => row(columns, cellsOf(item)))];
}

export function pagedList(selector, items, size, draw) {
  const list = h(selector);
  return [list, paged(list, items, size, draw)];
}

// load shows what draw makes of an answer, or why there is none, unless the page was left first.
export async function load(parent, signal, answer, draw) {
  fill(parent, h('p.none', { role: 'status' }, 'Asking the hub…'));
  const content = await answer.then(draw, failure);
  if (!signal?.aborted) fill(parent, content);
}

// Ties the header to the pages, which the part of the address after # selects.

import { affectedPage } from './affected.js';
import { fill, h, patch } from './dom.js';
import { imagePage, projectPage } from './image.js';
import { imagesPage } from './images.js';
import { linkState, notices } from './notices.js';
import { overviewPage } from './overview.js';
import { needsToken, onPulse, poll } from './pulse.js';
import { refusalsPage } from './refusals.js';
import { packagePage, scanPage } from './scan.js';
import { forTenant } from './tenant.js';
import { token } from './token.js';
import { vulnerabilityPage } from './vulnerability.js';
import { notice } from './widgets.js';

const pages = new Map([
  ['', overviewPage],
  ['scan', scanPage],
  ['package', packagePage],
  ['vulnerability', vulnerabilityPage],
  ['refusals', refusalsPage],
]);

const tenantPages = new Map([
  ['scans', imagesPage],
  ['image', imagePage],
  ['project', projectPage],
  ['affected', affectedPage],
]);

const pageName = () => location.hash.split('/')[1] ?? '';
const element = (id) => document.getElementById(id);
const main = document.querySelector('main');
const search = element('search');
const gate = element('token');
let leaving;
// lock is the hub's refusal to be read, while it lasts.
let lock;

function route() {
  leaving?.abort();
  leaving = new AbortController();
  const name = pageName();
  let page = tenantPages.has(name) ? forTenant(tenantPages.get(name)) : pages.get(name);
  let parts = [];
  try {
    parts = location.hash.split('/').slice(2).map(decodeURIComponent);
  } catch {
    page = undefined;
  }
  const argument = parts.join('/');
  document.title = argument ? `${argument} · Vulnstream` : 'Vulnstream';
  for (const link of document.querySelectorAll('nav a')) link.ariaCurrent = link.hash === `#/${tenantPages.has(name) ? 'scans' : name}` ? 'page' : null;
  const root = h('div.stack');
  fill(main, root);
  showGate();
  if (page) page(root, leaving.signal, argument, parts);
  else fill(root, notice('warn', 'There is no such page', 'Check the address.'));
}

// showGate leaves a tenant's pages open, since they need no read scope.
function showGate() {
  const locked = Boolean(lock) && !tenantPages.has(pageName());
  gate.hidden = !locked;
  main.hidden = locked;
  element('forget').hidden = !token.get();
  patch(element('refused'), locked && (token.get() ? lock.status === 403 && lock.message : token.refusal()));
  if (locked) gate.secret.focus();
}

function reconnect() {
  poll();
  route();
}

onPulse((reading) => {
  const [tone, text] = linkState(reading);
  element('link').className = `state ${tone}`;
  patch(element('link'), text);
  patch(element('notices'), notices(reading));
  if (!reading.pulse && !reading.problem) return;
  lock = needsToken(reading.problem) ? reading.problem : undefined;
  if (lock && token.get() && !token.isTenants()) token.forget(lock.message);
  else showGate();
});

token.onChange(({ wasTenants }) => {
  if (wasTenants) {
    search.reset();
    if (tenantPages.has(pageName())) history.replaceState(null, '', '#/scans'); // the address may name an image
  }
  reconnect();
});

gate.addEventListener('submit', (event) => {
  event.preventDefault();
  const secret = gate.secret.value.trim();
  gate.reset();
  token.set(secret);
});

element('forget').addEventListener('click', () => token.forget());

search.addEventListener('submit', (event) => {
  event.preventDefault();
  const words = search.words.value.trim().toWellFormed();
  if (!words) return;
  const address = `#/${/^(pkg|cpe):/i.test(words) ? 'package' : 'vulnerability'}/${encodeURIComponent(words)}`;
  search.reset();
  if (location.hash === address) route();
  else location.hash = address;
});

addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.ctrlKey || event.metaKey || event.target.matches('input')) return;
  event.preventDefault();
  search.words.focus();
});

addEventListener('hashchange', () => {
  route();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});

// A page that the browser kept may be of an earlier token.
addEventListener('pageshow', (event) => event.persisted && location.reload());

reconnect();

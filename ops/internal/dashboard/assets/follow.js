// Keeps a tenant's answer current while its page is visible.

import { fill, h, patch } from './dom.js';
import { failure } from './widgets.js';

const pauses = { unsettled: 2000, settled: 15000 };
const patience = 45000;

// isCurrent is false while findings lag the hub, or it is not known whether they do.
export const isCurrent = (answer) => answer.lagEvents === 0;

// follow shows head(answer) above body(answer, signal). The head has no handlers and may say anything of the lag.
// The body is drawn again only when more than the lag's size has changed, so focus and opened rows last.
// A failure takes the place of both: no answer outlives the means to check it.
export function follow(parent, signal, { ask, isSettled, head, body, failed = failure }) {
  const above = h('div.stack', { role: 'status' }, h('p.none', 'Asking the hub…'));
  const below = h('div.stack');
  let drawn, drawing, timer;
  let round = 0;
  parent.append(above, below);

  function redraw(key, draw) {
    if (key === drawn) return;
    drawn = key;
    drawing?.abort();
    drawing = new AbortController();
    fill(below, draw(AbortSignal.any([signal, drawing.signal])));
  }

  async function refresh() {
    clearTimeout(timer);
    if (document.hidden && round > 0) return;
    const mine = ++round;
    const { answer, problem } = await ask(AbortSignal.any([signal, AbortSignal.timeout(patience)])).then((answer) => ({ answer }), (problem) => ({ problem }));
    if (signal.aborted || mine !== round) return;
    const settled = problem ? problem.status >= 400 && problem.status < 500 : isSettled(answer);
    timer = setTimeout(refresh, settled ? pauses.settled : pauses.unsettled);
    patch(above, answer && head(answer));
    if (problem) redraw(problem.message, () => failed(problem));
    else redraw(JSON.stringify({ ...answer, lagEvents: isCurrent(answer), warnings: answer.warnings.length > 0 }), (until) => body(answer, until));
  }

  document.addEventListener('visibilitychange', refresh, { signal });
  signal.addEventListener('abort', () => clearTimeout(timer));
  refresh();
}

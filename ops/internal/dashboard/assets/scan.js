// Takes an SBOM, or one package from the search box, and has the hub match it.

import { post } from './api.js';
import { fill, h } from './dom.js';
import { findings } from './findings.js';
import { bytes } from './format.js';
import { token } from './token.js';
import { load, notice } from './widgets.js';

const maxBytes = 64 << 20;

// The last report stays, so that one can follow a finding and come back.
const report = h('div.stack', { id: 'report' });
let scanning;

token.onChange(() => {
  scanning?.abort();
  fill(report);
});

function scan(files) {
  scanning?.abort();
  scanning = new AbortController();
  const [file] = files;
  if (files.length !== 1) return fill(report, notice('bad', 'Nothing was scanned', 'Drop one file at a time.'));
  if (file.size > maxBytes) return fill(report, notice('bad', 'Nothing was scanned', `${file.name} is larger than ${bytes(maxBytes)}.`));
  load(report, scanning.signal, post('/match', file, scanning.signal), (answer) => findings(file.name, answer));
}

export function scanPage(root, signal) {
  const input = h('input', {
    type: 'file',
    change: () => {
      if (input.files.length) scan([...input.files]);
      input.value = ''; // so that the same file can be chosen again
    },
  });
  const zone = h('label.drop', input, h('b', 'Drop an SBOM here, or choose a file'), h('span', 'CycloneDX or SPDX. It goes to this hub only, which does not keep it.'));
  const on = (type, over, then) => addEventListener(type, (event) => {
    event.preventDefault();
    zone.classList.toggle('over', over);
    then?.(event);
  }, { signal });
  on('dragover', true);
  on('dragleave', false);
  on('drop', false, (event) => scan([...event.dataTransfer.files]));
  root.append(zone, report);
}

export function packagePage(root, signal, purl) {
  load(root, signal, post('/match', JSON.stringify({ purls: [purl] }), signal), (answer) => findings(purl, answer));
}

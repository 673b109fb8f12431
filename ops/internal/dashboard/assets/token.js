// The tab's one token.

const listeners = new Set();
let refusal = '';

function change(secret, why = '') {
  const wasTenants = token.isTenants();
  if (secret) sessionStorage.setItem('token', secret);
  else sessionStorage.removeItem('token');
  refusal = why;
  for (const listener of listeners) listener({ wasTenants });
}

export const token = {
  get: () => sessionStorage.getItem('token'),
  isTenants: () => Boolean(token.get()?.startsWith('vstt_')),
  set: (secret) => change(secret),
  forget: (why) => change(null, why),
  // refusal is why the hub would not take the last one.
  refusal: () => refusal,
  onChange: (listener) => listeners.add(listener),
};

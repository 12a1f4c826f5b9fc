import { expect, test } from 'vitest';

import { Api } from '../src/server/api';
import { fakeServer } from './server';

test("a request goes under the base URL, with Jupyter's token and the notebook's name intact", async () => {
  const { settings } = fakeServer(({ url, headers }) =>
    Response.json([url, headers.get('Authorization')])
  );
  const [url, token] = (await new Api(settings).mentions('a b/c&d#.ipynb')) as unknown as string[];
  expect([new URL(url).pathname, token]).toEqual(['/base/hdsp-agent/v1/mentions', 'token a&b']);
  expect(new URL(url).searchParams.get('notebook')).toBe('a b/c&d#.ipynb');
});

const ours = { code: 'not_found', message: 'There is no run.', hint: 'List them.' };

test.each([
  ['our own problem', () => Response.json(ours, { status: 404 }), ours, 404],
  ['an unknown route', () => new Response('<html>', { status: 404 }), { code: 'not_enabled' }, 404],
  [
    "Jupyter's refusal",
    () => Response.json({ message: 'Forbidden' }, { status: 403 }),
    { message: 'Forbidden' },
    403
  ],
  [
    "a proxy's page",
    () => new Response('<html>', { status: 502 }),
    { message: 'The server answered with status 502.' },
    502
  ],
  ['no answer', () => Promise.reject(new TypeError('Failed to fetch')), { code: 'unreachable' }, 0]
])('%s becomes a problem that can be shown', async (_, answer, problem, status) => {
  await expect(new Api(fakeServer(answer).settings).status()).rejects.toMatchObject({
    problem,
    status
  });
});

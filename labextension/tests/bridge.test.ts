import type { INotebookTracker } from '@jupyterlab/notebook';
import { Signal } from '@lumino/signaling';
import { expect, test, vi } from 'vitest';

import { Bridge } from '../src/notebook/bridge';
import { TabSocket } from '../src/server/socket';
import { message, notebook, sourcesOf } from './notebook';
import { fakeServer } from './server';

async function bridged(collaborative = false) {
  const signal = () => new Signal<object, unknown>({});
  const context = {
    path: 'a.ipynb',
    model: Object.defineProperty(notebook('a'), 'collaborative', { value: collaborative }),
    ready: Promise.resolve(),
    saveState: signal(),
    pathChanged: signal(),
    disposed: signal(),
    sessionContext: { kernelChanged: signal() }
  };
  const tracker = {
    forEach: (visit: (panel: object) => void) => visit({ context }),
    widgetAdded: signal()
  };
  const { settings, sockets } = fakeServer();
  new Bridge(new TabSocket(settings), tracker as unknown as INotebookTracker);
  await context.ready;
  sockets[0].open();
  return { context, server: sockets[0], sockets };
}

const saved = (applied: object) => ({ type: 'saved', path: 'a.ipynb', applied });

test('the server is told of a notebook while it is open', async () => {
  const { context, server } = await bridged();
  context.disposed.emit(null);
  expect(server.sent).toMatchObject([
    { notebooks: [{ path: 'a.ipynb' }] },
    saved({}),
    { notebooks: [] }
  ]);
});

test('a change for another notebook is not applied', async () => {
  const { context, server } = await bridged();
  server.receive({ ...message(1, { source: 'x' }), path: 'b.ipynb' });
  expect(sourcesOf(context.model)).toEqual(['a']);
});

test('a change that arrives during a save is not reported as saved', async () => {
  const { context, server } = await bridged();
  server.receive(message(1, { cell_id: 'x' }));
  context.saveState.emit('started');
  server.receive(message(2, { cell_id: 'y' }));
  context.saveState.emit('completed');
  expect(server.sent.at(-1)).toEqual(saved({ run: 1 }));
});

test('a shared document that is put back to its file says again what is saved', async () => {
  const { context, server } = await bridged(true);
  server.receive(message(1, {}));
  server.sent.length = 0;
  context.model.deleteMetadata('hdsp_agent');
  expect(server.sent).toEqual([saved({})]);
});

test('only changes that are not saved count as discarded on closing', async () => {
  const { context, server } = await bridged();
  server.receive(message(1, { cell_id: 'x' }, 'kept'));
  context.saveState.emit('started');
  context.saveState.emit('completed');
  server.receive(message(5, { cell_id: 'y' }));
  context.disposed.emit(null);
  expect(server.sent.slice(-2)).toEqual([
    { type: 'discarded', path: 'a.ipynb', applied: { run: 5 } },
    { type: 'hello', notebooks: [] }
  ]);
});

test('a discard while the connection is down is told when it is back', async () => {
  const { context, server, sockets } = await bridged();
  server.receive(message(5, {}));
  server.close();
  context.disposed.emit(null);
  await vi.waitUntil(() => sockets[1], { timeout: 30_000 });
  sockets[1].open();
  expect(sockets[1].sent[0]).toMatchObject({ type: 'discarded', applied: { run: 5 } });
});

import { afterEach, expect, test, vi } from 'vitest';

import { TabSocket } from '../src/server/socket';
import { fakeServer } from './server';

afterEach(() => void vi.useRealTimers());

test('nothing is sent until the connection is open', () => {
  const { settings, sockets } = fakeServer();
  const socket = new TabSocket(settings);
  socket.send({ type: 'saved', path: 'early', applied: {} });
  sockets[0].open();
  socket.send({ type: 'hello', notebooks: [] });
  expect(sockets[0].url).toBe('ws://jupyter.invalid/base/hdsp-agent/v1/tab?token=a%26b');
  expect(sockets[0].sent).toEqual([{ type: 'hello', notebooks: [] }]);
});

test('it reconnects after longer and longer waits, until the server says something', () => {
  vi.useFakeTimers();
  const { settings, sockets } = fakeServer();
  const socket = new TabSocket(settings);
  const waitAfterLoss = () => {
    const lostAt = Date.now();
    sockets.at(-1)!.close();
    expect(socket.state.get()).toBe('lost');
    vi.advanceTimersToNextTimer();
    return Date.now() - lostAt;
  };
  expect(Array.from({ length: 7 }, waitAfterLoss)).toEqual([
    250, 500, 1000, 2000, 4000, 5000, 5000
  ]);
  sockets.at(-1)!.open();
  sockets.at(-1)!.receive({ type: 'conversation' });
  expect([socket.state.get(), waitAfterLoss()]).toEqual(['open', 250]);
});

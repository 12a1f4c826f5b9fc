import { ServerConnection } from '@jupyterlab/services';

/** A WebSocket whose other end is the test. */
export class FakeSocket {
  readyState: number = WebSocket.CONNECTING;
  readonly sent: unknown[] = [];
  onopen = () => {};
  onclose = () => {};
  onmessage: (event: { data: string }) => void = () => {};

  constructor(readonly url: string) {}

  send(text: string): void {
    this.sent.push(JSON.parse(text));
  }

  open(): void {
    this.readyState = WebSocket.OPEN;
    this.onopen();
  }

  close(): void {
    this.readyState = WebSocket.CLOSED;
    this.onclose();
  }

  receive(message: object): void {
    this.onmessage({ data: JSON.stringify(message) });
  }
}

/** Settings whose requests and sockets never leave this process. */
export function fakeServer(
  answer: (request: Request) => Response | Promise<Response> = () => Response.json({})
) {
  const sockets: FakeSocket[] = [];
  const settings = ServerConnection.makeSettings({
    baseUrl: 'http://jupyter.invalid/base/',
    wsUrl: 'ws://jupyter.invalid/base/',
    token: 'a&b',
    appendToken: true,
    Request,
    Headers,
    fetch: async request => answer(request as Request),
    WebSocket: class extends FakeSocket {
      constructor(url: string) {
        super(url);
        sockets.push(this);
      }
    } as unknown as typeof WebSocket
  });
  return { settings, sockets };
}

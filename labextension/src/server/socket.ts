import { URLExt } from '@jupyterlab/coreutils';
import type { ServerConnection } from '@jupyterlab/services';
import { Signal } from '@lumino/signaling';

import type { Protocol } from '../protocol.gen';
import { Value } from '../value';
import { ROUTES } from './api';

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;

/** This page's one connection to the server. It reconnects for as long as the page lives. */
export class TabSocket {
  readonly state = new Value<'connecting' | 'open' | 'lost'>('connecting');
  readonly received = new Signal<this, Protocol['to_tab']>(this);

  private socket?: WebSocket;
  private retryMs = FIRST_RETRY_MS;

  constructor(private readonly settings: ServerConnection.ISettings) {
    this.connect();
  }

  /** Dropped while there is no connection: senders say it all again when `state` opens. */
  send(message: Protocol['from_tab']): void {
    if (this.socket?.readyState === WebSocket.OPEN) {
      this.socket.send(JSON.stringify(message));
    }
  }

  private connect(): void {
    const { wsUrl, token, appendToken } = this.settings;
    const query = appendToken && token ? `?token=${encodeURIComponent(token)}` : '';
    this.socket = new this.settings.WebSocket(URLExt.join(wsUrl, ROUTES, 'tab') + query);
    this.socket.onopen = () => this.state.set('open');
    this.socket.onmessage = event => {
      this.retryMs = FIRST_RETRY_MS;
      this.received.emit(JSON.parse(event.data));
    };
    this.socket.onclose = () => {
      this.state.set('lost');
      setTimeout(() => this.connect(), this.retryMs);
      this.retryMs = Math.min(this.retryMs * 2, LONGEST_RETRY_MS);
    };
  }
}

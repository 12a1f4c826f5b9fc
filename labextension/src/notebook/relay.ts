import { Notification } from '@jupyterlab/apputils';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { type Kernel, KernelMessage } from '@jupyterlab/services';

import type { Click } from '../protocol.gen';
import { type Api, ApiError, problemOf } from '../server/api';

const CONFLICT = 409;

/**
 * A kernel that is blocked in `%agent` hears no widget. So each click on one of our widgets is also
 * posted to the server, which does hear it.
 */
export class ClickRelay {
  /** Posts go one at a time, so that they arrive in order. */
  private posted: Promise<unknown> = Promise.resolve();

  constructor(private readonly api: Api) {}

  watch({ sessionContext }: NotebookPanel): void {
    // A signal ignores a second connection of the same slot, so two views relay a click once.
    const listen = () => sessionContext.session?.kernel?.anyMessage.connect(this.relay, this);
    sessionContext.kernelChanged.connect(listen);
    listen();
  }

  private relay(_: unknown, { msg, direction }: Kernel.IAnyMessageArgs): void {
    const click = direction === 'send' && KernelMessage.isCommMsgMsg(msg) && clickIn(msg);
    if (click) {
      this.posted = this.posted.then(() => this.api.click(click)).catch(report);
    }
  }
}

function clickIn({ content }: KernelMessage.ICommMsgMsg): Click | null {
  if (!content.comm_id.startsWith('hdsp-')) {
    return null;
  }
  const event = (content.data as { content?: { event?: string } }).content?.event;
  if (event === 'click') {
    return { comm_id: content.comm_id, text: '' };
  }
  // Only Enter sends a box. Its value is read from the page, since a blocked kernel holds back changes.
  const box = document.activeElement;
  const text = event === 'submit' && box instanceof HTMLInputElement ? box.value.trim() : '';
  return text ? { comm_id: content.comm_id, text } : null;
}

function report(error: unknown): void {
  const late = error instanceof ApiError && error.status === CONFLICT;
  if (!late) {
    const { message, hint } = problemOf(error);
    Notification.error(`${message} ${hint}`, { autoClose: 10_000 });
  }
}

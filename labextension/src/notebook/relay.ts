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
  /** Posts go one at a time, so that a box's text arrives before the click that follows it. */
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
  const data = content.data as { content?: { event?: string }; state?: { value?: unknown } };
  if (data.content?.event === 'click') {
    return { comm_id: content.comm_id, text: '' };
  }
  const text = data.state?.value;
  return typeof text === 'string' && text ? { comm_id: content.comm_id, text } : null;
}

function report(error: unknown): void {
  const late = error instanceof ApiError && error.status === CONFLICT;
  if (!late) {
    const { message, hint } = problemOf(error);
    Notification.error(`${message} ${hint}`, { autoClose: 10_000 });
  }
}

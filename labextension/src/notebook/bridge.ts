import type { INotebookTracker, NotebookPanel } from '@jupyterlab/notebook';

import type { Protocol } from '../protocol.gen';
import type { TabSocket } from '../server/socket';
import { type Applied, appliedIn, applyOnce, readCells, settleCells } from './changes';

type Context = NotebookPanel['context'];

/** Tells the server which notebooks this page holds, and reads and changes them on its behalf. */
export class Bridge {
  /** Each loaded notebook, with the changes that its file is known to hold. Views share a context. */
  private readonly saved = new Map<Context, Applied>();

  constructor(
    private readonly socket: TabSocket,
    tracker: INotebookTracker
  ) {
    socket.received.connect((_, message) => this.receive(message));
    socket.state.subscribe(() => this.announce());
    tracker.forEach(panel => void this.watch(panel.context));
    tracker.widgetAdded.connect((_, panel) => void this.watch(panel.context));
  }

  private async watch(context: Context): Promise<void> {
    await context.ready;
    if (context.isDisposed || this.saved.has(context)) {
      return;
    }
    let saving = appliedIn(context.model);
    this.saved.set(context, saving);
    context.saveState.connect((_, state) => {
      if (state === 'started') {
        saving = appliedIn(context.model);
      } else if (state === 'completed') {
        this.saved.set(context, saving);
        this.socket.send({ type: 'saved', path: context.path, applied: saving });
      }
    });
    this.watchForRollback(context);
    context.pathChanged.connect(() => this.announce());
    context.sessionContext.kernelChanged.connect(() => this.announce());
    context.disposed.connect(() => {
      this.saved.delete(context);
      this.announce();
    });
    this.announce();
  }

  /**
   * After a server crash, collaboration puts a document back to what its file holds. Saying again what
   * is saved makes the server send the rest.
   */
  private watchForRollback(context: Context): void {
    let before = appliedIn(context.model);
    context.model.metadataChanged.connect(() => {
      const now = appliedIn(context.model);
      if (Object.entries(before).some(([run, seq]) => (now[run] ?? 0) < seq)) {
        this.socket.send({
          type: 'saved',
          path: context.path,
          applied: this.saved.get(context) ?? {}
        });
      }
      before = now;
    });
  }

  private announce(): void {
    const notebooks = [...this.saved.keys()].map(context => ({
      path: context.path,
      client_id: context.sessionContext.session?.kernel?.clientId ?? '',
      collaborative: context.model.collaborative ?? false
    }));
    this.socket.send({ type: 'hello', notebooks });
    this.saved.forEach((applied, { path }) => this.socket.send({ type: 'saved', path, applied }));
  }

  private receive(message: Protocol['to_tab']): void {
    const model = [...this.saved.keys()].find(context => context.path === message.path)?.model;
    if (model && message.type === 'apply') {
      applyOnce(model, message);
    } else if (model && message.type === 'conversation') {
      settleCells(model, message.runs);
    } else if (model && message.type === 'read_cells') {
      const cells = readCells(model, message.whole);
      this.socket.send({ type: 'cells_read', request: message.request, cells });
    }
  }
}

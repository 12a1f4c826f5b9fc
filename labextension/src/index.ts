import {
  ILayoutRestorer,
  type JupyterFrontEnd,
  type JupyterFrontEndPlugin
} from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { IEditorServices } from '@jupyterlab/codeeditor';
import { IEditorLanguageRegistry } from '@jupyterlab/codemirror';
import { INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';

import { Agent } from './agent';
import { addCommands, COMMANDS, SIDEBAR_ID } from './commands';
import { Bridge } from './notebook/bridge';
import { decorateCells } from './notebook/decorations';
import { ClickRelay } from './notebook/relay';
import { renderAgentOutputs } from './notebook/widgetOutput';
import { createSidebar } from './sidebar/Sidebar';

function activate(
  app: JupyterFrontEnd,
  tracker: INotebookTracker,
  editors: IEditorServices,
  languages: IEditorLanguageRegistry,
  palette: ICommandPalette | null,
  restorer: ILayoutRestorer | null
): void {
  const agent = new Agent(app.serviceManager);
  const relay = new ClickRelay(agent.api);
  new Bridge(agent.socket, tracker);

  const showCurrent = () => agent.notebook.set(tracker.currentWidget?.context.path ?? null);
  const adopt = (panel: NotebookPanel) => {
    relay.watch(panel);
    renderAgentOutputs(panel);
    decorateCells(panel, cellId => void app.commands.execute(COMMANDS.fix, { cellId }));
    let { path } = panel.context;
    panel.context.pathChanged.connect((_, renamed) => {
      agent.prompts.at(renamed).set(agent.prompts.at(path).get());
      path = renamed;
      showCurrent();
    }, panel);
  };
  tracker.forEach(adopt);
  tracker.widgetAdded.connect((_, panel) => adopt(panel));
  tracker.currentChanged.connect(showCurrent);
  showCurrent();

  const sidebar = createSidebar({ agent, app, tracker, editors, languages });
  sidebar.id = SIDEBAR_ID;
  app.shell.add(sidebar, 'right', { rank: 50 });
  restorer?.add(sidebar, SIDEBAR_ID);

  addCommands(app, tracker, agent);
  Object.values(COMMANDS).forEach(command => palette?.addItem({ command, category: 'HDSP Agent' }));
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: 'hdsp-agent:plugin',
  description: 'The agent sidebar, the notebook bridge and the click relay.',
  autoStart: true,
  requires: [INotebookTracker, IEditorServices, IEditorLanguageRegistry],
  optional: [ICommandPalette, ILayoutRestorer],
  activate
};

export default plugin;

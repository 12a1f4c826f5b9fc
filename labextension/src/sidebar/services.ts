import type { JupyterFrontEnd } from '@jupyterlab/application';
import type { IEditorServices } from '@jupyterlab/codeeditor';
import type { IEditorLanguageRegistry } from '@jupyterlab/codemirror';
import type { INotebookTracker } from '@jupyterlab/notebook';
import { createContext, useContext } from 'react';

import type { Agent } from '../agent';

export interface Services {
  agent: Agent;
  app: JupyterFrontEnd;
  tracker: INotebookTracker;
  editors: IEditorServices;
  languages: IEditorLanguageRegistry;
}

export const ServicesContext = createContext<Services | null>(null);

export function useServices(): Services {
  return useContext(ServicesContext)!;
}

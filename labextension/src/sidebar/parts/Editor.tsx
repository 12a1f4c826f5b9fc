import { CodeEditor } from '@jupyterlab/codeeditor';
import React, { useEffect, useRef } from 'react';

import { useServices } from '../services';

interface Props {
  initial: string;
  language: string;
  onChange: (code: string) => void;
}

/** JupyterLab's own code editor, with the person's settings for it. */
export function Editor({ initial, language, onChange }: Props) {
  const { editors, languages } = useServices();
  const host = useRef<HTMLDivElement>(null);
  const latest = useRef(onChange);
  latest.current = onChange;

  useEffect(() => {
    const model = new CodeEditor.Model({
      mimeType: [languages.findBest(language)?.mime ?? 'text/plain'].flat()[0]
    });
    model.sharedModel.setSource(initial);
    model.sharedModel.clearUndoHistory();
    model.sharedModel.changed.connect(() => latest.current(model.sharedModel.getSource()));
    const config = { lineNumbers: false, lineWrap: true };
    const editor = editors.factoryService.newInlineEditor({ host: host.current!, model, config });
    host.current!.querySelector('[role="textbox"]')?.setAttribute('aria-label', 'Code');
    editor.focus();
    return () => {
      editor.dispose();
      model.dispose();
    };
  }, []);

  return <div className="hdsp-editor" ref={host} />;
}

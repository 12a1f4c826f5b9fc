import React, { act, type ReactNode } from 'react';
import { createRoot } from 'react-dom/client';
import { onTestFinished } from 'vitest';

import { type Services, ServicesContext } from '../src/sidebar/services';

// A language that never loads, so code stays as it is first shown.
const languages = { findBest: () => null, highlight: () => new Promise(() => {}) };

export async function render(node: ReactNode, services: object = {}): Promise<HTMLElement> {
  const element = document.createElement('div');
  const root = createRoot(element);
  const value = { languages, ...services } as unknown as Services;
  await act(async () =>
    root.render(<ServicesContext.Provider value={value}>{node}</ServicesContext.Provider>)
  );
  onTestFinished(() => act(() => root.unmount()));
  return element;
}

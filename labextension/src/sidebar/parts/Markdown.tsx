import DOMPurify from 'dompurify';
import { Marked } from 'marked';
import React, { useLayoutEffect, useRef } from 'react';

import { useServices } from '../services';
import { highlight } from './Code';

// JupyterLab's own renderer would not do: it fetches images, even from inside a Mermaid diagram.
const marked = new Marked({
  renderer: {
    html: ({ text }) => escaped(text),
    image: ({ text }) => escaped(`[image${text && `: ${text}`}]`),
    checkbox: ({ checked }) => (checked ? '☑ ' : '☐ ')
  }
});

/** Nothing here can run or fetch anything. */
const ALLOWED = {
  ALLOWED_TAGS:
    'a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul'.split(
      ' '
    ),
  ALLOWED_ATTR: ['href', 'class', 'align', 'start'],
  ALLOW_DATA_ATTR: false
};

function escaped(text: string): string {
  return text.replace(/[&<>"]/g, character => `&#${character.charCodeAt(0)};`);
}

export function Markdown({ text }: { text: string }) {
  const { languages } = useServices();
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const html = marked.parse(text, { async: false });
    const content = DOMPurify.sanitize(html, { ...ALLOWED, RETURN_DOM_FRAGMENT: true })!;
    for (const link of content.querySelectorAll('a')) {
      Object.assign(link, { target: '_blank', rel: 'noopener noreferrer', title: link.href });
    }
    for (const code of content.querySelectorAll('pre > code')) {
      code.parentElement!.className = 'hdsp-code';
      const language = code.className.replace('language-', '');
      highlight(languages, code, code.textContent ?? '', language);
    }
    ref.current!.replaceChildren(content);
  }, [languages, text]);
  return <div className="hdsp-markdown" ref={ref} />;
}

/** Offer text to the person as a file. */
export function download(name: string, text: string): void {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(new Blob([text], { type: 'text/plain' }));
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}

/** Ask the person for a Markdown file, and pass its text on. */
export function pickMarkdown(use: (text: string) => void): void {
  const input = document.createElement('input');
  input.type = 'file';
  input.accept = '.md,text/markdown';
  input.onchange = () => void input.files?.[0]?.text().then(use);
  input.click();
}

// What JupyterLab or React look for as they load, and jsdom lacks.
Object.assign(globalThis, {
  DragEvent: class extends MouseEvent {},
  IntersectionObserver: class {},
  ResizeObserver: class {},
  IS_REACT_ACT_ENVIRONMENT: true
});

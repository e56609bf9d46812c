export default {
  base: './',
  logLevel: 'warn',
  // Nothing is inlined, since the content security policy allows no data: URLs.
  build: { outDir: '../../dist/window', emptyOutDir: true, assetsInlineLimit: 0 },
};

import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  logLevel: "warn",
  build: {
    outDir: "../dist/dashboard",
    emptyOutDir: true,
    license: { fileName: "licenses.md" },
    reportCompressedSize: false,
    // One script, so that every page still opens while the replica is away, or after it has been upgraded.
    chunkSizeWarningLimit: 1500,
  },
});

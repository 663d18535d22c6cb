import fc from "fast-check";

// This runs before each file, so none inherits the settings of the one before it in its process.
fc.configureGlobal({ seed: 1 });

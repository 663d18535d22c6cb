// What "heddle" resolves to for CommonJS under `heddle run`. Node 20 lets no TypeScript module of that kind require an
// ES module, but lets this one reach the SDK that run.ts has loaded.
module.exports = module.require("heddle");

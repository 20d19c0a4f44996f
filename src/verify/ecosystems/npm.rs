//! npm, which a `package.json` gets unless something names another manager.

use super::node::PackageManager;

pub const LOCKS: &[&str] = &["package-lock.json", "npm-shrinkwrap.json"];

pub const NPM: PackageManager = PackageManager {
    program: "npm",
    // `npm ci` would delete `node_modules` and start again each time.
    install: &["install", "--no-save", "--no-audit", "--no-fund"],
    exec: &[],
    test: &[],
    caches: &["node_modules/"],
};

//! Verification: Forseti's three levels of checks, and the judging of a reviewer's result.

mod detect;
pub mod review;
mod scope;

pub use detect::detect;
pub use scope::Scope;

/// A folder of other people's code or of build output, where a project's own tests never are.
fn is_foreign(folder: &str) -> bool {
    folder.starts_with('.') || ["node_modules", "target", "venv", "vendor", "dist", "build"].contains(&folder)
}

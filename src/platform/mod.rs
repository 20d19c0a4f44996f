//! Everything that depends on the operating system.

pub mod files;
pub mod process;

use std::time::SystemTime;

use crate::model::Time;

pub fn now() -> Time {
    SystemTime::now().into()
}

//! Follows a project to its new folder. Only the state folder is written.

use std::path::Path;

use anyhow::{Context, Result};

use crate::git::{Pool, Repository};
use crate::model::PlanRecord;
use crate::store::Store;
use crate::workspace;

pub fn follow(store: &Store, old_root: &Path, root: &Path) -> Result<()> {
    let rewrite = || {
        if workspace::repository_top(root).is_some() {
            Pool::new(&Repository::open(root)?, store.dir()).relink()?;
        }
        store.write(|tables| {
            for plan in tables.all::<PlanRecord>()? {
                if let Some(inside) = plan.file.as_ref().and_then(|file| file.strip_prefix(old_root).ok()) {
                    tables.change(&plan.id, |plan: &mut PlanRecord| plan.file = Some(root.join(inside)))?;
                }
            }
            Ok(())
        })?;
        store.claim()
    };
    // The next look tries again, and says what is wrong with the store.
    if store.awaited().is_ok_and(|awaited| awaited.is_none()) && store.damaged_rows().is_ok_and(|rows| rows.is_empty())
    {
        rewrite().with_context(|| format!("cannot follow the project from {}", old_root.display()))?;
    }
    Ok(())
}

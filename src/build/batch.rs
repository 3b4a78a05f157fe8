//! What the builds that one edit starts have in common.

use tokio::sync::OnceCell;

use super::Builder;
use super::store::Lookups;
use super::tags::TagSources;
use crate::error::Result;

/// Its builds share one run of git, one login for each registry, and one run of a module's hooks.
pub struct Batch {
    pub lookups: Lookups,
    pub tag_sources: TagSources,
    /// For each module, how its `before` hooks ended. They run only if it has something to build.
    before_hooks: Vec<OnceCell<Result<()>>>,
}

impl Batch {
    pub fn new(builder: &Builder) -> Self {
        Self {
            lookups: Lookups::new(&builder.options.insecure_registries),
            tag_sources: TagSources::new(&builder.artifacts),
            before_hooks: builder.modules.iter().map(|_| OnceCell::new()).collect(),
        }
    }

    pub async fn run_before_hooks(&self, builder: &Builder, module: usize) -> Result<()> {
        let hooks = &builder.modules[module].hooks.before;
        let run = || builder.run_module_hooks(module, hooks);
        self.before_hooks[module].get_or_init(run).await.clone()
    }
}

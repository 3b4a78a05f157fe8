//! Where a `sync.copyBack` rule may write.

use std::path::{Path, PathBuf};

use super::Module;
use super::model::CopyBackRule;
use crate::error::{Error, Result};
use crate::location::absolute;

impl CopyBackRule {
    /// The folder that nothing may leave, which is the project's or the context, and `dest` in it.
    pub fn destination(&self, context: &Path, project: &Path) -> Result<(PathBuf, PathBuf)> {
        let src = &self.src;
        if src.split('/').any(|part| part == "..") {
            let error = Error::new("`copyBack` takes no `..` in `src`");
            return Err(error.at(&src.at).hint("write the absolute path"));
        }
        if self.dest.is_none() && src.starts_with('/') {
            return Err(Error::new("an absolute `src` needs a `dest`").at(&src.at));
        }
        let named = self.dest.as_ref().unwrap_or(src);
        let dest = absolute(context.join(named.as_str()));
        let mut roots = [project, context].into_iter().map(absolute);
        match roots.find(|root| dest.starts_with(root)) {
            Some(root) => Ok((root, dest)),
            None => Err(Error::new(format!("`{named}` is outside the project")).at(&named.at)),
        }
    }
}

pub fn problem(module: &Module, project: &Path) -> Option<Error> {
    module.config.build.artifacts.iter().find_map(|artifact| {
        let context = module.path(&*artifact.context);
        let mut rules = artifact.sync.iter().flat_map(|sync| &sync.copy_back);
        rules.find_map(|rule| rule.destination(&context, project).err())
    })
}

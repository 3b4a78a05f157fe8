//! What file sync needs to know of an image.

use std::path::{Path, PathBuf};

use crate::error::Result;

/// Where an artifact's last build put its files.
pub trait Layout: Clone {
    /// The image's working directory, as an absolute path.
    fn workdir(&self) -> &str;
    /// Whether the file says how to build, as a Dockerfile does.
    fn is_recipe(&self, file: &Path) -> bool;
    /// Where in the image the file is copied to.
    fn destinations(&self, file: &Path) -> Vec<Placement>;
    /// What the builder wants copied after these changes. It may compile them first.
    async fn auto_sync(&self, changed: &[PathBuf]) -> Result<AutoSync>;
}

/// One copy of a file in an image.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Placement {
    /// Absolute.
    pub path: String,
    /// As `COPY --chown` spells it.
    pub owner: Option<String>,
    /// As `COPY --chmod` spells it.
    pub mode: Option<String>,
    /// How many of the folders above the file were copied with it, and so have its owner and mode.
    pub copied_folders: usize,
}

impl Placement {
    pub fn at(path: String) -> Self {
        Self {
            path,
            ..Self::default()
        }
    }

    /// Fails for a symbolic mode, which is left to the builder.
    pub fn octal_mode(&self) -> Result<Option<u32>, String> {
        let parse = |written: &str| {
            let mode = u32::from_str_radix(written, 8).ok();
            mode.filter(|mode| *mode <= 0o7777)
                .ok_or_else(|| format!("`--chmod={written}` is not octal"))
        };
        self.mode.as_deref().map(parse).transpose()
    }
}

pub enum AutoSync {
    /// Each glob of the context, with the folder in the image that its files go to.
    Rules(Vec<(String, String)>),
    /// Each file on this machine, with its absolute path in the image.
    Files(Vec<(PathBuf, String)>),
}

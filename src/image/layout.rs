//! What file sync needs to know of an image.

use std::path::Path;

/// Where an artifact's last build put its files.
pub trait Layout {
    /// The image's working directory, as an absolute path.
    fn workdir(&self) -> &str;
    /// Whether the file says how to build, as a Dockerfile does.
    fn is_recipe(&self, file: &Path) -> bool;
    /// The absolute paths in the image that the file is copied to.
    fn destinations(&self, file: &Path) -> Vec<String>;
}

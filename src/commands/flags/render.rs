//! How manifests are rendered.

#[derive(clap::Args, Clone)]
pub struct RenderFlags {}

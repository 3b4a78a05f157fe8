//! How images are built and named.

#[derive(clap::Args, Clone)]
pub struct BuildFlags {}

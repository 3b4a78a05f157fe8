//! Which config, modules and profiles to use.

#[derive(clap::Args, Clone)]
pub struct ProjectFlags {}
